// Nothing runs until an action asks for a result
//
// An RDD is a recipe for a dataset that is split into partitions. This
// one has five numbers in one partition.
let numbers = sc.parallelize(1 to 5, 1);

// map is a transformation. Its closure prints each number that it gets.
// Predict: how many lines will this print?
let squares = numbers.map(|n| { println(`squaring ${n}`); n * n });

// None. map only added a step to the recipe, which is called the lineage.
// Read it from the bottom up.
println(squares.toDebugString);

// collect is an action: it needs the records, so it starts a job.
// Predict: what is printed now?
println(squares.collect());

// The squares were handed over, not kept.
// Predict: does counting them square them again?
println(squares.count());

// It does. Every action starts from the recipe.
// Mistakes are lazy too. This closure divides by zero when n is 3.
// Predict: does this line fail?
let broken = numbers.map(|n| 12 / (n - 3));

// Not yet. The failure waits for the action.
try { broken.collect(); } catch { println("the job failed"); }

// Three actions, three jobs. The transformations started none.
//:jobs

// Remember: transformations describe work, and actions do it.
// Try: is filter an action? Is first? Watch for a "Job" line.
println("Next: :lessons pipelining");
