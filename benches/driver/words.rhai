// Building text, splitting it, and counting in a map.
let seed = 1
let lines = []
for _ in 0..100000 {
    let words = []
    for _ in 0..10 { seed = seed * 48271 % 2147483647; words.push("Word" + seed % 20000) }
    lines.push(words.join(" "))
}
let counts = #{}
for line in lines {
    for word in line.to_lower().split(" ") {
        if word in counts { counts[word] += 1 } else { counts[word] = 1 }
    }
}
print(counts.pairs().sort_by_key(|[word, n]| [-n, word]).take(3).map(|[word, n]| `${word}=${n}`).join(","))
