//! CSV as people and spreadsheets save it.

use ferro_shell::io::Format::Csv;

use super::*;

fn rows(text: &str, options: &str) -> Outcome {
    read_bytes(Csv, text, options)
}

#[test]
fn every_way_to_save_a_table_gives_its_rows() {
    let expected = [r#"#{"id": 1, "name": "Zoë, Z", "x": 1.5}"#, r#"#{"id": 2, "name": "5\" disk", "x": ()}"#];
    for text in [
        "id,name,x\n1,\"Zoë, Z\",1.5\n2,\"5\"\" disk\",\n",
        "\u{feff}id,name,x\r\n1,\"Zoë, Z\",1.5\r\n2,5\" disk,",
        "id;name;x\r1;Zoë, Z;1.5\r2;5\" disk;\r",
        "id\tname\tx\n1\tZoë, Z\t1.5\n2\t5\" disk\t\n",
        "id|name|x\n1|Zoë, Z|1.5\n2|5\" disk|\n",
        "sep=;\nid;name;x\n1;Zoë, Z;1.5\n2;5\" disk;\n",
        "\"id\",\"name\",\"x\"\n\"1\",\"Zoë, Z\",\"1.5\"\n\"2\",\"5\"\"\u{20}disk\",\"\"\n",
        " id , name , x \n1, \"Zoë, Z\" , 1.5 \n2, 5\" disk , \n",
        "\n,,\nid,name,x\n\n1,\"Zoë, Z\",1.5\n,,\n  \n2,5\" disk,\n\n\n",
        "id,name,x,\n1,\"Zoë, Z\",1.5,\n2,5\" disk,,\n",
        "id,name,x\n1,\"Zoë, Z\",1.5,\n2,5\" disk,,\n",
        "id,name,x,\n1,\"Zoë, Z\",1.5\n2,5\" disk,\n",
    ] {
        assert_eq!(rows(text, "{}").records(), expected, "{text:?}");
        assert_eq!(read_bytes(Csv, gzip(text.as_bytes()), "{}").records(), expected, "{text:?}");
    }
    assert_eq!(rows("name\nA; B\nC\nD\n", "{}").records()[0], r#"#{"name": "A; B"}"#);
    assert_eq!(rows(",v\n0,a\n", "{}").records(), [r#"#{"_c0": 0, "v": "a"}"#]);
    assert_eq!(rows("1,a\n", r#"{"columns": ["n", "s"]}"#).records(), [r#"#{"n": 1, "s": "a"}"#]);
    assert_eq!(rows("1,a\n", r#"{"header": false}"#).records(), [r#"#{"_c0": 1, "_c1": "a"}"#]);
    assert_eq!(rows("x\n1\n", r#"{"header": true, "columns": ["n"]}"#).records(), [r#"#{"n": 1}"#]);
    rows("1,2\n", r#"{"columns": ["n", "n"]}"#).fails_with(&["\"n\" twice"]);
    assert!(rows("a,b\n", "{}").records().is_empty() && rows("\n\n", "{}").records().is_empty());
}

#[test]
fn only_plain_numbers_make_a_column_numeric() {
    let first = |other: &str| rows(&format!("v;w\n1;x\n{other};x\n"), "{}").records().remove(0);
    for (kind, others) in [
        ("1", &["-7", "0", "", "9223372036854775807"][..]),
        ("1.0", &["0.5", "-.5", "1e-7", "2E+3"]),
        (r#""1""#, &["007", "+5", "1,5", "NaN", "inf", "1e999", "9223372036854775808", "0x1", "1_0", "-", ".", "--1"]),
    ] {
        for other in others {
            assert_eq!(first(other), format!(r#"#{{"v": {kind}, "w": "x"}}"#), "{other}");
        }
    }
}

#[test]
fn types_and_decimal_commas() {
    let text = "ZIP;Price;ok\n01234;1,50;TRUE\n";
    let options = r#"{"types": {"zip": "int", "price": "float", "ok": "bool"}, "decimal": ","}"#;
    assert_eq!(rows(text, options).records(), [r#"#{"zip": 1234, "price": 1.5, "ok": true}"#]);
    rows(text, r#"{"types": {"price": "float"}}"#).fails_with(&["line 2", "\"1,50\"", "\"price\"", "decimal"]);
    rows("a;b\n1.234;1\n", r#"{"types": {"a": "float"}, "decimal": ","}"#).fails_with(&["\"1.234\""]);
    rows(text, r#"{"types": {"cost": "float"}}"#).fails_with(&["\"cost\"", r#""ZIP", "Price", "ok""#]);
    rows(text, r#"{"types": {"ok": "date"}}"#).fails_with(&["\"date\"", "\"float\""]);
}

#[test]
fn a_point_beside_decimal_commas_is_not_taken_for_a_fraction() {
    let text = "n;x\n999;0,25\n1.001;1,5\n";
    rows(text, "{}").fails_with(&["1.001", "\"n\"", "0,25", "decimal"]);
    assert_eq!(rows(text, r#"{"decimal": ","}"#).records()[1], r#"#{"n": "1.001", "x": 1.5}"#);
    assert_eq!(rows(text, r#"{"types": {"n": "float"}}"#).records()[1], r#"#{"n": 1.001, "x": "1,5"}"#);
    assert_eq!(rows(&format!("{text}0.5;1\n"), "{}").records().len(), 3);
}

#[test]
fn types_come_from_the_first_ten_thousand_values_of_all_files() {
    let column = |count: usize| format!("n\n{}2.5\n", "1\n".repeat(count));
    assert_eq!(rows(&column(9_999), "{}").records()[0], r#"#{"n": 1.0}"#);
    let late = rows(&column(10_000), "{}");
    late.fails_with(&["line 10002", "\"2.5\"", "not an int", r#"#{types: #{"n": "float"}}"#]);
    assert_eq!(late.partitions.concat().len(), 10_000);

    let folder = Folder::new();
    folder.put("a.csv", "k,v\nx,1\n");
    folder.put("b.csv", "v;k\n2.5;y\n");
    let expected = [r#"#{"k": "x", "v": 1.0}"#, r#"#{"v": 2.5, "k": "y"}"#];
    assert_eq!(read(Csv, &folder.path(""), "{}", 1).records(), expected);
}

#[test]
fn bad_rows_name_their_line_or_are_counted() {
    for (bad, cause) in [("3", "1 field"), ("3,c,d", "3 fields"), ("3,c,", "3 fields"), ("3,\"c\"d", "closing quote")] {
        let text = format!("n,s\n1,\"a\nb\"\n{bad}\n4,e\n");
        let outcome = rows(&text, "{}");
        outcome.fails_with(&["line 4", cause, "malformed"]);
        assert_eq!(outcome.partitions.concat().len(), 1);
        let outcome = rows(&text, r#"{"malformed": "skip"}"#);
        assert_eq!((outcome.records().len(), outcome.skipped), (2, 1));
    }
    rows("n,s\n1,\"a\n2,b\n3,c\n", r#"{"malformed": "skip"}"#).fails_with(&["line 2", "never closed"]);
    rows("n,s\n1,\"a\n2,b\n3,\"c\"\n", r#"{"malformed": "skip"}"#).fails_with(&["line 2", "remove the quote"]);
    rows("a,b,a\n1,2,3\n", "{}").fails_with(&["line 1", "\"a\" twice", "columns"]);
    rows(&",a".repeat(70_000), "{}").fails_with(&["limit of 65536 columns"]);
}

#[test]
fn short_rows_can_be_padded() {
    let text = "a,b,c\n1\n2,x\n3,y,4\n";
    rows(text, "{}").fails_with(&["line 2", "shortRows"]);
    let padded = rows(text, r#"{"shortRows": "pad"}"#).records();
    assert_eq!([&padded[0], &padded[2]], [r#"#{"a": 1, "b": "", "c": ()}"#, r#"#{"a": 3, "b": "y", "c": 4}"#]);
}

#[test]
fn a_title_is_an_error_that_says_how_many_lines_to_skip() {
    for (title, lines) in
        [("Sales\n", 1), ("Sales;;\n;;\n", 2), ("Sales, 2024\nby region\n\n", 3), ("By;me\n", 1), ("Plan;;Actual\n", 1)]
    {
        let text = format!("{title}a;b;c\n1;2;3\n4;5;6\n");
        rows(&text, r#"{"malformed": "skip"}"#).fails_with(&["line 1", "title", &format!("skipLines: {lines}")]);
        assert_eq!(rows(&text, &format!(r#"{{"skipLines": {lines}}}"#)).records().len(), 2);
    }
}

#[test]
fn saving_makes_one_file_that_reads_back() {
    let folder = Folder::new();
    let records = value(r#"[[], [{"n": 1, "s": "a,\"b\"\n", "extra": 0}, [null, " pad "]], [[null, ""], [-2, "x"]]]"#);
    assert_eq!(save(Csv, &folder.path("out.csv"), &["n", "s"], "{}", &records), Ok(0));
    assert_eq!(folder.listing(), ["out.csv"]);
    assert_eq!(folder.text("out.csv"), "n,s\n1,\"a,\"\"b\"\"\n\"\n,\" pad \"\n\"\",\n-2,x\n");
    let read = read(Csv, &folder.path("out.csv"), "{}", 1).records();
    assert_eq!(read[1..3], [r#"#{"n": (), "s": " pad "}"#, r#"#{"n": (), "s": ""}"#]);

    save(Csv, &folder.path("none.csv"), &["a", "b"], r#"{"bom": true, "separator": ";"}"#, &value("[]")).unwrap();
    assert_eq!(folder.text("none.csv"), "\u{feff}a;b\n");
}

#[test]
fn formulas_are_escaped_and_counted() {
    let (folder, cells) = (Folder::new(), value(r#"[["=1+1", "+x", "-x", "@x", "\tx", "-5", -5, "a=b", "a;=b"]]"#));
    assert_eq!(save(Csv, &folder.path("safe"), &["=c"], "{}", &cells), Ok(6));
    assert_eq!(folder.text("safe"), "'=c\n'=1+1\n'+x\n'-x\n'@x\n\"'\tx\"\n-5\n-5\na=b\n\"a;=b\"\n");
    assert_eq!(save(Csv, &folder.path("raw"), &["c"], r#"{"formulas": true}"#, &cells), Ok(0));
    assert!(folder.text("raw").starts_with("c\n=1+1\n"));
}

#[test]
fn records_that_are_not_rows_are_refused() {
    let folder = Folder::new();
    for (record, cause) in [(r#"{"a": 1}"#, "no field \"b\""), ("[1, 2, 3]", "3 items"), ("7", "not a map")] {
        let error = save(Csv, &folder.path("out"), &["a", "b"], "{}", &value(&format!("[[{record}]]")));
        assert_mentions(&error.unwrap_err(), &[cause]);
    }
    assert_eq!(folder.listing(), [""; 0]);
}
