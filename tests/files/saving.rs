//! Saves are all or nothing, and replace nothing unasked.

use std::os::unix::fs::PermissionsExt;

use ferro_shell::io::Format::{Csv, Text};

use super::*;

const OVERWRITE: &str = r#"{"overwrite": true}"#;

fn save_text(folder: &Folder, name: &str, options: &str, partitions: &str) -> Result<u64, String> {
    save(Text, &folder.path(name), &[], options, &value(partitions))
}

#[test]
fn a_save_appears_whole_with_its_parents() {
    let folder = Folder::new();
    save_text(&folder, "a/out/", "{}", r#"[["x", 1, 2.0, null, ["k", 1]], []]"#).unwrap();
    assert_eq!(folder.listing(), ["a", "a/out", "a/out/_SUCCESS", "a/out/part-00000", "a/out/part-00001"]);
    assert_eq!(folder.text("a/out/part-00000"), "x\n1\n2.0\n\n[\"k\", 1]\n");
    let mode = |path: String| fs::metadata(path).unwrap().permissions().mode();
    assert_eq!(mode(folder.path("a/out/part-00000")), mode(folder.put("ordinary", "")));
    assert_eq!(mode(folder.path("a/out")), mode(folder.path("a")));
}

#[test]
fn an_unfinished_save_leaves_nothing() {
    let folder = Folder::new();
    let staging = begin(Text, &folder.path("a/out"), &[], "{}").unwrap();
    write_part(&staging, 0, &[Value::int(1)]).unwrap();
    let straggler = PartWriter::create(&staging.target(), 1).unwrap();
    assert_mentions(&explained(staging.commit(2).unwrap_err()), &["part 1 is missing"]);
    assert!(straggler.finish().is_err());
    assert_eq!(folder.listing(), [""; 0]);
}

#[test]
fn a_retry_replaces_the_failed_attempt() {
    let folder = Folder::new();
    let staging = begin(Text, &folder.path("out"), &[], "{}").unwrap();
    let mut failing = PartWriter::create(&staging.target(), 0).unwrap();
    failing.write(&vec![Value::str("first attempt"); 50_000]).unwrap();
    write_part(&staging, 0, &[Value::str("second")]).unwrap();
    staging.commit(1).unwrap();
    assert_eq!(folder.listing(), ["out", "out/_SUCCESS", "out/part-00000"]);
    assert_eq!(folder.text("out/part-00000"), "second\n");
}

#[test]
fn earlier_output_stays_until_the_new_is_whole() {
    let folder = Folder::new();
    save_text(&folder, "out", "{}", r#"[["old"], ["older"]]"#).unwrap();
    assert_mentions(&save_text(&folder, "out", "{}", "[]").unwrap_err(), &["already exists", "overwrite"]);
    fs::set_permissions(folder.path("out"), fs::Permissions::from_mode(0o700)).unwrap();
    let staging = begin(Text, &folder.path("out"), &[], OVERWRITE).unwrap();
    write_part(&staging, 0, &[Value::str("new")]).unwrap();
    assert_eq!(read(Text, &folder.path("*"), "{}", 1).records(), ["old", "older"]);
    staging.commit(1).unwrap();
    assert_eq!(folder.listing(), ["out", "out/_SUCCESS", "out/part-00000"]);
    assert_eq!(folder.text("out/part-00000"), "new\n");
    assert_eq!(fs::metadata(folder.path("out")).unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn overwrite_replaces_only_earlier_output() {
    let folder = Folder::new();
    for name in ["file", "mine/_SUCCESS", "mine/part-time.txt", "unmarked/part-00000", "deep/part-00000/x"] {
        folder.put(name, "keep");
    }
    save_text(&folder, "out", "{}", "[]").unwrap();
    std::os::unix::fs::symlink(folder.path("out"), folder.path("link")).unwrap();
    let before = folder.listing();
    for name in ["file", "mine", "unmarked", "deep", "link", "link/", ".", "out/.."] {
        assert_mentions(&save_text(&folder, name, OVERWRITE, "[]").unwrap_err(), &["will not be overwritten"]);
    }
    assert_mentions(&save(Csv, &folder.path("out"), &["a"], OVERWRITE, &value("[]")).unwrap_err(), &["one file"]);
    assert_mentions(&save(Csv, &folder.path("file"), &["a"], "{}", &value("[]")).unwrap_err(), &["already exists"]);
    assert_mentions(&save_text(&folder, "file/out", "{}", "[]").unwrap_err(), &["cannot save"]);
    assert_eq!((folder.listing(), folder.text("file")), (before, "keep".into()));
}

#[test]
fn a_destination_that_appears_during_the_job_is_kept() {
    let folder = Folder::new();
    for (format, name, options) in [(Text, "out/notes", "{}"), (Text, "out/notes", OVERWRITE), (Csv, "out", "{}")] {
        let staging = begin(format, &folder.path("out"), &["a"], options).unwrap();
        folder.put(name, "keep");
        assert_mentions(&explained(staging.commit(0).unwrap_err()), &["already exists"]);
        assert_eq!(folder.text(name), "keep");
        fs::remove_dir_all(folder.path("out")).or_else(|_| fs::remove_file(folder.path("out"))).unwrap();
    }
}

#[test]
fn the_next_save_clears_what_a_killed_one_left_but_not_a_live_one() {
    let folder = Folder::new();
    let live = begin(Text, &folder.path("live"), &[], "{}").unwrap();
    folder.put(".ferro-save-killed/parts/part-00000", "half");
    folder.put(".ferro-save-killed/.ferro-lock", "");
    save_text(&folder, "next", "{}", "[]").unwrap();
    live.commit(0).unwrap();
    assert_eq!(folder.listing(), ["live", "live/_SUCCESS", "next", "next/_SUCCESS"]);
}

#[test]
fn a_csv_is_compressed_as_its_name_says() {
    let folder = Folder::new();
    let long = "x".repeat(200_000);
    let partitions = value(&format!(r#"[[["{long}"], ["y"]], [], [["z"]]]"#));
    for (name, magic) in [("a.csv.gz", &b"\x1f\x8b"[..]), ("a.csv.ZST", b"\x28\xb5"), ("a.csv.bz2", b"BZh")] {
        save(Csv, &folder.path(name), &["a"], "{}", &partitions).unwrap();
        assert!(fs::read(folder.path(name)).unwrap().starts_with(magic), "{name}");
        assert_eq!(read(Text, &folder.path(name), "{}", 1).records(), ["a", &long, "y", "z"]);
    }
}
