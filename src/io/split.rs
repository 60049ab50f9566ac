//! Cutting input into partitions, and reading one.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::input::{END, Input};
use super::staging::part_name;
use super::{Format, IoError, ReadOptions, Sink, Stop, csv, json, objects, paths, text};
use crate::value::Value;

/// The block size of Hadoop's local file system, and so the largest split.
const BLOCK: u64 = 32 << 20;
/// The smallest split of the sequence files in which Spark keeps objects.
const SYNC_INTERVAL: u64 = 100 << 10;
/// Hadoop lets a file's last split be this much larger than the others.
const SLACK: f64 = 1.1;
/// CSV and JSON input is cut into about this many splits, of at least `SMALLEST` bytes, whatever the threads.
const PIECES: u64 = 8;
const SMALLEST: u64 = 2 << 20;

/// The input of one partition.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Split(Kind);

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Kind {
    Lines(Arc<Input>, Range<u64>),
    WholeFiles(Vec<Arc<Input>>),
    Csv(csv::Piece),
    JsonLines { input: Arc<Input>, range: Range<u64>, skip_malformed: bool },
    JsonDocuments(Arc<Input>),
    Objects(Arc<Input>, Range<u64>),
}

/// What a job's report says about a split that was read.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReadStats {
    /// Rows dropped under `malformed: "skip"`.
    pub skipped_rows: u64,
}

/// Finds the files that `path` names and cuts them into splits, one for each partition.
pub fn plan(path: &str, options: &ReadOptions, min_partitions: usize) -> Result<Vec<Split>, IoError> {
    let inspect = |path| Input::inspect(path, options).map(Arc::new);
    let inputs = paths::files(path, options.format)?.into_iter().map(inspect).collect::<Result<Vec<_>, _>>()?;
    let total: u64 = inputs.iter().map(|input| input.len).sum();
    let wanted = min_partitions.max(1) as u64;
    let least = if options.format == Format::Objects { SYNC_INTERVAL } else { 1 };
    let hadoop = |input: &Input| hadoop_ranges(input, (total / wanted).clamp(least, BLOCK));
    let even = |input: &Input| even_ranges(input, total.div_ceil(PIECES).clamp(SMALLEST, BLOCK), total / wanted);
    let cut = |ranges: &dyn Fn(&Input) -> Vec<Range<u64>>, kind: &dyn Fn(Arc<Input>, Range<u64>) -> Kind| {
        inputs.iter().flat_map(|input| ranges(input).into_iter().map(|range| kind(input.clone(), range))).collect()
    };
    let kinds: Vec<Kind> = match options.format {
        Format::Text => cut(&hadoop, &Kind::Lines),
        Format::WholeText => groups(&inputs, total.div_ceil(wanted)).map(Kind::WholeFiles).collect(),
        Format::Csv => csv::plan(&inputs, options, even)?.into_iter().map(Kind::Csv).collect(),
        Format::Json if options.multi_line => {
            inputs.iter().filter(|input| input.len > 0).cloned().map(Kind::JsonDocuments).collect()
        }
        Format::Json => {
            cut(&even, &|input, range| Kind::JsonLines { input, range, skip_malformed: options.skip_malformed })
        }
        Format::Objects => {
            inputs.iter().try_for_each(|input| objects::open(input).map(drop))?;
            cut(&hadoop, &Kind::Objects)
        }
    };
    Ok(kinds.into_iter().map(Split).collect())
}

/// One split for each part of the object files saved in `folder`, so that a checkpoint keeps its partitions.
pub fn plan_saved_objects(folder: &str, partitions: usize) -> Result<Vec<Split>, IoError> {
    let folder = paths::absolute(&paths::local(folder)?)?;
    let options = ReadOptions::parse("checkpoint", Format::Objects, Value::UNIT)?;
    let whole = |input| Split(Kind::Objects(Arc::new(input), 0..END));
    (0..partitions).map(|partition| Input::inspect(folder.join(part_name(partition)), &options).map(whole)).collect()
}

/// Splits of `size` bytes, as Hadoop's `FileInputFormat` cuts them.
fn hadoop_ranges(input: &Input, size: u64) -> Vec<Range<u64>> {
    let has_more = |start: &u64| (input.len - start) as f64 / size as f64 > SLACK;
    ranges(input, std::iter::successors(Some(0), |start| has_more(start).then_some(start + size)))
}

/// Equal splits of at most `size` bytes, or of about `wanted` bytes if that is less.
fn even_ranges(input: &Input, size: u64, wanted: u64) -> Vec<Range<u64>> {
    let count = input.len.div_ceil(size).max(input.len / wanted.max(1));
    ranges(input, (0..count).map(|piece| (u128::from(input.len) * u128::from(piece) / u128::from(count)) as u64))
}

/// The last range has no end, so that the ranges still cover a file that has grown.
fn ranges(input: &Input, starts: impl Iterator<Item = u64>) -> Vec<Range<u64>> {
    let starts: Vec<u64> = match input.len {
        0 => Vec::new(),
        _ if input.is_splittable() => starts.collect(),
        _ => vec![0],
    };
    starts.iter().zip(starts.iter().skip(1).chain([&END])).map(|(start, end)| *start..*end).collect()
}

/// Groups that each close on reaching `size` bytes, as Hadoop's `CombineFileInputFormat` makes them.
fn groups(inputs: &[Arc<Input>], size: u64) -> impl Iterator<Item = Vec<Arc<Input>>> {
    let mut bytes = 0;
    let closes = move |input: &Arc<Input>| {
        bytes = (if bytes >= size { 0 } else { bytes }) + input.len;
        size > 0 && bytes >= size
    };
    inputs.split_inclusive(closes).map(<[_]>::to_vec)
}

/// Gives `out` the split's records in batches, which last only for the call. Good records come before an error.
pub fn read<E: From<IoError>>(split: &Split, out: &mut dyn FnMut(&[Value]) -> Result<(), E>) -> Result<ReadStats, E> {
    let mut refusal = Ok(());
    let read = read_kind(&split.0, &mut |batch| {
        refusal = out(batch);
        if refusal.is_ok() { Ok(()) } else { Err(Stop::Refused) }
    });
    match read {
        Ok(skipped_rows) => Ok(ReadStats { skipped_rows }),
        Err(Stop::Refused) => refusal.map(|()| ReadStats::default()),
        Err(Stop::Failed(error) | Stop::At(_, error)) => Err(error.into()),
    }
}

/// Gives the number of rows skipped.
fn read_kind(kind: &Kind, out: Sink) -> Result<u64, Stop> {
    match kind {
        Kind::Lines(input, range) => text::read_lines(input, range, out)?,
        Kind::WholeFiles(inputs) => inputs.iter().try_for_each(|input| text::read_whole(input, out))?,
        Kind::Csv(piece) => return piece.read(out),
        Kind::JsonLines { input, range, skip_malformed } => {
            return json::read_lines(input, range, *skip_malformed, out);
        }
        Kind::JsonDocuments(input) => json::read_documents(input, out)?,
        Kind::Objects(input, range) => objects::read(input, range, out)?,
    }
    Ok(0)
}
