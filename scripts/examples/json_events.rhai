// A shop's nested JSON events: how far its users get, and what each country spends.
//
//     ferro-shell scripts/examples/json_events.rhai [EVENTS]

let events = sc.jsonFile(args.get(0) ?? "assets/examples/events.jsonl").cache();

let times = events.map(|e| parse_time(e.time));
print(`${events.count()} events over ${(times.max() - times.min()) / 60} minutes`);

let users = events.map(|e| [e.type, e.user.id]).distinct().countByKey();
for step in ["view", "basket", "purchase"] {
    print(`${step}: ${users[step] ?? 0} users`);
}

// One record for each item bought. `??` allows for a field that is null or missing.
let sold = events.filter(|e| e.type == "purchase").flatMap(|e| {
    let coupon = e.coupon ?? #{ percent: 0 };
    e.items.map(|item| #{
        country: e.user.country ?? "unknown",
        sku: item.sku,
        cents: item.quantity * item.cents * (100 - coupon.percent) / 100,
    })
});

let countries = sold.groupBy(|item| item.country).sortByKey().map(|country, items| #{
    country: country,
    spent: items.map(|item| item.cents).sum() / 100.0,
    products: items.map(|item| item.sku).sort().dedup(),
});
for country in countries.collect() {
    print(country.to_json());
}
