import java.time.{OffsetDateTime, ZoneOffset}
import java.time.format.DateTimeFormatter
val pattern = """^(\S+) \S+ \S+ \[([^\]]+)\] "(\w+) /(\w+)\S* [^"]*" (\d{3}) (\d+)""".r
val traffic = sc.textFile("access.log").mapPartitions { lines =>
  val logged = DateTimeFormatter.ofPattern("dd/MMM/yyyy:HH:mm:ss Z", java.util.Locale.ENGLISH)
  val hourly = DateTimeFormatter.ofPattern("yyyy-MM-dd HH").withZone(ZoneOffset.UTC)
  lines.flatMap(line => pattern.findFirstMatchIn(line)).filter(_.group(5) == "200").
    map(m => ((hourly.format(OffsetDateTime.parse(m.group(2), logged)), m.group(4)), m.group(6).toLong))
}.reduceByKey(_ + _)
val busiest = traffic.top(1)(Ordering.by(_._2))(0)
s"${traffic.count()} ${busiest._1._1} ${busiest._1._2} ${busiest._2}"
