// String building: the commonest pairs of word stems, in title case.
fn stem(word) {
    word.sub_string(0, 1).to_upper() + word.sub_string(1, 1)
}
let counts = sc.textFile("text.txt")
    .filter(|line| line.len() % 2 == 0)
    .flatMap(|line| {
        let stems = line.split(" ").filter(|word| word.len() > 3).map(|word| stem(word));
        let phrases = [];
        for i in 1..stems.len() {
            phrases.push(`${stems[i - 1]}-${stems[i]}`);
        }
        phrases
    })
    .map(|phrase| [phrase, 1])
    .reduceByKey(|a, b| a + b);
print(counts.takeOrdered(3, |kv| [-kv[1], kv[0]]).map(|kv| `${kv[0]}:${kv[1]}`).join(" "));
