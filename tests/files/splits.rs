//! However a file is cut, its records are the same.

use ferro_shell::io::Format::{Csv, Json, Text};
use ferro_shell::value::wire;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;

fn seeded() -> ProptestConfig {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    ProptestConfig { cases: 200, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

fn text_of(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(select(pieces), 0..most).prop_map(|pieces| pieces.concat())
}

fn lines_of(text: &str) -> Vec<String> {
    text.replace("\r\n", "\n").replace('\r', "\n").lines().map(str::to_owned).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_splits_give_the_same_lines(
        text in text_of(&["a", "bc", "é", "🦀", "x\u{feff}", "\n", "\r", "\r\n"], 40),
        mark in select(&["", "\u{feff}"][..]),
        partitions in 1..80_usize,
    ) {
        let folder = Folder::new();
        let outcome = read(Text, &folder.put("data", format!("{mark}{text}")), "{}", partitions);
        prop_assert_eq!(outcome.records(), lines_of(&text));
    }

    #[test]
    fn any_splits_give_the_rows_that_the_csv_crate_wrote(
        rows in prop::collection::vec(text_of(&["a", "é", ",", "\"", "\n", "\r\n", "\r", "\",\""], 6), 0..12),
        terminator in select(&[::csv::Terminator::CRLF, ::csv::Terminator::Any(b'\n')][..]),
        partitions in 1..60_usize,
    ) {
        let mut writer = ::csv::WriterBuilder::new().terminator(terminator).from_writer(Vec::new());
        writer.write_record(["a\nb", "n", "z"]).unwrap();
        let mut expected = Vec::new();
        for (n, text) in rows.iter().map(|text| format!("{text}.")).enumerate() {
            writer.write_record([&text[..], &n.to_string(), &text]).unwrap();
            expected.push(format!(r#"#{{"a\nb": {text:?}, "n": {n}, "z": {text:?}}}"#));
        }
        let folder = Folder::new();
        let path = folder.put("data", writer.into_inner().unwrap());
        prop_assert_eq!(read(Csv, &path, "{}", partitions).records(), expected);
    }

    #[test]
    fn any_splits_of_a_messy_csv_agree_with_one_also_on_another_machine(
        text in text_of(&["a", "a", ",", ",", "\"", "\"\"", " ", "\n", "\n", "\r\n", "\r"], 40),
        top in select(&["x,y\n", "\u{feff}\"x\",y\r\n", "\n\nx,y\r"][..]),
        options in select(&[r#"{"separator": ","}"#, r#"{"separator": ",", "malformed": "skip"}"#][..]),
        partitions in 2..60_usize,
    ) {
        let folder = Folder::new();
        let path = folder.put("data", format!("{top}{text}"));
        let ship = |splits| wire::from_bytes(&wire::to_bytes(&splits).unwrap()).unwrap();
        let (one, many) = (read(Csv, &path, options, 1), read_splits(plan(Csv, &path, options, partitions).map(ship)));
        prop_assert_eq!(one.partitions.concat(), many.partitions.concat());
        prop_assert_eq!(&one.error, &many.error);
        prop_assert!(one.error.is_some() || one.skipped == many.skipped);
    }
}

#[test]
fn splits_are_hadoops() {
    let folder = Folder::new();
    let sizes = |contents: &str, n| -> Vec<_> {
        read(Text, &folder.put("data", contents), "{}", n).partitions.iter().map(Vec::len).collect()
    };
    assert_eq!(sizes("aaa\nbbb\nccc\nddd\n", 2), [3, 1]);
    assert_eq!(sizes("aaa\nbbb\nccc\nddd\n", 3), [2, 1, 1, 0]);
    assert_eq!(sizes("\n\n\n", 2), [2, 1, 0]);
    assert_eq!(sizes("a\nb\r\nc\rd\n\re\r\r\nf", 4), [2, 1, 2, 2, 1]);
    assert_eq!(sizes("", 2), [0; 0]);
    for (mebibytes, count) in [(35, 1), (36, 2), (100, 4)] {
        fs::File::create(folder.path("sparse")).unwrap().set_len(mebibytes << 20).unwrap();
        assert_eq!(plan(Text, &folder.path("sparse"), "{}", 1).unwrap().len(), count);
    }
}

/// The shift moves every kind of byte onto the edge of the read buffer, and the long cell makes it grow.
#[test]
fn records_cross_the_edge_of_the_buffer() {
    let folder = Folder::new();
    for shift in 0..16 {
        let (pad, long) = ("x".repeat(shift), "é".repeat(70_000));
        let text = format!("{pad}a,b\r\n{}\"{long}\",1\r\n", "\"🦀\"\"\r\n\",7\r\n".repeat(5_000));
        let path = folder.put("data", &text);
        assert_eq!(read(Text, &path, "{}", 1).records(), lines_of(&text));
        let row = |text: &str, b: i64| format!(r#"#{{"a": {text:?}, "b": {b}}}"#);
        let expected = [vec![row("🦀\"\r\n", 7); 5_000], vec![row(&long, 1)]].concat();
        let path = folder.put("data", text.replacen(&format!("{pad}a"), &format!("a{}", " ".repeat(shift)), 1));
        assert_eq!(read(Csv, &path, "{}", 1 + shift % 3).records(), expected);

        let path = folder.put("data", format!("{}[{}0]", " ".repeat(shift), "-1.5e3,true,\"é\",".repeat(4_500)));
        let expected = [["-1500.0", "true", "é"].repeat(4_500), vec!["0"]].concat();
        assert_eq!(read(Json, &path, r#"{"multiLine": true}"#, 1).records(), expected);
    }
}

#[test]
fn splits_still_cover_a_file_that_changed() {
    let folder = Folder::new();
    let path = folder.put("data", "n\n1\n2\n3\n");
    let (lines, rows) = (plan(Text, &path, "{}", 3).unwrap(), plan(Csv, &path, "{}", 3).unwrap());
    for text in ["n\n1000\n2000\n3000\n4000\n", "n\n1\n"] {
        folder.put("data", text);
        assert_eq!(read_splits(Ok(lines.clone())).records(), lines_of(text));
        assert_eq!(read_splits(Ok(rows.clone())).records().len(), text.lines().count() - 1);
    }
    folder.put("data", "other\n1\n");
    read_splits(Ok(rows)).fails_with(&["header has changed"]);
}
