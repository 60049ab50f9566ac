def main() -> None:
    seed, lines = 1, []
    for _ in range(100_000):
        words = []
        for _ in range(10):
            seed = seed * 48271 % 2147483647
            words.append("Word" + str(seed % 20000))
        lines.append(" ".join(words))
    counts: dict[str, int] = {}
    for line in lines:
        for word in line.lower().split(" "):
            if word in counts:
                counts[word] += 1
            else:
                counts[word] = 1
    print(",".join(f"{word}={n}" for word, n in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:3]))


main()
