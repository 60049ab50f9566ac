from heapq import heappop, heappush


def main() -> None:
    n = 100_000
    edges = {v: [((v * k * 31 + k) % n, (v + k * 7) % 20 + 1) for k in range(1, 5)] for v in range(n)}
    dist, heap = {0: 0}, [(0, 0)]
    while heap:
        d, v = heappop(heap)
        if d > dist[v]:
            continue
        for w, c in edges[v]:
            if d + c < dist.get(w, 10**9):
                dist[w] = d + c
                heappush(heap, (d + c, w))
    print(sum(dist.values()))


main()
