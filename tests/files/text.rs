//! Paths, compression and encodings, which all readers share.

use ferro_shell::io::Format::{Text, WholeText};

use super::*;

const POEM: &str = "größe\n日本語 🦀\n\nlast\n";
const LINES: [&str; 4] = ["größe", "日本語 🦀", "", "last"];

#[test]
fn every_way_to_save_a_text_gives_its_lines() {
    let marked = format!("\u{feff}{}", POEM.replace('\n', "\r\n"));
    let (front, back) = POEM.as_bytes().split_at(3);
    let bzip2 = |bytes| drain(bzip2::read::BzEncoder::new(bytes, bzip2::Compression::fast()));
    let zstd = |bytes| zstd::encode_all(bytes, 1).unwrap();
    let folder = Folder::new();
    for (name, contents, splittable) in [
        ("unended.txt", POEM.trim_end().into(), true),
        ("cr.txt", POEM.replace('\n', "\r").into(), true),
        ("windows.txt", marked.clone().into(), true),
        ("le.txt", utf16(&marked, u16::to_le_bytes), false),
        ("be.txt", utf16(&marked, u16::to_be_bytes), false),
        ("members.gz", [gzip(front), gzip(back)].concat(), false),
        ("frames.zst", [zstd(front), zstd(back)].concat(), false),
        ("streams.BZ2", [bzip2(front), bzip2(back)].concat(), false),
        ("le.txt.gz", gzip(&utf16(&marked, u16::to_le_bytes)), false),
        ("no-extension", gzip(POEM.as_bytes()), false),
    ] {
        let outcome = read(Text, &folder.put(name, contents), "{}", 4);
        assert_eq!(outcome.records(), LINES, "{name}");
        assert_eq!(outcome.partitions.len() > 1, splittable, "{name}");
    }
}

