// Maps with closures as methods, which cannot be inlined.
fn account(id) { #{id: id, balance: 0, log: [],
    deposit: |n| { this.balance += n; if n > 95 { this.log.push(n) } }, total: || this.balance} }
let all = (0..1000).map(account);
for i in 0..2000000 { all[i % 1000].deposit(i % 101) }
print(all.map(|a| a.total() + a.log.len()).sum())
