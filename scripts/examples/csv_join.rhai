// Joins orders to products, and saves each product's revenue per month for a spreadsheet.
//
//     ferro-shell scripts/examples/csv_join.rhai [OUTPUT]

let output = args.get(0) ?? "revenue.csv";

// One file has semicolons and the other commas. In both, a code such as 0012 stays text.
let orders = sc.csvFile("assets/examples/orders.csv").keyBy(|order| order.sku);
let products = sc.csvFile("assets/examples/products.csv").keyBy(|product| product.sku);

// A plain join would drop these without a word.
for order in orders.subtractByKey(products).values().collect() {
    print(`order ${order.order} is for the unknown product ${order.sku}`);
}

let revenue = orders.join(products)
    .values()
    .map(|order, product| {
        // A blank cell in a column of numbers is ().
        let paid = order.quantity * product.price * (1.0 - (order.discount ?? 0.0));
        [[order.date.sub_string(0, 7), product.category, product.name], [order.quantity, paid]]
    })
    .reduceByKey(|a, b| [a[0] + b[0], a[1] + b[1]])
    .sortByKey()
    .map(|key, total| #{ month: key[0], category: key[1], product: key[2], units: total[0], revenue: round(total[1], 2) });

// With a byte-order mark, Excel reads the accents as UTF-8.
revenue.saveAsCsvFile(output, ["month", "category", "product", "units", "revenue"], #{ bom: true });
print(`saved ${revenue.count()} rows, worth ${to_fixed(revenue.map(|row| row.revenue).sum(), 2)}`);
