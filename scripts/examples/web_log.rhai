// Traffic by hour, the most read pages and the failing ones, from a web server's log.
//
//     ferro-shell scripts/examples/web_log.rhai [LOG [TIME_ZONE]]

let path = args.get(0) ?? "assets/examples/access.log";
let zone = args.get(1) ?? "UTC";

// 192.0.2.7 - - [14/Mar/2025:08:03:12 +0100] "GET /tides?day=2 HTTP/1.1" 200 5120
let entry = regex(#"^(\S+) \S+ \S+ \[([^\]]+)\] "\w+ ([^ ?]+)[^"]*" (\d{3}) (\d+|-)"#);
let unreadable = sc.longAccumulator("unreadable lines");

// Cached, so that the log is parsed once for all the questions below.
let requests = sc.textFile(path)
    .flatMap(|line| {
        let m = line.captures(entry);
        if m == () {
            unreadable.add(1);
            return [];
        }
        let time = parse_time(m[2], "%d/%b/%Y:%H:%M:%S %z");
        [#{ host: m[1], time: time, page: m[3], status: parse_int(m[4]), bytes: try_parse_int(m[5]) ?? 0 }]
    })
    .cache();

print(`${requests.count()} requests from ${requests.map(|r| r.host).distinct().count()} hosts`);
print(`unreadable lines: ${unreadable.value}`);

print(`by hour (${zone}):`);
let hours = requests
    .map(|r| [format_time(r.time, "%Y-%m-%d %H:00", zone), [1, r.bytes]])
    .reduceByKey(|a, b| [a[0] + b[0], a[1] + b[1]])
    .sortByKey();
for hour in hours.collect() {
    print(`  ${hour[0]}  ${hour[1][0]} requests, ${to_fixed(hour[1][1] / 1000.0, 1)} kB`);
}

fn list_commonest(title, labels) {
    print(title);
    let counts = labels.map(|label| [label, 1]).reduceByKey(|a, b| a + b);
    for pair in counts.takeOrdered(3, |label, n| [-n, label]) {
        print(`  ${pair[0]}  ${pair[1]}`);
    }
}

list_commonest("most read:", requests.filter(|r| r.status < 400).map(|r| r.page));
list_commonest("failing:", requests.filter(|r| r.status >= 400).map(|r| `${r.status} ${r.page}`));
