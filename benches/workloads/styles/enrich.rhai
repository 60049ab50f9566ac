// A broadcast dictionary, a captured map and accumulators: a join without a shuffle.
let customers = sc.textFile("customers.csv").map(|line| { let f = line.split(","); [parse_int(f[0]), f[1]] });
let segments = sc.broadcast(customers.filter(|id, segment| id % 10 != 0).collectAsMap());
let tax = #{ north: 20, south: 10, east: 7, west: 25 };
let unknown = sc.longAccumulator("unknown customers");
let untaxed = sc.longAccumulator("untaxed sales");
let totals = sc.textFile("sales.csv")
    .flatMap(|line| {
        let f = line.split(",");
        let id = parse_int(f[1]);
        if id !in segments.value {
            unknown.add(1);
            return [];
        }
        let rate = tax[f[2]] ?? 0;
        if rate == 0 {
            untaxed.add(1);
        }
        [[segments.value[id], parse_int(f[5]) * (100 + rate) / 100]]
    })
    .reduceByKey(|a, b| a + b);
let best = totals.values().max();
print(`${best} ${unknown.value} ${untaxed.value}`);
