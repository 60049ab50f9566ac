// How the scheduler cuts a lineage into stages
//
// The rule: start at the last RDD and walk back. Over a narrow dependency,
// stay in the stage. At a wide one, start a new stage.
let a = sc.parallelize([[1, "a"], [2, "b"], [1, "c"]], 3);
let b = a.groupByKey(3);

// Predict: how many stages would an action on b have?
//:explain b

// Two, one on each side of groupByKey's shuffle. Here is a second branch.
let c = sc.parallelize([1, 2], 2);
let d = c.map(|x| [x, x * 10]);
let e = sc.parallelize([[2, 99], [3, 98]], 2);
let f = d.union(e);

// A stage has one task for each partition of its last RDD.
// Predict: how many stages for f, and how many tasks?
//:explain f

// One stage of 2 + 2 tasks, as map and union are narrow.
// Now join the two branches.
let g = b.join(f, 3);

// Predict: does join shuffle both b and f? How many stages are there?
//:dag g

// Three. groupByKey has put b's keys where the join needs them, so b
// shares the join's stage. Only f has to be shuffled.
// Let's slow the tasks down and watch.
//:slow 200ms

// Predict: which stages may run side by side, and which has to wait?
println(g.count());
//:timeline

// Stages 0 and 1 need nothing from each other, so any free thread takes
// their tasks. Stage 2 starts only when the last of those has ended.
// Remember: a job has one stage for each shuffle, and one for the action.
// Try: :dag b.join(f, 2). Why is there a fourth stage?
println("Next: :lessons skipping");
