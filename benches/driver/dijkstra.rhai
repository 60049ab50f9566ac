// Shortest paths: dictionaries, patterns, and a heap whose methods change `this`.
fn swap(i, j) { let item = this[i]; this[i] = this[j]; this[j] = item }
fn heap_push(item) {
    this.push(item)
    let i = this.len() - 1
    while i > 0 && this[(i - 1) / 2] > this[i] { this.swap(i, (i - 1) / 2); i = (i - 1) / 2 }
}
fn heap_pop() {
    this.swap(0, -1)
    let top = this.pop()
    let i = 0
    while 2 * i + 1 < this.len() {
        let child = 2 * i + 1
        if child + 1 < this.len() && this[child + 1] < this[child] { child += 1 }
        if this[i] <= this[child] { break }
        this.swap(i, child)
        i = child
    }
    top
}
let n = 100000
let edges = [].to_dict()
for v in 0..n { edges[v] = (1..5).map(|k| [(v * k * 31 + k) % n, (v + k * 7) % 20 + 1]) }
let dist = [[0, 0]].to_dict()
let heap = [[0, 0]]
while !heap.is_empty() {
    let [d, v] = heap.heap_pop()
    if d > dist[v] { continue }
    for [w, c] in edges[v] {
        if d + c < (dist[w] ?? 1000000000) { dist[w] = d + c; heap.heap_push([d + c, w]) }
    }
}
print(dist.values().sum())
