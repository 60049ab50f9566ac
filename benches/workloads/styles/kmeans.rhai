// Float maths, script functions and a captured table that changes every round.
fn distance(p, q) {
    let sum = 0.0;
    for i in 0..p.len() {
        sum += (p[i] - q[i]) * (p[i] - q[i]);
    }
    sum.sqrt()
}
fn nearest(p, centres) {
    let best = 0;
    let least = distance(p, centres[0]);
    for i in 1..centres.len() {
        let d = distance(p, centres[i]);
        if d < least {
            best = i;
            least = d;
        }
    }
    best
}
let points = sc.textFile("points.txt", 4).map(|line| line.split(" ").map(|x| parse_float(x))).cache();
let centres = points.take(8);
for round in 0..10 {
    centres = points.map(|p| [nearest(p, centres), [p, 1]])
        .reduceByKey(|a, b| [a[0].zip(b[0], |x, y| x + y), a[1] + b[1]])
        .mapValues(|total| total[0].map(|x| x / total[1]))
        .collect()
        .sort_by_key(|kv| kv[0])
        .map(|kv| kv[1]);
}
print((points.map(|p| distance(p, centres[nearest(p, centres)])).mean() * 10000.0).round().to_int());
