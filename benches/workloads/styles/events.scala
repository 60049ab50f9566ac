import scala.jdk.CollectionConverters._
val spent = sc.textFile("events.jsonl").
  mapPartitions { lines => val json = new com.fasterxml.jackson.databind.ObjectMapper; lines.map(json.readTree(_)) }.
  filter(e => e.get("type").asText == "purchase" && !e.get("tags").asScala.exists(_.asText == "help")).
  flatMap { e =>
    val user = e.get("user")
    val percent = if (user.get("member").asBoolean) 90 else 100
    e.get("items").asScala.map { item =>
      ((user.get("region").asText, item.get("sku").asText), item.get("quantity").asLong * item.get("cents").asLong * percent)
    }
  }.reduceByKey(_ + _)
s"${spent.count()} ${spent.values.max()}"
