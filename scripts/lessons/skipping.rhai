// Why a second action skips stages that the first one ran
//
// A word count that says when it reads a line. Nothing here is cached.
let lines = sc.parallelize(["to be or not to be", "to see or not"], 1);
let words = lines.flatMap(|l| { println(`reading: ${l}`); l.split(" ") });
let counts = words.map(|word| [word, 1]).reduceByKey(|a, b| a + b, 2);

// Predict: how many stages run, and how many lines are read?
println(counts.count());

// Stage 0 wrote its records to shuffle 0, and stage 1 read them there.
// The job is over, but the shuffle's output stays. The scheduler keeps a
// map from each shuffle to the stage that wrote it.
//:storage

// Predict: will the lines be read again for a second action?
println(counts.collect());

// No. The scheduler looked shuffle 0 up, found all of its output, and
// skipped stage 0. The last stage always runs: results are not kept.
//:dag job

// This RDD is new, and it needs a second shuffle.
let by_count = counts.map(|word, n| [n, word]).groupByKey(2);

// Predict: which of its three stages would be skipped?
//:explain by_count
println(by_count.collect());

// Predict: and which would be skipped the second time?
println(by_count.count());

// Both map stages. Nobody even needs shuffle 0 now, as shuffle 1 is there.
// Here is the word count once more, letter for letter.
let again = words.map(|word| [word, 1]).reduceByKey(|a, b| a + b, 2);

// Predict: is its first stage skipped?
println(again.count());

// No. Each call of reduceByKey makes a new shuffle with a new id.
// Remember: a stage is skipped when its shuffle's output already exists.
// To reuse that, reuse the RDD, not its code.
// Try: :explain again, then :storage.
println("Next: :lessons caching");
