//! One file as a stream: decompressed, in UTF-8, and cut to whole lines.

use std::fs::{self, File};
use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;

use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};

use super::compression::Compression;
use super::transcode::Transcoder;
use super::{Format, IoError, MAX_RECORD_BYTES, ReadOptions};

/// As the end of a range: wherever the file ends by now.
pub(super) const END: u64 = u64::MAX;

/// A file and what its first bytes say about reading it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Input {
    pub path: PathBuf,
    pub len: u64,
    /// The length of its byte-order mark, if it has one.
    pub mark_len: u64,
    compression: Option<Compression>,
    encoding: String,
    replace_invalid: bool,
}

impl Input {
    pub fn inspect(path: PathBuf, options: &ReadOptions) -> Result<Self, IoError> {
        let metadata = fs::metadata(&path).map_err(|error| IoError::system("read", &path, &error))?;
        if !metadata.is_file() {
            return Err(IoError::new("this is a pipe or a device, which tasks cannot read again")
                .help("save its contents to a file first")
                .in_file(&path));
        }
        let mut input = Self {
            path,
            len: metadata.len(),
            mark_len: 0,
            compression: None,
            encoding: UTF_8.name().into(),
            replace_invalid: options.replace_invalid,
        };
        let mut head = input.head()?;
        input.compression = match head.as_slice() {
            [] => None,
            [0x1f, 0x8b, ..] => Some(Compression::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Compression::Zstd),
            _ => Compression::of_name(&input.path),
        };
        if input.compression.is_some() {
            // Damage is the task's to report, after the lines that come before it.
            head = input.head().unwrap_or_default();
        }
        if options.format != Format::Objects {
            let encoding = text_encoding(&head, options).map_err(|error| error.in_file(&input.path))?;
            input.encoding = encoding.name().into();
            input.mark_len = Encoding::for_bom(&head).map_or(0, |(_, len)| len as u64);
        }
        Ok(input)
    }

    fn head(&self) -> Result<Vec<u8>, IoError> {
        let mut head = Vec::with_capacity(8);
        self.bytes(0..END)?.take(8).read_to_end(&mut head).map_err(|error| self.failed(&error))?;
        Ok(head)
    }

    pub fn encoding(&self) -> &'static Encoding {
        Encoding::for_label(self.encoding.as_bytes()).unwrap_or(UTF_8)
    }

    /// Whether reading can start after any line break.
    pub fn is_splittable(&self) -> bool {
        self.compression.is_none() && self.encoding().is_ascii_compatible()
    }

    /// A range of the file, decompressed. A compressed file is only ever read from its start.
    pub fn bytes(&self, range: Range<u64>) -> Result<Box<dyn Read>, IoError> {
        let open = || -> io::Result<Box<dyn Read>> {
            let mut file = File::open(&self.path)?;
            if !range.is_empty() {
                file.seek(SeekFrom::Start(range.start))?;
            }
            let file = file.take(range.end.saturating_sub(range.start));
            match self.compression {
                None => Ok(Box::new(file)),
                Some(compression) => compression.decoder(file),
            }
        };
        open().map_err(|error| IoError::system("read", &self.path, &error))
    }

    /// A range of the file in UTF-8, still to be checked. A byte-order mark stays, as U+FEFF.
    pub fn utf8(&self, range: Range<u64>) -> Result<Box<dyn Read>, IoError> {
        let bytes = self.bytes(range)?;
        let is_ready = self.encoding() == UTF_8 && !self.replace_invalid;
        Ok(if is_ready { bytes } else { Box::new(Transcoder::new(bytes, self.encoding(), self.replace_invalid)) })
    }

    /// The lines that Hadoop gives a split: those that start after its first byte, up to the byte after its last.
    pub fn whole_lines(&self, range: &Range<u64>) -> Result<Range<u64>, IoError> {
        let align = |offset| if offset == 0 { Ok(0) } else { self.line_after(offset) };
        Ok(align(range.start)?..align(range.end)?)
    }

    /// Where the first line after the byte at `offset` starts.
    pub fn line_after(&self, offset: u64) -> Result<u64, IoError> {
        if offset == END {
            return Ok(END);
        }
        let mut bytes = io::BufReader::with_capacity(4096, self.bytes(offset..END)?);
        let (mut at, mut after_cr) = (offset, false);
        while at - offset <= MAX_RECORD_BYTES as u64 + 1 {
            let piece = bytes.fill_buf().map_err(|error| self.failed(&error))?;
            let found = memchr::memchr2(b'\n', b'\r', piece);
            let len = found.map_or(piece.len(), |found| found + 1);
            match piece[..len].last() {
                None => return Ok(END),
                Some(_) if after_cr => return Ok(at + u64::from(piece[0] == b'\n')),
                Some(b'\n') => return Ok(at + len as u64),
                Some(last) => after_cr = *last == b'\r',
            }
            bytes.consume(len);
            at += len as u64;
        }
        Err(too_long(MAX_RECORD_BYTES).in_file(&self.path))
    }

    /// The number of the line that is `offset` bytes into the text from `start`. Counted only for errors.
    pub fn line_number(&self, start: u64, offset: u64) -> Option<u64> {
        let before = if start == 0 { 0 } else { line_breaks(self.bytes(0..start).ok()?).ok()? };
        Some(1 + before + line_breaks(self.utf8(start..END).ok()?.take(offset)).ok()?)
    }

    /// Explains an error from one of this file's streams.
    pub fn failed(&self, error: &io::Error) -> IoError {
        match self.compression {
            Some(compression) if error.raw_os_error().is_none() => {
                let name = format!("{compression:?}").to_lowercase();
                let state = if error.kind() == io::ErrorKind::UnexpectedEof { "cut off" } else { "damaged" };
                IoError::new(format!("the {name} data is {state} ({error})"))
                    .help(format!("copy or download the file again; if it is not {name} at all, rename it"))
                    .in_file(&self.path)
            }
            _ => IoError::system("read", &self.path, error),
        }
    }
}

