import scala.collection.mutable.ArrayBuffer
// A click is (time, section), and a visit (start, end, sections).
val visits = (clicks: Iterable[(Long, String)]) => {
  val all = ArrayBuffer[(Long, Long, Vector[String])]()
  for ((time, section) <- clicks.toArray.sortBy(_._1)) {
    if (all.isEmpty || time - all.last._2 > 1800) all += ((time, time, Vector()))
    val (start, _, sections) = all.last
    all(all.length - 1) = (start, time, if (sections.contains(section)) sections else sections :+ section)
  }
  all
}
val totals = sc.textFile("clicks.tsv").map { line => val f = line.split("\t"); (f(0).toLong, (f(1).toLong, f(2))) }.
  groupByKey().flatMapValues(visits).map { case (_, v) => (1L, v._2 - v._1, v._3.length.toLong) }.
  reduce((a, b) => (a._1 + b._1, a._2 + b._2, a._3 + b._3))
totals.productIterator.mkString(" ")
