// Values of mixed types, a switch, and a table filled in mapPartitions.
fn typed(text) {
    switch text {
        "" | "n/a" => (),
        "true" => true,
        "false" => false,
        _ => try_parse_int(text) ?? try_parse_float(text) ?? text,
    }
}
let scores = sc.textFile("readings.txt", 4)
    .flatMap(|line| line.split(";"))
    .map(|setting| { let f = setting.split("="); [f[0], typed(f[1])] })
    .mapPartitions(|readings| {
        let totals = #{};
        for reading in readings {
            let value = reading[1];
            let score = switch type_of(value) {
                "i64" => value.abs(),
                "f64" => value.floor().to_int(),
                "bool" => if value { 1 } else { 0 },
                "string" => value.len(),
                _ => -1,
            };
            totals[reading[0]] = (totals[reading[0]] ?? 0) + score;
        }
        totals.keys().map(|sensor| [sensor, totals[sensor]])
    })
    .reduceByKey(|a, b| a + b);
print(`${scores.count()} ${scores.values().max()}`);
