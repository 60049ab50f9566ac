//! Object files.

use ferro_shell::io::Format::Objects;

use super::*;

/// Written by release 0.1.0. Every later release must read it, so it is never written again.
const VERSION_1: &[u8] = include_bytes!("fixtures/objects-v1");

/// One partition with a record of each kind, short and long.
fn every_kind() -> Owned {
    Owned::build(|arena| {
        let plain = r#"[null, true, false, -7, 9007199254740993, 2.5, "é🦀", [], {"a": 1, "b": [{"c": null}]}]"#;
        let mut records = arena.parse_json(plain).unwrap().as_array().unwrap().to_vec();
        let keys: Vec<_> = (0..130).map(|n| (arena.str(&format!("k{n}")), Value::int(n))).collect();
        records.extend([
            Value::float(f64::NEG_INFINITY),
            Value::char('ß'),
            Value::blob(b"\0\xff"),
            arena.str(&"long ".repeat(60)),
            arena.collect((0..20).map(Value::int)),
            arena.map(&keys),
            arena.dict(&[(Value::int(2), Value::str("two")), (Value::UNIT, Value::UNIT)]),
        ]);
        arena.array(&[arena.array(&records)])
    })
}

#[test]
fn version_1_files_stay_readable() {
    let kinds = every_kind();
    let expected = kinds.items()[0].as_array().unwrap().iter().map(|record| record.described()).collect::<Vec<_>>();
    let folder = Folder::new();
    save(Objects, &folder.path("new"), &[], "{}", &kinds).unwrap();
    for path in [folder.put("old", VERSION_1), folder.put("old.gz", gzip(VERSION_1)), folder.path("new")] {
        let mut records = ferro_shell::value::Rows::new();
        let mut keep = |batch: &[Value]| {
            records.extend(batch);
            Ok::<_, IoError>(())
        };
        io::read(&plan(Objects, &path, "{}", 1).unwrap()[0], &mut keep).unwrap();
        assert_eq!(records.as_slice(), kinds.items()[0].as_array().unwrap());
        assert_eq!(records.as_slice().iter().map(|record| record.described()).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn any_splits_give_the_same_records() {
    let folder = Folder::new();
    let records = Owned::build(|arena| arena.pair(arena.collect((0..100_000).map(Value::int)), arena.array(&[])));
    save(Objects, &folder.path("out"), &[], "{}", &records).unwrap();
    let expected: Vec<_> = (0..100_000).map(|n| n.to_string()).collect();
    for partitions in [1, 3, 50] {
        let outcome = read(Objects, &folder.path("out"), "{}", partitions);
        assert_eq!(outcome.records(), expected);
        assert!(outcome.partitions.iter().filter(|records| !records.is_empty()).count() >= partitions.min(3));
    }
    assert_eq!(read_splits(io::plan_saved_objects(&folder.path("out"), 2)).partitions, [expected, vec![]]);
    assert_eq!(plan(Objects, &folder.put("small", VERSION_1), "{}", 9).unwrap().len(), 1);

    let whole = fs::read(folder.path("out/part-00000")).unwrap();
    for len in [whole.len() / 3, whole.len() - 8, whole.len() - 1] {
        read(Objects, &folder.put("cut", &whole[..len]), "{}", 4).fails_with(&["cut off"]);
    }
}

#[test]
fn any_cut_or_changed_byte_is_an_error() {
    let folder = Folder::new();
    save(Objects, &folder.path("out"), &[], "{}", &value(r#"[[1, "two", {"three": [3.0]}]]"#)).unwrap();
    let whole = fs::read(folder.path("out/part-00000")).unwrap();
    for at in 0..whole.len() {
        let mut changed = whole.clone();
        changed[at] ^= 0x10;
        for damaged in [&whole[..at], &changed, &[&whole, &whole[at..]].concat()] {
            read(Objects, &folder.put("bad", damaged), "{}", 1).fails_with(&["bad: ", "object file"]);
        }
    }
}

#[test]
fn other_files_say_what_they_are() {
    read_bytes(Objects, [&VERSION_1[..8], &[3], &VERSION_1[9..]].concat(), "{}").fails_with(&["version 3"]);
    read_bytes(Objects, "SEQ\x06!org.apache", "{}").fails_with(&["Spark"]);
    read_bytes(Objects, "plain text\n", "{}").fails_with(&["textFile"]);
    read_bytes(Format::Text, VERSION_1, "{}").fails_with(&["objectFile"]);
}
