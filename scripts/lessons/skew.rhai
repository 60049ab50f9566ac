// One hot key makes one task do most of the work
//
// 40,000 page views. Page 0, the home page, gets four in five of them.
let views = sc.parallelize(0..40000, 4).map(|n| {
    [if n % 5 == 0 { 1 + n % 99 } else { 0 }, n]
});

// How many records each partition has.
fn sizes(rdd) {
    rdd.mapPartitionsWithIndex(|p, all| [[`partition ${p}`, all.len()]])
        .collect()
}

// Predict: are the four partitions about the same size?
sizes(views).plot();

// Exactly the same. Now bring each page's views together, as a join or
// groupByKey would.
let by_page = views.partitionBy(4);

// Predict: and now?
sizes(by_page).plot();

// A stage takes as long as its largest task, however many threads idle.
// The skew column compares that task with the mean, where 1.0x is even.
println(by_page.count());
//:stages job

// Predict: do eight partitions make the largest one much smaller?
sizes(views.partitionBy(8)).plot();

// No: one key always goes to one partition. So split the key. Adding a
// salt to it turns each page into up to 256 keys.
let salted = views.map(|page, n| [[page, n % 256], n]);

// Predict: what does the chart look like now?
sizes(salted.partitionBy(4)).plot();

// Far more even. The price is a second, small shuffle to put each page's
// pieces together again.
let pieces = salted.groupByKey(4).map(|key, all| [key[0], all.len()]);
println(pieces.reduceByKey(|a, b| a + b, 4).lookup(0));

// Remember: more partitions don't cure a hot key, but salting it does.
// Try: sizes(views.reduceByKey(|a, b| a + b, 4)).plot(). Why no skew?
println("Next: :lessons hidden-jobs");
