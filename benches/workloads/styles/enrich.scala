val customers = sc.textFile("customers.csv").map { line => val f = line.split(","); (f(0).toLong, f(1)) }
val segments = sc.broadcast(customers.filter(_._1 % 10 != 0).collectAsMap())
val tax = Map("north" -> 20, "south" -> 10, "east" -> 7, "west" -> 25)
val unknown = sc.longAccumulator("unknown customers")
val untaxed = sc.longAccumulator("untaxed sales")
val totals = sc.textFile("sales.csv").flatMap { line =>
  val f = line.split(",")
  segments.value.get(f(1).toLong) match {
    case None => unknown.add(1); None
    case Some(segment) =>
      val rate = tax.getOrElse(f(2), 0)
      if (rate == 0) untaxed.add(1)
      Some((segment, f(5).toLong * (100 + rate) / 100))
  }
}.reduceByKey(_ + _)
val best = totals.values.max()
s"$best ${unknown.value} ${untaxed.value}"
