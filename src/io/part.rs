//! Writing one partition's file.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;

use tempfile::NamedTempFile;

use super::compression::Compression;
use super::{Format, IoError, Target, csv, objects};
use crate::value::{Packed, Value};

/// Bytes go to the file, and records into a frame, in pieces of about this size.
const PIECE: usize = 128 << 10;

/// What a job's report says about a part that was written.
#[derive(Clone, Copy, Debug, Default)]
pub struct WriteStats {
    /// CSV cells that got a leading `'`, so that a spreadsheet does not run them.
    pub escaped_cells: u64,
}

/// One attempt at one part. Unless it is finished, it leaves nothing.
pub struct PartWriter {
    target: Target,
    partition: usize,
    file: NamedTempFile,
    buffer: Vec<u8>,
    encoder: Encoder,
    /// Only a CSV is one file, whose name can ask for this.
    compression: Option<Compression>,
}

enum Encoder {
    Text,
    Json,
    Csv(csv::Writer),
    Objects(Packed),
}

impl PartWriter {
    pub fn create(target: &Target, partition: usize) -> Result<Self, IoError> {
        // The umask then applies, as it does to any new file.
        let file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(&target.staging);
        let file = file.map_err(|error| target.failed(&error))?;
        let mut buffer = Vec::new();
        let encoder = match target.options.format {
            Format::Text | Format::WholeText => Encoder::Text,
            Format::Json => Encoder::Json,
            Format::Csv => {
                let mut writer = csv::Writer::new(&target.options);
                if partition == 0 {
                    writer.header(&mut buffer);
                }
                Encoder::Csv(writer)
            }
            Format::Objects => {
                objects::write_head(&mut buffer);
                Encoder::Objects(Packed::new())
            }
        };
        let compression = Compression::of_name(&target.destination).filter(|_| target.options.format == Format::Csv);
        Ok(Self { target: target.clone(), partition, file, buffer, encoder, compression })
    }

    pub fn write(&mut self, records: &[Value]) -> Result<(), IoError> {
        for &record in records {
            self.encoder.encode(record, &mut self.buffer)?;
            if self.buffer.len() >= PIECE {
                self.flush()?;
            }
        }
        Ok(())
    }

    /// Gives the part its name, in place of any earlier attempt's.
    pub fn finish(mut self) -> Result<WriteStats, IoError> {
        let mut stats = WriteStats::default();
        match &self.encoder {
            Encoder::Text | Encoder::Json => {}
            Encoder::Csv(writer) => stats.escaped_cells = writer.escaped_cells,
            Encoder::Objects(records) => {
                if !records.is_empty() {
                    objects::write_frame(records, &mut self.buffer)?;
                }
                self.buffer.extend(objects::LAST_FRAME);
            }
        }
        self.flush()?;
        self.file.persist(self.target.part(self.partition)).map_err(|failure| self.target.failed(&failure.error))?;
        Ok(stats)
    }

    fn flush(&mut self) -> Result<(), IoError> {
        let file = self.file.as_file_mut();
        let written = match self.compression {
            None => file.write_all(&self.buffer),
            Some(compression) => {
                compression.member(&self.buffer).and_then(|mut member| io::copy(&mut member, file)).map(drop)
            }
        };
        written.map_err(|error| self.target.failed(&error))?;
        self.buffer.clear();
        Ok(())
    }
}

impl Encoder {
    #[inline]
    fn encode(&mut self, record: Value, out: &mut Vec<u8>) -> Result<(), IoError> {
        let refused = |cause: &dyn std::fmt::Display| IoError::new(format!("cannot save {}: {cause}", record.brief()));
        match self {
            Self::Text => push_text(record, out),
            Self::Json => record.write_json(out).map_err(|error| {
                refused(&error).help("map such values to () or text first, or use saveAsObjectFile")
            })?,
            Self::Csv(writer) => writer.row(record, out)?,
            Self::Objects(records) => {
                records.push(record).map_err(|error| refused(&error))?;
                if records.bytes() >= PIECE {
                    objects::write_frame(records, out)?;
                    records.clear();
                }
                return Ok(());
            }
        }
        out.push(b'\n');
        Ok(())
    }
}

/// Appends what `print` shows.
#[inline]
pub(super) fn push_text(value: Value, out: &mut Vec<u8>) {
    match (value.as_str(), value.as_int()) {
        (Some(text), _) => out.extend_from_slice(text.as_bytes()),
        (_, Some(n)) => out.extend_from_slice(itoa::Buffer::new().format(n).as_bytes()),
        // Writing to memory cannot fail.
        _ => drop(write!(out, "{value}")),
    }
}
