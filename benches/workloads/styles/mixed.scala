val typed: String => Any = {
  case "" | "n/a" => null
  case "true" => true
  case "false" => false
  case text => text.toLongOption.orElse[Any](text.toDoubleOption).getOrElse(text)
}
val scores = sc.textFile("readings.txt", 4).flatMap(_.split(";")).
  map { setting => val f = setting.split("=", -1); (f(0), typed(f(1))) }.
  mapPartitions { readings =>
    val totals = scala.collection.mutable.Map[String, Long]()
    for ((sensor, value) <- readings) {
      val score = value match {
        case n: Long => n.abs
        case x: Double => x.floor.toLong
        case flag: Boolean => if (flag) 1L else 0L
        case text: String => text.length.toLong
        case _ => -1L
      }
      totals(sensor) = totals.getOrElse(sensor, 0L) + score
    }
    totals.iterator
  }.reduceByKey(_ + _)
s"${scores.count()} ${scores.values.max()}"
