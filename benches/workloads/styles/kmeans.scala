val distance = (p: Array[Double], q: Array[Double]) => {
  var sum = 0.0
  for (i <- 0 until p.length) sum += (p(i) - q(i)) * (p(i) - q(i))
  math.sqrt(sum)
}
val nearest = (p: Array[Double], centres: Array[Array[Double]]) => {
  var best = 0; var least = distance(p, centres(0))
  for (i <- 1 until centres.length) { val d = distance(p, centres(i)); if (d < least) { best = i; least = d } }
  best
}
val points = sc.textFile("points.txt", 4).map(_.split(" ").map(_.toDouble)).cache()
var centres = points.take(8)
for (round <- 0 until 10) {
  val current = centres
  centres = points.map(p => (nearest(p, current), (p, 1L))).
    reduceByKey((a, b) => (a._1.zip(b._1).map { case (x, y) => x + y }, a._2 + b._2)).
    mapValues(total => total._1.map(_ / total._2)).collect().sortBy(_._1).map(_._2)
}
val last = centres
(points.map(p => distance(p, last(nearest(p, last)))).mean() * 10000.0).round
