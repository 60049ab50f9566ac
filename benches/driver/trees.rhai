// Recursion that makes garbage.
fn make(d) { if d == 0 { #{left: (), right: ()} } else { #{left: make(d - 1), right: make(d - 1)} } }
fn check(t) { if t.left == () { 1 } else { 1 + check(t.left) + check(t.right) } }
let keep = make(17); let total = 0;
for i in 0..200 { total += check(make(12)) }
print(total + check(keep))
