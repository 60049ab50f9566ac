// With a partitioner, a join needs no shuffle
//
// Users and orders, both keyed by the user's id.
let users = sc.parallelize([
    [1, "Ada"], [2, "Bo"], [3, "Cy"], [4, "Di"],
], 2);
let orders = sc.parallelize([[4, "tea"], [1, "jam"], [2, "rye"]], 2);

// A join needs equal keys in the same partition.
// Predict: how many shuffles does this one need?
//:dag users.join(orders, 2)

// Two, since nothing is known about where the keys are. A partitioner is
// such knowledge: here, key k is in partition k % 2.
let placed_users = users.partitionBy(HashPartitioner(2));
let placed_orders = orders.partitionBy(HashPartitioner(2));
let joined = placed_users.join(placed_orders);
//:peek joined

// The join moved nothing: partition 0 met partition 0, and 1 met 1.
// The first job still has to pay for the two partitionBy shuffles.
println(joined.collect());

// mapValues can't change a key, so its result keeps the partitioner.
let loud = placed_users.mapValues(|name| name.to_upper());

// Predict: how many stages would run for this new join?
//:explain loud.join(placed_orders)

// Only the last. Now the same records, made with map.
let louder = placed_users.map(|id, name| [id, name.to_upper()]);

// Predict: is this join as cheap?
//:explain louder.join(placed_orders)

// No. map could have changed the keys, so the partitioner is forgotten.
println([loud.partitioner, louder.partitioner]);

// Remember: partition once what you join often, and keep the partitioner
// with mapValues, flatMapValues and filter.
// Try: :explain placed_users.join(placed_orders, 3)
println("Next: :lessons skew");
