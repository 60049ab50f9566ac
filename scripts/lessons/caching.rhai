// What cache saves that a skipped stage does not
//
// Some work before a shuffle, and some after it.
let visits = sc.parallelize(["home", "shop", "home"], 1);
let pairs = visits.map(|page| { println(`before: ${page}`); [page, 1] });
let counts = pairs.reduceByKey(|a, b| a + b, 1);
let labels = counts.map(|k, n| { println(`after: ${k}`); `${k} x${n}` });
println(labels.count());

// Predict: which lines does a second count print: before, after, or both?
println(labels.count());

// A skip saves the work up to the last shuffle. The rest is done again.
// cache asks to keep an RDD's own partitions.
// Predict: does this line compute anything?
labels.cache();

// No, cache is lazy too.
// Predict: does the next count print the "after" lines?
println(labels.count());

// It does, and it fills the cache on the way.
//:storage

// Predict: and the count after that?
println(labels.count());

// Nothing was computed. Stage 0 is skipped, now for another reason. The
// last stage still runs, but its task only reads the cache.
//:dag job

// pairs has no shuffle in its lineage, and it is not cached.
// Predict: what does counting it print, after all these jobs?
println(pairs.count());

// Remember: a skip is automatic, but only ever saves whole stages up to a
// shuffle. A cache must be asked for, and can be anywhere in a stage.
// Try: labels.unpersist(), then :explain labels.
println("Next: :lessons recovery");
