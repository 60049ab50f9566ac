val schema = "id long, date string, city string, product string, quantity long, price double, discount double, note string"
val revenue = spark.read.option("header", true).option("escape", "\"").schema(schema).csv("orders.csv").rdd.
  filter(o => o.isNullAt(7) || !o.getString(7).contains("fragile")).
  map { o =>
    val discount = if (o.isNullAt(6)) 0.0 else o.getDouble(6)
    ((o.getString(2), o.getString(1).substring(0, 7)), o.getLong(4) * o.getDouble(5) * (1.0 - discount))
  }.
  aggregateByKey((0.0, 0L))((acc, x) => (acc._1 + x, acc._2 + 1), (a, b) => (a._1 + b._1, a._2 + b._2)).
  mapValues(acc => acc._1 / acc._2)
s"${revenue.count()} ${revenue.values.sum().round}"
