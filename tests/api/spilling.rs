//! Large inputs under a small budget, through the binary.

use crate::common::{self, Run};

fn within(budget: &str, code: &str) -> Run {
    common::shell(&["--master", "local[2]", "--quiet", "--driver-memory", budget, "-e", code]).run()
}

/// A partition of some 50 MB, which is more than a budget of 1 MiB lets be in memory whole.
const LARGE: &str = r#"let large = sc.range(0, 50000, 1, 1).map(|n| [n, "".pad(1000, 'x')]);"#;

#[test]
fn a_closure_may_loop_over_a_partition_that_does_not_fit() {
    let code = r#"
        fn total(rows) { let sum = 0; for (row, i) in rows { sum += row[0] * (i % 2) } sum }
        print(large.mapPartitionsWithIndex(|i, rows| [i, rows.len(), total(rows), rows[0][0]]).collect());
        print(large.zipPartitions(large.keys(), |rows, keys| [total(rows), keys.reduce(|a, b| a + b)]).collect());
        large.foreachPartition(|rows| print(rows.filter(|row| row[0] % 20000 == 1).map(|row| row[0])));
    "#;
    let printed = within("1m", &format!("{LARGE}{code}")).ok();
    assert_eq!(printed, "[0, 50000, 625000000, 0]\n[625000000, 1249975000]\n[1, 20001, 40001]\n");
}

#[test]
fn any_other_use_needs_the_partition_whole() {
    let error = within("1m", &format!("{LARGE} large.mapPartitions(|rows| rows.reverse()).count()")).failed();
    assert!(error.contains("mapPartitions cannot fit a whole partition") && error.contains("repartition"), "{error}");
}

#[test]
fn a_partition_in_pieces_shows_what_a_whole_one_does() {
    let odd = r#"let odd = sc.range(0, 40000, 1, 1).map(|n| if n % 9000 == 0 { 0..n } else { n });"#;
    for code in [
        r#"print(odd.mapPartitions(|rows| rows.filter(|row| type_of(row) == "range")).map(|r| `${r}`).collect())"#,
        r#"print(odd.zip(odd).filter(|a, b| a != b).count())"#,
        r#"print(sc.range(0, 2).cartesian(odd).map(|n, row| type_of(row)).countByValue())"#,
        r#"odd.mapPartitions(|rows| { for row in rows { if row == 39999 { throw "last" } } }).count()"#,
    ] {
        let [small, large] = ["1m", "1g"].map(|budget| within(budget, &format!("{odd}{code}")));
        assert!(!small.stdout.is_empty() || small.stderr.contains("last"), "{small:?}");
        assert_eq!((small.stdout, small.stderr), (large.stdout, large.stderr));
    }
}

/// Enough records for a sort to cut its partitions into sections.
#[test]
fn a_large_sort_is_in_order_and_stable() {
    let code = r#"
        fn is_sorted(rdd, sign) {
            let ranks = rdd.map(|key, n| sign * parse_int(key) * 1000000 + n);
            // A stretch is its first rank, its last, its length, and how often a rank in it fails to rise.
            let all = ranks.map(|rank| [rank, rank, 1, 0])
                .reduce(|a, b| [a[0], b[1], a[2] + b[2], a[3] + b[3] + if a[1] < b[0] { 0 } else { 1 }]);
            [rdd.getNumPartitions, all[2], all[3]]
        }
        for key in [|n| n * 7919 % 100003, |n| `${100000 + n * n % 5003}`, |n| if n % 3 > 0 { 7 } else { n }] {
            let pairs = sc.range(0, 400000, 1, 3).keyBy(key);
            print(is_sorted(pairs.sortByKey(true, 2), 1) + is_sorted(pairs.sortByKey(false, 2), -1));
        }
    "#;
    for budget in ["2m", "1g"] {
        assert_eq!(within(budget, code).ok(), "[2, 400000, 0, 2, 400000, 0]\n".repeat(3));
    }
}
