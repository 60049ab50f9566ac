// The ten commonest words in a file, a folder or a glob.
//
//     ferro-shell scripts/examples/word_count.rhai [PATH]

let path = args.get(0) ?? "assets/examples/notes";
let word = regex(#"\p{L}+('\p{L}+)?"#);

let counts = sc.textFile(path)
    .flatMap(|line| line.to_lower().find_all(word))
    .map(|w| [w, 1])
    .reduceByKey(|a, b| a + b);

// The second and third actions reuse the shuffle of the first: their reports show a skipped stage.
print(`${counts.values().sum()} words, ${counts.count()} different`);

// Arrays sort element by element: the largest count first, and ties by the word.
for pair in counts.takeOrdered(10, |w, n| [-n, w]) {
    print(`${pair[0].pad(10, ' ')} ${pair[1]}`);
}
