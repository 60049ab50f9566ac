// Records cross a stage one by one, so take can stop early
//
// Three steps, each of which says what it is doing.
let numbers = sc.parallelize(1 to 6, 1);
let tripled = numbers.map(|n| { println(`triple ${n}`); n * 3 });
let even = tripled.filter(|n| { println(`  is ${n} even?`); n % 2 == 0 });
let labels = even.map(|n| { println(`    label ${n}`); `#${n}` });

// Predict: do all six "triple" lines come before the first "even?" line,
// or do the steps take turns?
println(labels.collect());

// They take turns. Each record goes as far as it can before the next is
// read, so the tripled numbers never exist as a list. Steps that are
// joined like this form one stage.
//:dag labels

// take(1) needs only one label.
// Predict: how many of the six numbers are tripled?
println(labels.take(1));

// Two: 1 didn't pass the filter, 2 did, and there the task stopped.
// A shuffle ends a stage, and a stage must finish before the next starts.
let dealt = labels.repartition(1);

// Predict: how many numbers does take(1) triple now?
println(dealt.take(1));

// All six. take can stop only the last stage early.
// Remember: within a stage records stream, and between stages they wait.
// Try: tripled.glom().take(1). Why can't it stop early?
println("Next: :lessons dependencies");
