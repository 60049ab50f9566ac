// A regex and dates: bytes served per day, hour and section.
let pattern = regex(#"^(\S+) \S+ \S+ \[([^\]]+)\] "(\w+) /(\w+)\S* [^"]*" (\d{3}) (\d+)"#);
let traffic = sc.textFile("access.log")
    .map(|line| line.captures(pattern))
    .filter(|m| m != () && m[5] == "200")
    .map(|m| {
        let hour = format_time(parse_time(m[2], "%d/%b/%Y:%H:%M:%S %z"), "%Y-%m-%d %H");
        [[hour, m[4]], parse_int(m[6])]
    })
    .reduceByKey(|a, b| a + b);
let busiest = traffic.top(1, |kv| kv[1])[0];
print(`${traffic.count()} ${busiest[0][0]} ${busiest[0][1]} ${busiest[1]}`);
