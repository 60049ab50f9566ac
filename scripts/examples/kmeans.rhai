// k-means clustering of the columns x and y of a CSV file.
//
//     ferro-shell scripts/examples/kmeans.rhai [POINTS [K]]

fn distance(p, q) {
    hypot(p[0] - q[0], p[1] - q[1])
}

fn nearest(p, centres) {
    let distances = centres.map(|centre| distance(p, centre));
    distances.index_of(distances.min())
}

let k = parse_int(args.get(1) ?? "3");

// Every round reads the points again, so they are cached.
let points = sc.csvFile(args.get(0) ?? "assets/examples/points.csv", #{ types: #{ x: "float", y: "float" } })
    .map(|row| [row.x, row.y])
    .cache();

// Start from points that are far apart: each is the farthest from those before it.
let centres = [points.first()];
while centres.len() < k {
    centres += points.top(1, |p| distance(p, centres[nearest(p, centres)]));
}

let clusters = [];
for round in 1 to 50 {
    // The closure captures the centres as they are now.
    clusters = points.map(|p| [nearest(p, centres), [p[0], p[1], 1]])
        .reduceByKey(|a, b| [a[0] + b[0], a[1] + b[1], a[2] + b[2]])
        .map(|id, sum| #{ id: id, centre: [sum[0] / sum[2], sum[1] / sum[2]], size: sum[2] })
        .collect();
    let moved = clusters.map(|cluster| distance(cluster.centre, centres[cluster.id])).max();
    for cluster in clusters {
        centres[cluster.id] = cluster.centre;
    }
    print(`round ${round}: a centre moved by ${to_fixed(moved, 3)}`);
    if moved < 0.001 {
        break;
    }
}

for cluster in clusters.sort_by_key(|cluster| cluster.centre) {
    print(`${cluster.size} points around (${to_fixed(cluster.centre[0], 2)}, ${to_fixed(cluster.centre[1], 2)})`);
}
