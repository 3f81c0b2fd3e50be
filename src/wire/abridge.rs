//! A long line without its long plain runs, such as an image in base64, which the JSON reader is slow to skip.
//!
//! Each run gives way to one `~`. Inside a string both are ordinary text, and anywhere else `~` is an error. So if the
//! short text is JSON, the whole line is JSON of the same structure.

use std::ops::Range;

/// Small in tests and under the fuzzer, so that short lines take this way too.
const BLOCK: usize = if cfg!(any(test, fuzzing)) { 16 } else { 4096 };

pub struct Abridged {
    pub text: String,
    /// Where each `~` is, and how many bytes more its run has.
    marks: Vec<(usize, usize)>,
}

impl Abridged {
    /// `None` unless that leaves out most of the line.
    pub fn of(line: &str) -> Option<Self> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for (number, block) in line.as_bytes().as_chunks::<BLOCK>().0.iter().enumerate() {
            if is_plain(block) {
                let (start, end) = (number * BLOCK, (number + 1) * BLOCK);
                match runs.last_mut() {
                    Some(run) if run.end == start => run.end = end,
                    _ => runs.push(start..end),
                }
            }
        }
        if runs.iter().map(Range::len).sum::<usize>() <= line.len() / 2 {
            return None;
        }
        let (mut text, mut marks, mut done) = (String::new(), Vec::new(), 0);
        for run in runs {
            let (start, end) = (line.ceil_char_boundary(run.start), line.floor_char_boundary(run.end));
            text.extend([&line[done..start], "~"]);
            marks.push((text.len() - 1, end - start - 1));
            done = end;
        }
        Some(Self { text: text + &line[done..], marks })
    }

    pub fn leaves_out_only_from(&self, span: &Range<usize>) -> bool {
        self.marks.iter().all(|(at, _)| span.contains(at))
    }

    /// Where a part of the short text is in the line.
    pub fn in_line(&self, span: Range<usize>) -> Range<usize> {
        let place = |at: usize| {
            at + self.marks.iter().filter(|(mark, _)| *mark < at).map(|(_, more)| more).sum::<usize>()
        };
        place(span.start)..place(span.end)
    }
}

/// No quote, backslash or control character.
fn is_plain(block: &[u8; BLOCK]) -> bool {
    const EACH_BYTE: u128 = u128::MAX / 255;
    // Subtracting a space sets the top bit of a byte that did not have it only if some byte is below a space.
    let borrows = |bytes: &[u8; 16]| {
        let word = u128::from_ne_bytes(*bytes);
        word.wrapping_sub(EACH_BYTE * u128::from(b' ')) & !word
    };
    memchr::memchr2(b'"', b'\\', block).is_none()
        && block.as_chunks().0.iter().fold(0, |all, bytes| all | borrows(bytes)) & (EACH_BYTE << 7) == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_is_judged_rightly_at_every_place() {
        for (byte, filler) in (0..=255).flat_map(|byte| [b' ', 0x80, 0xff].map(|filler| (byte, filler))) {
            for at in 0..BLOCK {
                let mut block = [filler; BLOCK];
                block[at] = byte;
                assert_eq!(is_plain(&block), byte >= b' ' && !b"\"\\".contains(&byte), "{byte} at {at}");
            }
        }
    }
}
