// A full outer join on skewed keys: clicks without a customer, and customers without a click.
let clicks = sc.textFile("clicks.tsv").map(|line| { let f = line.split("\t"); [parse_int(f[0]), f[2]] });
let customers = sc.textFile("customers.csv").map(|line| { let f = line.split(","); [parse_int(f[0]), f[1]] });
let counts = clicks.fullOuterJoin(customers, 4)
    .map(|id, both| [both[0] ?? "idle", both[1] ?? "guest"])
    .countByValue();
print(`${counts.len()} ${counts[["home", "guest"]]} ${counts[["idle", "segment-7"]]} ${counts.values().sum()}`);
