// Lost data is redone, so a line may print twice or never
//
// Four numbers in four partitions. The closure logs its calls in a list.
let calls = sc.collectionAccumulator("calls");
let numbers = sc.parallelize(0 to 3, 4);
let pairs = numbers.map(|n| { calls.add(n); [n % 2, n] });
let sums = pairs.reduceByKey(|a, b| a + b, 2);
println(sums.collect());
println(calls.value);

// Each of the four map tasks left one map output. On a cluster that lies
// on the machine that ran the task, and machines die. Let's lose one.
sc.loseShuffle(0, 2);
//:storage

// Predict: is stage 0 skipped, run again in full, or something else?
println(sums.collect());

// One task of four ran: the lineage says how to remake any partition.
// Predict: what is in the log now?
println(calls.value);

// 2 was logged twice. So would a println, or an email that the closure
// sent. Cached partitions can be lost as well.
let squares = numbers.map(|n| { calls.add(`${n}x${n}`); n * n }).cache();
println(squares.sum());
squares.loseCache(3);
calls.reset();

// Predict: does the sum fail, change, or stay? Which calls are logged?
println(squares.sum());
println(calls.value);

// The same sum, from three cached partitions and one remade.
// Predict: which calls does one more job on sums log?
calls.reset();
println(sums.count());
println(calls.value);

// None: the stage with the closure was skipped.
// Remember: a transformation's closure may run once, twice or never for a
// job. Keep effects that matter in an action such as foreach.
// Try: :lose shuffle 0, then :explain sums.
println("Next: :lessons combining");
