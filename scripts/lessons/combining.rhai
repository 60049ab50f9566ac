// reduceByKey shuffles far less than groupByKey
//
// 12,000 votes for three colours, in four partitions.
let colours = ["red", "green", "blue"];
let votes = sc.parallelize(0..12000, 4).map(|n| [colours[n % 3], 1]);

// How many records the last job wrote to its shuffle.
fn shuffled() { sc.jobs()[-1].stages[0].shuffleRecords }

// One way to count: bring each colour's votes together, then add them.
// Predict: how many records go through the shuffle?
let grouped = votes.groupByKey(2).mapValues(|ones| ones.sum());
println(grouped.collect());
let by_grouping = shuffled();

// All 12,000. groupByKey can't know that only their sum is wanted.
// reduceByKey is told how to add, so each map task adds its own first.
// Predict: how many records are shuffled now? It is not 3.
let reduced = votes.reduceByKey(|a, b| a + b, 2);
println(reduced.collect());

// 12: one for each colour from each of the four map tasks.
[["groupByKey", by_grouping], ["reduceByKey", shuffled()]].plot();
//:storage

// Adding early helps only if a partition has the same key again.
// Here every record has a key of its own.
let receipts = sc.parallelize(0..12000, 4).map(|n| [n, 1]);

// Predict: how many records does reduceByKey shuffle this time?
println(receipts.reduceByKey(|a, b| a + b, 2).count());

// All of them. And adding early has a price: values are combined in
// groups that depend on the partitions, so grouping must not matter.
fn minus(partitions) {
    let amounts = sc.parallelize([10, 1, 2, 3], partitions);
    amounts.map(|n| ["left", n]).reduceByKey(|a, b| a - b, 1).collect()
}

// Predict: does subtraction give the same from one partition as from two?
println([minus(1), minus(2)]);

// No: it was 10 - 1 - 2 - 3, and then (10 - 1) - (2 - 3).
// Remember: if you group only to fold, use reduceByKey, with a function
// that is associative and commutative.
// Try: a mean for each key, by reducing [sum, count] pairs.
println("Next: :lessons partitioners");
