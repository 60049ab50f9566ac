//! Object files: any plain records, read back exactly.
//!
//! A file is [`MAGIC`], a format version, and frames. A frame is its length, the CRC-32 of its contents, and
//! a [`Packed`] in bincode. A frame of length zero ends the file, so that a cut at any byte shows.
//! The numbers are 32 bits, little-endian.

use std::io::{self, Read};
use std::ops::Range;

use super::input::{END, Input};
use super::{BATCH, IoError, MAX_WHOLE_BYTES, Sink, Stop, flush};
use crate::value::{Arena, Packed, wire};

pub(super) const MAGIC: &[u8; 8] = b"\x89FERRO\r\n";
/// Version 1 is the same without dates and timestamps.
const VERSION: u32 = 2;
const FILE_HEAD: u64 = 12;
const FRAME_HEAD: u64 = 8;
pub(super) const LAST_FRAME: [u8; FRAME_HEAD as usize] = [0; _];

pub(super) fn write_head(out: &mut Vec<u8>) {
    out.extend(MAGIC);
    out.extend(VERSION.to_le_bytes());
}

pub(super) fn write_frame(records: &Packed, out: &mut Vec<u8>) -> Result<(), IoError> {
    let contents = wire::to_bytes(records).map_err(|error| IoError::new(format!("cannot save a record: {error}")))?;
    if contents.len() > MAX_WHOLE_BYTES {
        return Err(IoError::new(format!("a record is larger than the limit of {} MiB", MAX_WHOLE_BYTES >> 20))
            .help("break it into smaller records with flatMap"));
    }
    out.extend((contents.len() as u32).to_le_bytes());
    out.extend(crc32fast::hash(&contents).to_le_bytes());
    out.extend(contents);
    Ok(())
}

/// Checks that this is an object file that we can read, and gives the stream of its frames.
pub(super) fn open(input: &Input) -> Result<Box<dyn Read>, IoError> {
    let mut stream = input.bytes(0..END)?;
    let mut magic = Vec::new();
    stream.by_ref().take(MAGIC.len() as u64).read_to_end(&mut magic).map_err(|error| input.failed(&error))?;
    if !MAGIC.starts_with(&magic) {
        let help = match magic.starts_with(b"SEQ") {
            true => "Spark's object files hold Java objects; have Spark save the data as JSON or text",
            false => "objectFile reads what saveAsObjectFile wrote; for other files use textFile, csvFile or jsonFile",
        };
        return Err(IoError::new("this is not a ferro-shell object file").help(help).in_file(&input.path));
    }
    match word(input, &mut stream)? {
        1..=VERSION => Ok(stream),
        other => {
            Err(IoError::new(format!("the object file has format version {other}; this release reads 1 to {VERSION}"))
                .help("open it with the release that wrote it, or a later one; failing that, it is damaged")
                .in_file(&input.path))
        }
    }
}

/// Reads the frames that start within `range`.
pub(super) fn read(input: &Input, range: &Range<u64>, out: Sink) -> Result<(), Stop> {
    let (mut stream, mut at) = (open(input)?, FILE_HEAD);
    while at < range.start {
        match word(input, &mut stream)? {
            0 => return Ok(()),
            len => at += FRAME_HEAD + u64::from(len),
        }
        stream = input.bytes(at..END)?;
    }
    let (mut contents, mut arena) = (Vec::new(), Arena::new());
    while at < range.end {
        let (len, checksum) = (word(input, &mut stream)?, word(input, &mut stream)?);
        if len as usize > MAX_WHOLE_BYTES {
            return Err(damaged(input, &format!("the frame at byte {at} has an impossible length")).into());
        }
        contents.clear();
        // After the last frame, one more byte shows whether the file ends there.
        stream.by_ref().take(len.max(1).into()).read_to_end(&mut contents).map_err(|error| input.failed(&error))?;
        if contents.len() < len as usize {
            return Err(damaged(input, "it is cut off").into());
        }
        if contents.len() > len as usize || crc32fast::hash(&contents) != checksum {
            return Err(damaged(input, &format!("the frame at byte {at} does not match its checksum")).into());
        }
        if len == 0 {
            break;
        }
        let records: Packed = wire::from_bytes(&contents).map_err(|error| damaged(input, &error.to_string()))?;
        let mut reader = records.reader();
        for _ in 0..records.len().div_ceil(BATCH) {
            arena.reset();
            let mut batch = Vec::with_capacity(BATCH);
            batch.extend(std::iter::from_fn(|| reader.next(&arena)).take(BATCH));
            flush(&mut batch, out)?;
        }
        at += FRAME_HEAD + u64::from(len);
    }
    Ok(())
}

fn word(input: &Input, stream: &mut dyn Read) -> Result<u32, IoError> {
    let mut bytes = [0; 4];
    match stream.read_exact(&mut bytes) {
        Ok(()) => Ok(u32::from_le_bytes(bytes)),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(damaged(input, "it is cut off")),
        Err(error) => Err(input.failed(&error)),
    }
}

fn damaged(input: &Input, how: &str) -> IoError {
    IoError::new(format!("the object file is damaged: {how}"))
        .help("copy it again from its source, or save the RDD again")
        .in_file(&input.path)
}
