//! Reading and saving files, through the library and the binary.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../common/mod.rs"]
mod common;
mod csv;
mod json;
mod objects;
mod saving;
mod signals;
mod splits;
mod text;

use std::fs;
use std::path::PathBuf;

use ferro_shell::io::{self, Format, IoError, PartWriter, ReadOptions, Split, Staging, WriteOptions};
use ferro_shell::lang::ScriptError;
use ferro_shell::value::{Arena, Owned, Value};

/// A scratch folder.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    fn put(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = PathBuf::from(self.path(name));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self.path(name)
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Every file and folder inside, hidden ones too.
    fn listing(&self) -> Vec<String> {
        let name = |entry: walkdir::DirEntry| entry.path().strip_prefix(&self.0).unwrap().display().to_string();
        walkdir::WalkDir::new(&self.0).min_depth(1).sort_by_file_name().into_iter().flatten().map(name).collect()
    }
}

/// Options and records are written as JSON here.
fn value(json: &str) -> Owned {
    Owned::new(Arena::new().parse_json(json).unwrap())
}

fn plan(format: Format, path: &str, options: &str, partitions: usize) -> Result<Vec<Split>, IoError> {
    io::plan(path, &ReadOptions::parse("read", format, value(options).get())?, partitions)
}

/// What reading gave.
#[derive(Debug, Default, PartialEq)]
struct Outcome {
    /// Each record as `print` shows it.
    partitions: Vec<Vec<String>>,
    skipped: u64,
    /// The message, and the help after a bar.
    error: Option<String>,
}

impl Outcome {
    #[track_caller]
    fn records(&self) -> Vec<String> {
        assert_eq!(self.error, None);
        self.partitions.concat()
    }

    #[track_caller]
    fn fails_with(&self, parts: &[&str]) {
        assert_mentions(self.error.as_deref().unwrap_or_else(|| panic!("no error: {self:?}")), parts);
    }
}

#[track_caller]
fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}

fn explained(error: IoError) -> String {
    let error = ScriptError::from(error);
    format!("{} | {}", error.message, error.help.as_deref().unwrap_or_default())
}

fn read_splits(splits: Result<Vec<Split>, IoError>) -> Outcome {
    let mut outcome = Outcome::default();
    let read = |split: &Split| {
        let mut records = Vec::new();
        let stats = io::read::<IoError>(split, &mut |batch| {
            records.extend(batch.iter().map(Value::to_string));
            Ok(())
        });
        outcome.partitions.push(records);
        stats.map(|stats| outcome.skipped += stats.skipped_rows)
    };
    let result = splits.and_then(|splits| splits.iter().try_for_each(read));
    Outcome { error: result.err().map(explained), ..outcome }
}

fn read(format: Format, path: &str, options: &str, partitions: usize) -> Outcome {
    read_splits(plan(format, path, options, partitions))
}

/// Reads a file with these contents as one partition.
fn read_bytes(format: Format, contents: impl AsRef<[u8]>, options: &str) -> Outcome {
    read(format, &Folder::new().put("data", contents), options, 1)
}

fn begin(format: Format, path: &str, columns: &[&str], options: &str) -> Result<Staging, IoError> {
    let columns = columns.iter().map(|name| name.to_string()).collect();
    Staging::begin(path, WriteOptions::parse("save", format, Some(columns), value(options).get())?)
}

/// Writes one part, and gives the number of cells escaped.
fn write_part(staging: &Staging, partition: usize, records: &[Value]) -> Result<u64, IoError> {
    let mut part = PartWriter::create(&staging.target(), partition)?;
    part.write(records)?;
    Ok(part.finish()?.escaped_cells)
}

/// Saves an array of partitions, and gives the number of cells escaped.
fn save(format: Format, path: &str, columns: &[&str], options: &str, partitions: &Owned) -> Result<u64, String> {
    let run = || {
        let (staging, mut escaped) = (begin(format, path, columns, options)?, 0);
        for (partition, records) in partitions.items().iter().enumerate() {
            escaped += write_part(&staging, partition, records.as_array().unwrap())?;
        }
        staging.commit(partitions.items().len()).map(|()| escaped)
    };
    run().map_err(explained)
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    drain(flate2::read::GzEncoder::new(bytes, flate2::Compression::fast()))
}

fn drain(mut stream: impl std::io::Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).unwrap();
    bytes
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}
