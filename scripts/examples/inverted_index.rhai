// Indexes a folder of documents by word, and ranks those that match a query by TF-IDF.
//
//     ferro-shell scripts/examples/inverted_index.rhai [FOLDER [WORD...]]

let documents = sc.wholeTextFiles(args.get(0) ?? "assets/examples/notes");
let query = if args.len() > 1 { args.extract(1) } else { ["ferry", "fog", "tide"] };
let word = regex(#"\p{L}+"#);

// Each word with its postings, [document, count].
let index = documents
    .flatMap(|path, text| {
        let name = path.split("/")[-1];
        text.to_lower().find_all(word).map(|w| [[w, name], 1])
    })
    .reduceByKey(|a, b| a + b)
    .map(|key, count| [key[0], [key[1], count]])
    .groupByKey(4)
    .mapValues(|postings| postings.sort())
    .cache();

let total = documents.count();
print(`${index.count()} words in ${total} documents`);

let scores = #{};
for term in query {
    // The index is partitioned by word, so a lookup runs one task of the four.
    let postings = index.lookup(term.to_lower()).get(0) ?? [];
    print(`${term}: ${postings}`);
    for posting in postings {
        let rarity = ln(1.0 + total.to_float() / postings.len());
        scores[posting[0]] = (scores[posting[0]] ?? 0.0) + posting[1] * rarity;
    }
}

for hit in scores.pairs().sort_by_key(|hit| -hit[1]) {
    print(`${to_fixed(hit[1], 2)}  ${hit[0]}`);
}
