// PageRank over a file of links, one "from to" a line.
//
//     ferro-shell scripts/examples/pagerank.rhai [LINKS [ROUNDS]]

const DAMPING = 0.85;
const PARTITIONS = 4;
let rounds = parse_int(args.get(1) ?? "20");

let edges = sc.textFile(args.get(0) ?? "assets/examples/links.txt")
    .map(|line| line.split())
    .filter(|ends| ends.len() == 2)
    .distinct();

// Every page with its targets, even if it has none. The links and the ranks share
// one partitioner, so the join in each round needs no shuffle.
let links = edges.cogroup(edges.map(|from, to| [to, ()]), PARTITIONS).mapValues(|sides| sides[0]).cache();
let pages = links.count();
let ranks = links.mapValues(|_targets| 1.0 / pages);

for round in 1 to rounds {
    let received = links.join(ranks)
        .flatMap(|page, both| {
            let share = both[1] / max(both[0].len(), 1);
            // The zero keeps a page that nobody links to.
            both[0].map(|target| [target, share]) + [[page, 0.0]]
        })
        .reduceByKey(|a, b| a + b, PARTITIONS);
    // What damping takes, and what dead ends hold, goes to all pages alike.
    let spread = (1.0 - DAMPING * received.values().sum()) / pages;
    ranks = received.mapValues(|sum| DAMPING * sum + spread);
}

for pair in ranks.takeOrdered(10, |page, rank| [-rank, page]) {
    print(`${to_fixed(pair[1], 4)}  ${pair[0]}`);
}
