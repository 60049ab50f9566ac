// sortByKey and take start jobs that you didn't ask for
//
// 24 keys in a muddled order.
let pairs = sc.parallelize(0..24, 3).map(|n| [n * 7 % 24, n]);

// sortByKey is a transformation, and transformations are lazy.
// Predict: does this line start a job?
let sorted = pairs.sortByKey(true, 3);

// It does. Each partition is to hold one range of keys, and to choose
// ranges of like size, sortByKey has to sample the keys first.
println(sorted.keys().glom().collect());

// So pairs was computed twice: for the sample, and for the shuffle.
// If that is costly, cache it before you sort.
//:jobs

// Now 1,000 numbers in 20 partitions, of which only the last ten are rare.
let numbers = sc.parallelize(0..1000, 20);
let rare = numbers.filter(|n| n >= 990);

// Predict: how many of the 20 tasks does this run?
println(numbers.take(3));

// One. take bets that the first partition has enough.
// Predict: how many jobs does it start when it loses that bet?
println(rare.take(3));

// Three. Each scan tries up to four times as many partitions as all those
// before it, until there are enough records or no partitions left.
// zipWithIndex numbers the records across all partitions.
// Predict: is it lazy?
let numbered = numbers.zipWithIndex();

// No: to know where each partition's numbers start, it counts the ones
// before it.
//:jobs

// Remember: one line can be several jobs, and the report says what each
// extra one is for.
// Try: pairs.sortByKey(true, 1). Why does that need no sample?
println("That was the last lesson. :help lists what else to try.");
