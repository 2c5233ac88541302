//! A log's bytes as text with Unix line ends, within the limits on its size.

use std::io::{self, BufRead, Read};

use encoding_rs_io::DecodeReaderBytes;
use flate2::bufread::MultiGzDecoder;
use memchr::{memchr, memchr_iter, memrchr};

pub const MAX_LINE_BYTES: usize = 1 << 20;
pub const BUFFER_BYTES: usize = 1 << 16;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

pub struct Text<'a> {
    source: Box<dyn Read + 'a>,
    max_bytes: u64,
    bytes: u64,
    line: u64,
    line_bytes: usize,
    after_return: bool,
}

impl<'a> Text<'a> {
    /// `max_bytes` counts after decompression.
    pub fn new(mut file: impl BufRead + 'a, max_bytes: u64) -> io::Result<Self> {
        let plain: Box<dyn Read> = if file.fill_buf()?.starts_with(&GZIP_MAGIC) {
            Box::new(Gzip(MultiGzDecoder::new(file)))
        } else {
            Box::new(file)
        };
        Ok(Self {
            source: Box::new(DecodeReaderBytes::new(plain)),
            max_bytes,
            bytes: 0,
            line: 1,
            line_bytes: 0,
            after_return: false,
        })
    }

    /// Turns CRLF and CR into LF, which alone the readers count as a line. Gives the new length.
    fn unify_line_ends(&mut self, text: &mut [u8]) -> usize {
        if !self.after_return && memchr(b'\r', text).is_none() {
            return text.len();
        }
        let mut kept = 0;
        for at in 0..text.len() {
            let byte = text[at];
            if !(self.after_return && byte == b'\n') {
                text[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += 1;
            }
            self.after_return = byte == b'\r';
        }
        kept
    }

    /// `text` is shorter than the longest line, so only the line that it continues can be too long.
    fn count(&mut self, text: &[u8]) -> io::Result<()> {
        self.line_bytes += memchr(b'\n', text).unwrap_or(text.len());
        if self.line_bytes > MAX_LINE_BYTES {
            return Err(io::Error::other(format!(
                "line {} is over {} MiB long, which is the limit; a log has a line for each task",
                self.line,
                MAX_LINE_BYTES >> 20
            )));
        }
        if let Some(last) = memrchr(b'\n', text) {
            self.line += memchr_iter(b'\n', text).count() as u64;
            self.line_bytes = text.len() - last - 1;
        }
        self.bytes += text.len() as u64;
        if self.bytes > self.max_bytes {
            return Err(io::Error::other(format!(
                "over {} GiB of text, which is the limit; keep the busiest hours",
                self.max_bytes >> 30
            )));
        }
        Ok(())
    }
}

impl Read for Text<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let room = buffer.len().min(BUFFER_BYTES);
        loop {
            let read = self.source.read(&mut buffer[..room])?;
            let kept = self.unify_line_ends(&mut buffer[..read]);
            if kept > 0 || read == 0 {
                self.count(&buffer[..kept])?;
                return Ok(kept);
            }
        }
    }
}

/// The decoder's own errors do not say that they are about gzip.
struct Gzip<R>(MultiGzDecoder<R>);

impl<R: BufRead> Read for Gzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| {
            let message = format!("the gzip data is damaged or cut short: {error}");
            io::Error::new(error.kind(), message)
        })
    }
}
