val stem = (word: String) => word.substring(0, 1).toUpperCase + word.substring(1, 2)
val counts = sc.textFile("text.txt").filter(_.length % 2 == 0).flatMap { line =>
  val stems = line.split(" ").filter(_.length > 3).map(stem)
  (1 until stems.length).map(i => s"${stems(i - 1)}-${stems(i)}")
}.map(phrase => (phrase, 1L)).reduceByKey(_ + _)
counts.takeOrdered(3)(Ordering.by(kv => (-kv._2, kv._1))).map(kv => s"${kv._1}:${kv._2}").mkString(" ")
