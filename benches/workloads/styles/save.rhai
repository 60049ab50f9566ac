// Formatting and saving: an invoice line for each sale, read back to check it.
sc.textFile("sales.csv")
    .map(|line| {
        let f = line.split(",");
        let cents = parse_int(f[4]) * parse_int(f[5]);
        let fraction = if cents % 100 < 10 { `0${cents % 100}` } else { `${cents % 100}` };
        [`INV-${f[0]}`, f[2].to_upper(), f[3].replace("p", "item "), `${cents / 100}.${fraction}`].join("\t")
    })
    .saveAsTextFile("output/invoices");
print(sc.textFile("output/invoices").map(|line| line.len()).sum());
