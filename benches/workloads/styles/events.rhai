// Nested JSON: what each region spends on each product.
let spent = sc.jsonFile("events.jsonl")
    .filter(|e| e.type == "purchase" && !e.tags.contains("help"))
    .flatMap(|e| {
        let percent = if e.user.member { 90 } else { 100 };
        e.items.map(|item| [[e.user.region, item.sku], item.quantity * item.cents * percent])
    })
    .reduceByKey(|a, b| a + b);
print(`${spent.count()} ${spent.values().max()}`);
