//! Any encoding to UTF-8, keeping the place of the bytes that it cannot read.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding};

const BUFFER: usize = 32 << 10;
/// Stands for input that is not valid. No UTF-8 holds it, so the check that follows finds it and its line.
const INVALID: &[u8] = &[0xff];

pub(super) struct Transcoder {
    bytes: BufReader<Box<dyn Read>>,
    /// `None` after the end.
    decoder: Option<Decoder>,
    substitute: &'static [u8],
    text: Vec<u8>,
    unread: std::ops::Range<usize>,
}

impl Transcoder {
    pub fn new(bytes: Box<dyn Read>, encoding: &'static Encoding, replace_invalid: bool) -> Self {
        Self {
            bytes: BufReader::with_capacity(BUFFER, bytes),
            decoder: Some(encoding.new_decoder_without_bom_handling()),
            substitute: if replace_invalid { "\u{fffd}".as_bytes() } else { INVALID },
            text: vec![0; BUFFER + 3],
            unread: 0..0,
        }
    }
}

impl Read for Transcoder {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            let Some(decoder) = &mut self.decoder else { return Ok(0) };
            let bytes = self.bytes.fill_buf()?;
            let is_last = bytes.is_empty();
            let (result, read, mut written) =
                decoder.decode_to_utf8_without_replacement(bytes, &mut self.text[..BUFFER], is_last);
            self.bytes.consume(read);
            match result {
                DecoderResult::Malformed(..) => {
                    self.text[written..][..self.substitute.len()].copy_from_slice(self.substitute);
                    written += self.substitute.len();
                }
                DecoderResult::InputEmpty if is_last => self.decoder = None,
                DecoderResult::InputEmpty | DecoderResult::OutputFull => {}
            }
            self.unread = 0..written;
        }
        let len = (&self.text[self.unread.clone()]).read(out)?;
        self.unread.start += len;
        Ok(len)
    }
}
