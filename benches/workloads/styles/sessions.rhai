// Nested arrays and maps over skewed groups: each customer's clicks, cut into visits at half-hour gaps.
fn visits(clicks) {
    let all = [];
    let visit = ();
    for click in clicks.sort_by_key(|c| c.time) {
        if visit == () || click.time - visit.end > 1800 {
            if visit != () {
                all.push(visit);
            }
            visit = #{ start: click.time, end: click.time, sections: [] };
        }
        visit.end = click.time;
        if click.section !in visit.sections {
            visit.sections.push(click.section);
        }
    }
    all.push(visit);
    all
}
let totals = sc.textFile("clicks.tsv")
    .map(|line| { let f = line.split("\t"); [parse_int(f[0]), #{ time: parse_int(f[1]), section: f[2] }] })
    .groupByKey()
    .flatMapValues(|clicks| visits(clicks))
    .map(|customer, v| [1, v.end - v.start, v.sections.len()])
    .reduce(|a, b| [a[0] + b[0], a[1] + b[1], a[2] + b[2]]);
print(totals.join(" "));
