val clicks = sc.textFile("clicks.tsv").map { line => val f = line.split("\t"); (f(0).toLong, f(2)) }
val customers = sc.textFile("customers.csv").map { line => val f = line.split(","); (f(0).toLong, f(1)) }
val counts = clicks.fullOuterJoin(customers, 4).
  map { case (_, (section, segment)) => (section.getOrElse("idle"), segment.getOrElse("guest")) }.countByValue()
s"${counts.size} ${counts(("home", "guest"))} ${counts(("idle", "segment-7"))} ${counts.values.sum}"
