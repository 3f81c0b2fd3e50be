//! Cuts a byte stream into tidy lines.

use std::mem;

pub const MAX_LINE: usize = 64 << 20;
const READ_SIZE: usize = 64 << 10;
/// The room that a line gets once it outgrows one read.
const LONG_LINE: usize = 16 << 20;

#[derive(Debug, PartialEq, Eq)]
pub struct LineTooLong;

#[derive(Default)]
pub struct LineBuffer {
    bytes: Vec<u8>,
    /// Where the next line starts.
    start: usize,
    /// No line ends between `start` and here, so a long line is searched once.
    searched: usize,
}

impl LineBuffer {
    /// The buffer to append input to, with room for one read.
    pub fn space(&mut self) -> &mut Vec<u8> {
        self.bytes.drain(..self.start);
        self.searched -= mem::take(&mut self.start);
        // A long line grows in few steps. Each would copy it, and room that is never written costs no memory.
        let length = self.bytes.len();
        if self.bytes.capacity() - length < READ_SIZE {
            let room = if length > READ_SIZE {
                length.max(LONG_LINE).min(MAX_LINE.saturating_sub(length))
            } else {
                0
            };
            self.bytes.reserve_exact(room + 2 * READ_SIZE);
        }
        &mut self.bytes
    }

    /// What has come since the last whole line.
    pub fn unfinished(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    /// Ends a last line that has no line feed.
    pub fn finish(&mut self) {
        if self.start < self.bytes.len() {
            self.bytes.push(b'\n');
        }
    }

    /// The next line that is not blank, without its line end.
    pub fn next_line(&mut self) -> Result<Option<String>, LineTooLong> {
        loop {
            let found = memchr::memchr(b'\n', &self.bytes[self.searched..]);
            let end = found.map_or(self.bytes.len(), |offset| self.searched + offset);
            self.searched = end;
            if end - self.start > MAX_LINE {
                *self = Self::default();
                return Err(LineTooLong);
            }
            if found.is_none() {
                return Ok(None);
            }
            let line = tidy(self.take_until(end));
            if !line.trim_ascii().is_empty() {
                return Ok(Some(line));
            }
        }
    }

    fn take_until(&mut self, end: usize) -> Vec<u8> {
        // A long line takes the buffer with it: nothing is copied, and the memory goes when it does.
        if end - self.start > READ_SIZE {
            let rest = self.bytes.split_off(end + 1);
            let mut line = mem::replace(&mut self.bytes, rest);
            line.drain(..mem::take(&mut self.start));
            self.searched = 0;
            // Many such lines can wait in a queue.
            line.shrink_to(line.len() * 4);
            return line;
        }
        let line = self.bytes[self.start..=end].to_vec();
        (self.start, self.searched) = (end + 1, end + 1);
        line
    }
}

/// Drops a BOM and the line end, and replaces invalid UTF-8, which clients decode in different ways.
fn tidy(bytes: Vec<u8>) -> String {
    let mut line = String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    line.truncate(line.trim_end_matches(['\n', '\r']).len());
    if line.starts_with('\u{feff}') {
        line.remove(0);
    }
    line
}