#[test]
fn invalid_text_names_its_line_after_the_good_lines() {
    let folder = Folder::new();
    let path = folder.put("old.txt", [b"ok\r\n".repeat(40_000).as_slice(), b"caf\xe9 noir\nplain\n"].concat());
    for partitions in [1, 7] {
        let outcome = read(Text, &path, "{}", partitions);
        outcome.fails_with(&["old.txt, line 40001", "0xE9", "\"caf\"", "encoding", "invalid"]);
        assert_eq!(outcome.partitions.concat().len(), 40_000);
    }
    assert_eq!(read(Text, &path, r#"{"encoding": "latin1"}"#, 7).records()[40_000], "café noir");
    assert_eq!(read(Text, &path, r#"{"invalid": "replace"}"#, 7).records()[40_000], "caf\u{fffd} noir");
    read_bytes(Text, b"a\nb\xe2\x82", "{}").fails_with(&["line 2", "0xE2"]);
    read_bytes(Text, b"\xff\xfea\0\n\0\0\xd8a\0", "{}").fails_with(&["line 2", "UTF-16LE"]);
}

#[test]
fn files_that_are_not_plain_text_say_what_they_are() {
    let unmarked = utf16("one\ntwo\n", u16::to_le_bytes);
    read_bytes(Text, &unmarked, "{}").fails_with(&["UTF-16", "utf-16le"]);
    assert_eq!(read_bytes(Text, &unmarked, r#"{"encoding": "utf-16le"}"#).records(), ["one", "two"]);
    read_bytes(Text, b"PK\x03\x04\x14\0", "{}").fails_with(&["zip"]);
    read_bytes(Text, b"\xff\xfe\0\0a\0\0\0", "{}").fails_with(&["UTF-32"]);
    read(Text, "/dev/null", "{}", 1).fails_with(&["device"]);
}

#[test]
fn compressed_files_that_are_cut_off_are_errors() {
    let text: String = (0..50_000).map(|n| format!("{n}\n")).collect();
    let folder = Folder::new();
    for (name, whole) in [
        ("gz", gzip(text.as_bytes())),
        ("zst", zstd::encode_all(text.as_bytes(), 1).unwrap()),
        ("bz2", drain(bzip2::read::BzEncoder::new(text.as_bytes(), bzip2::Compression::fast()))),
    ] {
        for len in [1, 5, whole.len() / 2, whole.len() - 1] {
            let outcome = read(Text, &folder.put(&format!("cut.{name}"), &whole[..len]), "{}", 1);
            outcome.fails_with(&[&format!("cut.{name}"), "cut off"]);
            assert!(outcome.partitions.concat().iter().zip(text.lines()).all(|(got, want)| got == want));
        }
    }
    read(Text, &folder.put("plain.gz", "this is not gzip at all\n"), "{}", 1).fails_with(&["damaged", "rename"]);
}

#[test]
fn folders_globs_lists_and_urls() {
    let folder = Folder::new();
    for name in ["d/b.log", "d/a.log", "d/c.txt", "d/_SUCCESS", "d/.hidden", "e/x/y", "odd [1],2.txt"] {
        folder.put(name, name);
    }
    let names = |path: &str| read(Text, &path.replace('@', &folder.path("")), "{}", 1);
    assert_eq!(names("@d").records(), ["d/a.log", "d/b.log", "d/c.txt"]);
    assert_eq!(names("@d/*").records(), ["d/a.log", "d/b.log", "d/c.txt"]);
    assert_eq!(names("@d/{c,a}.*,@d/[^ac].???").records(), ["d/a.log", "d/c.txt", "d/b.log"]);
    assert_eq!(names("@{d/a.log,e/x}").records(), ["d/a.log", "e/x/y"]);
    assert_eq!(names("@?/*/y").records(), ["e/x/y"]);
    assert_eq!(names("@d/_SUCCESS").records(), ["d/_SUCCESS"]);
    for path in ["@odd [1],2.txt", "file://@odd [1],2.txt", "file:@odd*", "file://@odd%20%5B1%5D%2C2.txt"] {
        assert_eq!(names(path).records(), ["odd [1],2.txt"], "{path}");
    }
    names("@d/a.log,@d/z.log").fails_with(&["does not exist", "z.log"]);
    names("@d/*.csv").fails_with(&["does not exist", "*.csv"]);
    names("@d/[a").fails_with(&["glob"]);
    names("@e").fails_with(&["folder inside", "/*"]);
    names("s3://bucket/key").fails_with(&["s3://", "not supported"]);
    names("").fails_with(&["empty"]);
}

#[test]
fn whole_files_are_grouped_by_size() {
    let folder = Folder::new();
    for (name, contents) in [("a", "12\r\n56"), ("b", ""), ("c", "1"), ("d", "12345"), ("inner/e", "unread")] {
        folder.put(name, contents);
    }
    let sizes = |n| read(WholeText, &folder.path(""), "{}", n).partitions.iter().map(Vec::len).collect::<Vec<_>>();
    assert_eq!([sizes(1), sizes(2), sizes(12)], [vec![4], vec![1, 3], vec![1, 2, 1]]);
    let first = format!(r#"["file:{}", "12\r\n56"]"#, folder.path("a"));
    assert_eq!(read(WholeText, &folder.path(""), "{}", 1).records()[0], first);
}

#[test]
fn wrong_options_list_the_right_ones() {
    read_bytes(Text, "", r#"{"charset": "x"}"#).fails_with(&["no option \"charset\"", "encoding, invalid"]);
    read_bytes(Text, "", r#"{"encoding": "klingon"}"#).fails_with(&["\"klingon\"", "windows-1252"]);
    read_bytes(Text, "", r#"{"invalid": true}"#).fails_with(&["true (bool)", "\"replace\""]);
    read_bytes(Text, "", "[]").fails_with(&["as a map"]);
}

#[test]
fn a_line_past_the_limit_is_refused() {
    let folder = Folder::new();
    let path = folder.put("huge", "first\n");
    fs::File::options().write(true).open(&path).unwrap().set_len(2 * io::MAX_WHOLE_BYTES as u64).unwrap();
    read(Text, &path, "{}", 1).fails_with(&["limit of 256 MiB"]);
    read(WholeText, &path, "{}", 1).fails_with(&["limit of 1024 MiB"]);
}
