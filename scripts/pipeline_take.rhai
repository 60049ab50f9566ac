// Run with --master local[1], from the top of the checkout. take(2) stops reading once it has two records.
let lines = sc.textFile("assets/spark.txt");
let upper = lines.map(|line| { println("read: " + line); line.to_upper() });
let hits = upper.filter(|line| line.contains("SPARK"));
println(hits.take(2));
