// The methods that call a closure. Each is parsed when a script first mentions its name.
// `__visit(f, item, position [, first])` calls `f` with as many of `first`, `item` and `position` as it takes.
// A method that changes its receiver assigns to `this`, once, when nothing can fail any more.

fn array.map(f) {
    let mapped = __with_capacity(this.len());
    for (item, i) in this { mapped.push(__visit(f, item, i)); }
    mapped
}

fn array.filter(f) {
    let kept = [];
    for (item, i) in this { if __visit(f, item, i) { kept.push(item); } }
    kept
}

fn array.flat_map(f) {
    let all = [];
    for (item, i) in this { all.append(__items(__visit(f, item, i))); }
    all
}

fn array.foreach(f) {
    for (item, i) in this { __visit(f, item, i); }
}

fn array.some(f) {
    for (item, i) in this { if __visit(f, item, i) { return true; } }
    false
}

fn array.all(f) {
    for (item, i) in this { if __visit(f, item, i) { } else { return false; } }
    true
}

fn array.find(f) {
    for (item, i) in this { if __visit(f, item, i) { return item; } }
}

fn array.find_map(f) {
    for (item, i) in this {
        let found = __visit(f, item, i);
        if found != () { return found; }
    }
}

fn array.index_of(f) {
    for (item, i) in this { if __visit(f, item, i) { return i; } }
    -1
}

fn array.find(f, start) {
    for i in __positions(this, start) { if __visit(f, this[i], i) { return this[i]; } }
}

fn array.find_map(f, start) {
    for i in __positions(this, start) {
        let found = __visit(f, this[i], i);
        if found != () { return found; }
    }
}

fn array.index_of(f, start) {
    for i in __positions(this, start) { if __visit(f, this[i], i) { return i; } }
    -1
}

fn array.for_each(f) {
    let changed = [];
    for (item, i) in this {
        if __arity(f) == 0 { item.call(f); } else { item.call(f, i); }
        changed.push(item);
    }
    if !__identical(changed, this) { this = changed; }
}

fn array.reduce(f) {
    if this.is_empty() { return; }
    let total = this[0];
    for (item, i) in this { if i > 0 { total = __visit(f, item, i, total); } }
    total
}

fn array.reduce(f, total) {
    for (item, i) in this { total = __visit(f, item, i, total); }
    total
}

fn array.reduce_rev(f) {
    if this.is_empty() { return; }
    let total = this[-1];
    let i = this.len() - 1;
    while i > 0 { i -= 1; total = __visit(f, this[i], i, total); }
    total
}

fn array.reduce_rev(f, total) {
    let i = this.len();
    while i > 0 { i -= 1; total = __visit(f, this[i], i, total); }
    total
}

fn array.zip(others, f) {
    let len = if type_of(others) == "array" { min(this.len(), others.len()) } else { this.zip(others).len() };
    let zipped = __with_capacity(len);
    for i in 0..len { zipped.push(__visit(f, others[i], i, this[i])); }
    zipped
}

fn array.retain(f) {
    let kept = [];
    let dropped = [];
    for (item, i) in this { if __visit(f, item, i) { kept.push(item); } else { dropped.push(item); } }
    this = kept;
    dropped
}

fn array.drain(f) {
    let drained = this;
    this = drained.retain(f);
    drained
}

fn array.sort_by_key(f) {
    this = __sorted_by(this, this.map(f));
}

fn array.sort(f) {
    this = this.order(f);
}

fn array.sort_by(f) {
    this = this.order(f);
}

// A stable merge sort, in runs that double.
fn array.order(f) {
    let len = this.len();
    let from = __items(this);
    let run = 1;
    while run < len {
        let merged = __with_capacity(len);
        let start = 0;
        while start < len {
            let left = start;
            let middle = min(start + run, len);
            let right = middle;
            start = min(middle + run, len);
            while left < middle || right < start {
                let next = left;
                if left == middle || (right < start && __is_before(f.call(from[right], from[left]))) {
                    next = right;
                    right += 1;
                } else {
                    left += 1;
                }
                merged.push(from[next]);
            }
        }
        from = merged;
        run *= 2;
    }
    from
}

fn map.map(f) {
    let mapped = #{};
    for (key, i) in this.keys() { mapped[key] = __visit(f, this[key], i, key); }
    mapped
}

fn map.filter(f) {
    let kept = #{};
    for (key, i) in this.keys() { if __visit(f, this[key], i, key) { kept[key] = this[key]; } }
    kept
}

fn map.retain(f) {
    let drained = this;
    this = drained.drain(f);
    drained
}

fn map.drain(f) {
    let kept = #{};
    let drained = #{};
    for (key, i) in this.keys() {
        if __visit(f, this[key], i, key) { drained[key] = this[key]; } else { kept[key] = this[key]; }
    }
    this = kept;
    drained
}

fn array.order_by(f) {
    this.order(f)
}

fn array.dedup(f) {
    let kept = [];
    for item in this { if kept.is_empty() || !f.call(kept[-1], item) { kept.push(item); } }
    this = kept;
}
