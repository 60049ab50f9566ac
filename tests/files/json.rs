//! JSON lines and documents.

use ferro_shell::io::Format::Json;

use super::*;

const MULTI_LINE: &str = r#"{"multiLine": true}"#;

#[test]
fn each_line_is_a_record() {
    let text = "\u{feff}{\"a\": [1, 2.5, null], \"b\": \"\\u00e9\\/\"}\r\n\r\n  \n[]\n7";
    assert_eq!(read_bytes(Json, text, "{}").records(), [r#"#{"a": [1, 2.5, ()], "b": "é/"}"#, "[]", "7"]);
}

#[test]
fn a_bad_line_is_named_or_counted() {
    let text = "1\n2\n{\"a\": oops}\n4\n";
    let outcome = read_bytes(Json, text, "{}");
    outcome.fails_with(&["line 3", "column 7", "oops", "malformed"]);
    assert_eq!(outcome.partitions.concat(), ["1", "2"]);
    let outcome = read_bytes(Json, text, r#"{"malformed": "skip"}"#);
    assert_eq!((outcome.records().len(), outcome.skipped), (3, 1));
    read_bytes(Json, "[".repeat(100_000), "{}").fails_with(&["line 1", "levels deep"]);
}

#[test]
fn documents_span_lines() {
    let array = "[\n  {\"a\": 1},\n  [\n2]\n]\n";
    read_bytes(Json, array, "{}").fails_with(&["line 1", "multiLine"]);
    assert_eq!(read_bytes(Json, array, MULTI_LINE).records(), [r#"#{"a": 1}"#, "[2]"]);
    assert_eq!(read_bytes(Json, "{\n\"a\": 1\n}\n{}", MULTI_LINE).records(), [r#"#{"a": 1}"#, "#{}"]);
    assert_eq!(read_bytes(Json, " [ ] ", MULTI_LINE).records(), [""; 0]);
    for (text, line) in [("[1,\n2", 2), ("[1,\n]", 2), ("[1\n2]", 2), ("[1,\n{\"a\":\nx}]", 3), ("{\"a\":", 1)] {
        read_bytes(Json, text, MULTI_LINE).fails_with(&[&format!("line {line}"), "not valid JSON"]);
    }
}

#[test]
fn saved_lines_read_back() {
    let folder = Folder::new();
    let records = value(r#"[[{"b": "x\ny", "a": [1, 2.0, null]}], ["é"]]"#);
    save(Json, &folder.path("out"), &[], "{}", &records).unwrap();
    assert_eq!(folder.text("out/part-00000"), "{\"b\":\"x\\ny\",\"a\":[1,2.0,null]}\n");
    assert_eq!(read(Json, &folder.path("out"), "{}", 1).records(), [r#"#{"b": "x\ny", "a": [1, 2.0, ()]}"#, "é"]);
    let staging = begin(Json, &folder.path("nan"), &[], "{}").unwrap();
    assert_mentions(&explained(write_part(&staging, 0, &[Value::float(f64::NAN)]).unwrap_err()), &["NaN", "()"]);
}
