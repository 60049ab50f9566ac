// csvFile rows with quotes, floats and blanks: revenue per city and month.
let revenue = sc.csvFile("orders.csv")
    .filter(|o| !o.note.contains("fragile"))
    .map(|o| [[o.city, o.date.sub_string(0, 7)], o.quantity * o.price * (1.0 - (o.discount ?? 0.0))])
    .aggregateByKey([0.0, 0], |acc, x| [acc[0] + x, acc[1] + 1], |a, b| [a[0] + b[0], a[1] + b[1]])
    .mapValues(|acc| acc[0] / acc[1]);
print(`${revenue.count()} ${revenue.values().sum().round().to_int()}`);
