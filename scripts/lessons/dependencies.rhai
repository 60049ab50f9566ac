// Narrow dependencies keep records in place; wide ones don't
//
// Six sales, in three partitions.
let sales = sc.parallelize([
    ["tea", 2], ["jam", 5], ["tea", 1],
    ["rye", 4], ["jam", 3], ["tea", 6],
], 3);

// Predict: does a record change partition when its value is doubled?
let doubled = sales.mapValues(|n| n * 2);
//:peek doubled

// No. Each new partition is made from one old one, which no other needs.
// That is a narrow dependency.
// Predict: can the total for tea be made from just one partition?
let totals = doubled.reduceByKey(|a, b| a + b, 3);
//:peek totals

// No: tea was in all three. Each new partition may need a piece of every
// old one. That is a wide dependency, and moving the pieces is a shuffle.
//:dag totals

// A stage ends at each shuffle, which toDebugString marks with +-.
fn kind(rdd) {
    if rdd.toDebugString.contains("+-") { "wide" } else { "narrow" }
}

// Predict: narrow or wide? First, filter and union.
println([kind(sales.filter(|k, n| n > 2)), kind(sales.union(doubled))]);

// Predict: and distinct, which must bring equal records together?
println(kind(sales.distinct(3)));

// Predict: coalesce(2) and repartition(2) both give two partitions.
// Do both shuffle?
println([kind(sales.coalesce(2)), kind(sales.repartition(2))]);

// coalesce only joins whole partitions, and repartition deals records out.
// Remember: a dependency is wide if one partition feeds several.
// Try: :peek sales.coalesce(2), then :peek sales.repartition(2).
println("Next: :lessons stages");
