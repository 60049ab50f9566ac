//! Reading and saving files.

use super::{on_rdd, on_sc};
use crate::io::{Format, ReadOptions, WriteOptions};
use crate::script::Kind::Action;
use crate::script::Method;
use crate::script::args::{Args, text};
use crate::script::convert::{Given, give};
use crate::value::Tag;

pub const METHODS: &[Method] = &[
    on_sc(&["textFile(path [, n] [, options])"])
        .says("Reads the lines of a file, a folder, a glob or a comma-separated list, in about `n` partitions or more.")
        .example(r#"sc.textFile("notes.txt").first()"#, r#""first line""#)
        .runs(|a| read(a, Format::Text)),
    on_sc(&["wholeTextFiles(path [, n] [, options])"])
        .says("Reads each file as one pair of its path and its text.")
        .example(r#"sc.wholeTextFiles("*.txt").values.collect()"#, r#"["first line\nsecond line\n"]"#)
        .runs(|a| read(a, Format::WholeText)),
    on_sc(&["csvFile(path [, n] [, options])"])
        .says("Reads each row as an object map, keyed by the header. Columns of plain numbers become ints or floats.")
        .example(r#"sc.csvFile("sales.csv").map(|row| row.price).sum()"#, "7")
        .runs(|a| read(a, Format::Csv)),
    on_sc(&["jsonFile(path [, n] [, options])"])
        .says("Reads one JSON value from each line.")
        .example(r#"sc.jsonFile("events.jsonl").map(|event| event.user).collect()"#, r#"["a", "b"]"#)
        .runs(|a| read(a, Format::Json)),
    on_sc(&["objectFile(path [, n])"])
        .says("Reads the records that `saveAsObjectFile` wrote.")
        .example(r#"sc.parallelize([[1, 2.5]]).saveAsObjectFile("out"); sc.objectFile("out").collect()"#, "[[1, 2.5]]")
        .runs(|a| read(a, Format::Objects)),
    on_rdd(Action, &["saveAsTextFile(path [, options])"])
        .says("Writes a new folder with a file for each partition and a line for each record, all or nothing.")
        .example(r#"sc.parallelize(1 to 3).saveAsTextFile("out"); sc.textFile("out").collect()"#, r#"["1", "2", "3"]"#)
        .runs(|a| save(a, Format::Text, None)),
    on_rdd(Action, &["saveAsCsvFile(path, columns [, options])"])
        .says("Writes maps or arrays as one CSV file with a header.")
        .example(
            r#"sc.parallelize([["fig", 3]]).saveAsCsvFile("out.csv", ["name", "n"]); sc.csvFile("out.csv").first().n"#,
            "3",
        )
        .runs(|a| save(a, Format::Csv, Some(a.list(1, "an array of names", text)?))),
    on_rdd(Action, &["saveAsJsonFile(path [, options])"])
        .says("Like `saveAsTextFile`, with each record as a line of JSON.")
        .example(r#"sc.parallelize([#{n: 1}]).saveAsJsonFile("out"); sc.jsonFile("out").first().n"#, "1")
        .runs(|a| save(a, Format::Json, None)),
    on_rdd(Action, &["saveAsObjectFile(path [, options])"])
        .says("Like `saveAsTextFile`, in a binary form from which `objectFile` gives the same records back.")
        .example(r#"sc.parallelize(1 to 3).saveAsObjectFile("out"); sc.objectFile("out").sum()"#, "6")
        .runs(|a| save(a, Format::Objects, None)),
];

/// The number of partitions and the options may come in either order.
fn read(a: &Args, format: Format) -> Given {
    let path = a.text(0)?;
    let (partitions, options) =
        if a.values.get(1).is_some_and(|second| second.tag() == Tag::Map) { (2, 1) } else { (1, 2) };
    let partitions = a.optional(partitions, Args::partitions)?;
    give(a.call.read(&path, ReadOptions::parse(a.method.name, format, a.plain(options)?.get())?, partitions))
}

fn save(a: &Args, format: Format, columns: Option<Vec<String>>) -> Given {
    let (path, options) = (a.text(0)?, a.plain(1 + usize::from(columns.is_some()))?);
    give(a.call.save(&a.rdd()?, &path, format, WriteOptions::parse(a.method.name, format, columns, options.get())?)?)
}
