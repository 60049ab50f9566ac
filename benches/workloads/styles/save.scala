sc.textFile("sales.csv").map { line =>
  val f = line.split(",")
  val cents = f(4).toLong * f(5).toLong
  val fraction = if (cents % 100 < 10) s"0${cents % 100}" else s"${cents % 100}"
  Seq(s"INV-${f(0)}", f(2).toUpperCase, f(3).replace("p", "item "), s"${cents / 100}.$fraction").mkString("\t")
}.saveAsTextFile("output/invoices")
sc.textFile("output/invoices").map(_.length.toLong).reduce(_ + _)