/// A byte-order mark decides, then the option. Files that would pass for UTF-8 without being text are refused.
fn text_encoding(head: &[u8], options: &ReadOptions) -> Result<&'static Encoding, IoError> {
    let refuse = |problem: &str, help: &str| Err(IoError::new(problem).help(help));
    let unmarked = |name: &str| {
        refuse("this looks like UTF-16 without a byte-order mark", &format!(r#"pass #{{encoding: "{name}"}}"#))
    };
    match (head, Encoding::for_bom(head).map(|(marked, _)| marked).or(options.encoding())) {
        ([0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..], _) => {
            refuse("the encoding UTF-32 is not supported", "save the file as UTF-8 or UTF-16")
        }
        ([b'P', b'K', 3, 4, ..], _) => {
            refuse("this is a zip archive or a workbook, not text", "unpack it, or export the sheet as CSV")
        }
        _ if head == super::objects::MAGIC => refuse("this is an object file, not text", "read it with sc.objectFile"),
        (_, Some(encoding)) => Ok(encoding),
        ([1..=255, 0, 1..=255, 0, 1..=255, 0, 1..=255, 0], _) => unmarked("utf-16le"),
        ([0, 1..=255, 0, 1..=255, 0, 1..=255, 0, 1..=255], _) => unmarked("utf-16be"),
        _ => Ok(UTF_8),
    }
}

pub(super) fn too_long(limit: usize) -> IoError {
    IoError::new(format!("a line or record is longer than the limit of {} MiB", limit >> 20))
        .help("check that the file is text with line breaks, and that its quotes and brackets close")
}

fn line_breaks(mut bytes: impl Read) -> io::Result<u64> {
    let (mut buffer, mut last, mut count) = (vec![0; 1 << 16], 0, 0);
    loop {
        let len = bytes.read(&mut buffer)?;
        let Some(&end) = buffer[..len].last() else { return Ok(count) };
        let ends_crlf = |at: usize| buffer[at] == b'\n' && (if at == 0 { last } else { buffer[at - 1] }) == b'\r';
        count += memchr::memchr2_iter(b'\n', b'\r', &buffer[..len]).filter(|at| !ends_crlf(*at)).count() as u64;
        last = end;
    }
}
