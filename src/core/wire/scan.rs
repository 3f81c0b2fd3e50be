//! One pass over a JSON object or array, which checks all of it and builds nothing.
//!
//! It accepts exactly the JSON that `serde_json` skips, at any depth and with lone surrogates in values. A test and
//! the fuzzer hold it to that. It is our own because serde_json stops at each escape, sonic-rs leaves `\u` unchecked,
//! and neither shows a result's members on the way.

use std::borrow::Cow;
use std::ops::Range;

use wide::u8x16;

/// The text is not one well-formed value of the kind that was asked for.
#[derive(Debug)]
pub struct Broken;

/// Hands over each member's name and JSON in order. If the text breaks off in a value, that comes as empty.
pub fn members<'a>(object: &'a str, take: impl FnMut(Cow<'a, str>, &'a str)) -> Result<(), Broken> {
    two_levels(object, take, |_, _, _| {})
}

/// As [`members`]. Where a member is an object, `take_inner` first gets that member's name with each of its own.
pub fn two_levels<'a>(
    object: &'a str,
    mut take: impl FnMut(Cow<'a, str>, &'a str),
    mut take_inner: impl FnMut(&str, &str, &'a str),
) -> Result<(), Broken> {
    let text = Text(object.as_bytes());
    let end = text.object(text.after_blank(0), |name, start| {
        let name = unquoted(&object[name])?;
        let end = match text.at(start) {
            b'{' => named_members(object, start, |inner, json| take_inner(&name, inner, json)),
            _ => text.value(start),
        };
        take(name, &object[start..end.unwrap_or(start)]);
        end
    });
    text.require_end(end)
}

/// Reads the object at `start`, and returns its end. It passes over a member whose name has a lone surrogate.
pub fn named_members<'a>(json: &'a str, start: usize, mut take: impl FnMut(&str, &'a str)) -> Option<usize> {
    let text = Text(json.as_bytes());
    text.object(start, |name, start| {
        let end = text.value(start)?;
        if let Some(name) = unquoted(&json[name]) {
            take(&name, &json[start..end]);
        }
        Some(end)
    })
}

/// Hands over each item's JSON in order.
pub fn items<'a>(array: &'a str, mut take: impl FnMut(&'a str)) -> Result<(), Broken> {
    let text = Text(array.as_bytes());
    let item = |start| text.value(start).inspect(|&end| take(&array[start..end]));
    text.require_end(text.list(text.after_blank(0), *b"[]", item))
}

/// Where `part`, a slice of `whole`, lies in it.
pub fn span(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr() as usize - whole.as_ptr() as usize;
    start..start + part.len()
}

/// The text of a string that a scan has found. `None` for any other value, and for one with a lone surrogate.
pub fn text_of(json: &str) -> Option<Cow<'_, str>> {
    json.starts_with('"').then(|| unquoted(json))?
}

fn unquoted(string: &str) -> Option<Cow<'_, str>> {
    match string.bytes().any(|byte| byte == b'\\') {
        true => serde_json::from_str::<String>(string).ok().map(Into::into),
        false => Some(string[1..string.len() - 1].into()),
    }
}

/// A method that is named for a part of JSON takes the place where that starts, and returns the place after it.
#[derive(Clone, Copy)]
struct Text<'a>(&'a [u8]);

/// How many bytes of a string are looked at together.
const BLOCK: usize = 64;

impl Text<'_> {
    /// Past the end it is zero, which can stand nowhere in JSON.
    #[inline(always)]
    fn at(self, place: usize) -> u8 {
        self.0.get(place).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn after_blank(self, mut place: usize) -> usize {
        while matches!(self.at(place), b' ' | b'\t' | b'\n' | b'\r') {
            place += 1;
        }
        place
    }

    fn require_end(self, end: Option<usize>) -> Result<(), Broken> {
        if end.is_some_and(|end| self.after_blank(end) == self.0.len()) { Ok(()) } else { Err(Broken) }
    }

    fn list(
        self,
        start: usize,
        [open, close]: [u8; 2],
        mut part: impl FnMut(usize) -> Option<usize>,
    ) -> Option<usize> {
        let mut place = (self.at(start) == open).then(|| self.after_blank(start + 1))?;
        if self.at(place) == close {
            return Some(place + 1);
        }
        loop {
            place = self.after_blank(part(place)?);
            match self.at(place) {
                b',' => place = self.after_blank(place + 1),
                byte => return (byte == close).then_some(place + 1),
            }
        }
    }

    /// `value` gets the place of a name with its quotes, and the start of its value.
    fn object(
        self,
        start: usize,
        mut value: impl FnMut(Range<usize>, usize) -> Option<usize>,
    ) -> Option<usize> {
        self.list(start, *b"{}", |name| {
            let end = self.string(name)?;
            value(name..end, self.colon(end)?)
        })
    }

    #[inline(always)]
    fn colon(self, start: usize) -> Option<usize> {
        let place = self.after_blank(start);
        (self.at(place) == b':').then(|| self.after_blank(place + 1))
    }

    /// It does not call itself, so no depth can overflow the stack.
    fn value(self, mut place: usize) -> Option<usize> {
        let mut open_lists = OpenLists::default();
        loop {
            let mut has_ended = true;
            place = match self.at(place) {
                b'"' => self.string(place)?,
                open @ (b'[' | b'{') => {
                    let (close, inside) =
                        (if open == b'[' { b']' } else { b'}' }, self.after_blank(place + 1));
                    open_lists.push(close);
                    has_ended = self.at(inside) == close;
                    inside
                }
                b't' => self.word(place, b"true")?,
                b'f' => self.word(place, b"false")?,
                b'n' => self.word(place, b"null")?,
                _ => self.number(place)?,
            };
            while has_ended {
                let Some(close) = open_lists.closer() else { return Some(place) };
                place = self.after_blank(place) + 1;
                match self.at(place - 1) {
                    b',' => (place, has_ended) = (self.after_blank(place), false),
                    byte if byte == close => open_lists.pop(),
                    _ => return None,
                }
            }
            if open_lists.closer() == Some(b'}') {
                place = self.colon(self.string(place)?)?;
            }
        }
    }

    fn word<const N: usize>(self, start: usize, word: &[u8; N]) -> Option<usize> {
        (self.0.get(start..)?.first_chunk()? == word).then_some(start + N)
    }

    #[inline(always)]
    fn number(self, start: usize) -> Option<usize> {
        let digits =
            |start: usize| (start..).find(|&it| !self.at(it).is_ascii_digit()).filter(|&end| end > start);
        let mut place = start + usize::from(self.at(start) == b'-');
        place = if self.at(place) == b'0' { place + 1 } else { digits(place)? };
        if self.at(place) == b'.' {
            place = digits(place + 1)?;
        }
        if matches!(self.at(place), b'e' | b'E') {
            place = digits(place + 1 + usize::from(matches!(self.at(place + 1), b'+' | b'-')))?;
        }
        Some(place)
    }

    #[inline(always)]
    fn string(self, start: usize) -> Option<usize> {
        let first = (self.at(start) == b'"').then_some(start + 1)?;
        // Most strings are names, which end within a few bytes.
        let head = self.0.get(first..).and_then(<[u8]>::first_chunk).map_or(0, |&head| marks_in(head));
        let place = first + head.trailing_zeros() as usize;
        if head != 0 && self.at(place) == b'"' { Some(place + 1) } else { self.rest_of_string(first) }
    }

    fn rest_of_string(self, mut block: usize) -> Option<usize> {
        loop {
            let (mut marks, mut next) = (self.marks(block), block + BLOCK);
            while marks != 0 {
                let place = block + marks.trailing_zeros() as usize;
                match self.at(place) {
                    b'"' => return Some(place + 1),
                    b'\\' if self.is_escape(place + 1) => {}
                    _ => return None,
                }
                // The character after a backslash means nothing by itself, even if it is in the next block.
                let backslash = marks & marks.wrapping_neg();
                marks &= !(backslash | backslash << 1);
                next = next.max(place + 2);
            }
            block = next;
        }
    }

    #[inline(always)]
    fn is_escape(self, place: usize) -> bool {
        const SHORT: [bool; 256] = {
            let (mut table, mut letters) = ([false; 256], b"\"\\/bfnrt".as_slice());
            while let [letter, rest @ ..] = letters {
                (table[*letter as usize], letters) = (true, rest);
            }
            table
        };
        // A table, since the processor could not predict a branch on the letter.
        SHORT[usize::from(self.at(place))]
            || (self.at(place) == b'u' && (1..=4).all(|digit| self.at(place + digit).is_ascii_hexdigit()))
    }

    /// The [`marks_in`] the block at `start`.
    #[inline(always)]
    fn marks(self, start: usize) -> u64 {
        let (rest, mut padded) = (self.0.get(start..).unwrap_or_default(), [0; BLOCK]);
        let block = rest.first_chunk::<BLOCK>().unwrap_or_else(|| {
            padded[..rest.len()].copy_from_slice(rest);
            &padded
        });
        block.as_chunks().0.iter().rev().fold(0, |marks, &part| marks << 16 | u64::from(marks_in(part)))
    }
}

/// The objects and arrays that a scan is inside of. Up to 63 of them take no allocation.
struct OpenLists {
    /// A bit for each, set for an object, below one that marks the start.
    inner: u64,
    outer: Vec<u64>,
}

impl Default for OpenLists {
    fn default() -> Self {
        Self { inner: 1, outer: Vec::new() }
    }
}

impl OpenLists {
    #[inline(always)]
    fn push(&mut self, closer: u8) {
        if self.inner.leading_zeros() == 0 {
            self.outer.push(std::mem::replace(&mut self.inner, 1));
        }
        self.inner = self.inner << 1 | u64::from(closer == b'}');
    }

    #[inline(always)]
    fn pop(&mut self) {
        self.inner >>= 1;
        if self.inner == 1 {
            self.inner = self.outer.pop().unwrap_or(1);
        }
    }

    /// The bracket that ends the innermost.
    #[inline(always)]
    fn closer(&self) -> Option<u8> {
        (self.inner > 1).then_some(if self.inner & 1 == 1 { b'}' } else { b']' })
    }
}

/// A bit for each quote, backslash and control character, the lowest for the first byte.
#[inline(always)]
fn marks_in(bytes: [u8; 16]) -> u32 {
    let bytes = u8x16::from(bytes);
    let is = |byte| bytes.simd_eq(u8x16::splat(byte));
    let is_control = bytes.min(u8x16::splat(0x1f)).simd_eq(bytes);
    (is(b'"') | is(b'\\') | is_control).to_bitmask()
}

/// Panics unless this module and `serde_json` read `text` alike. Says whether it was an object or an array.
#[cfg(any(test, fuzzing))]
pub fn assert_read_as_by_serde(text: &str) -> bool {
    use std::collections::BTreeMap;

    use serde_json::value::RawValue;

    let (mut named, mut listed) = (BTreeMap::new(), Vec::new());
    let named = members(text, |name, json| _ = named.insert(name.into_owned(), json)).map(|()| named).ok();
    let listed = items(text, |json| listed.push(json)).map(|()| listed).ok();
    let by_serde = serde_json::from_str::<BTreeMap<String, &RawValue>>(text).ok();
    assert_eq!(
        named,
        by_serde.map(|it| it.into_iter().map(|(name, json)| (name, json.get())).collect()),
        "{text}"
    );
    let by_serde = serde_json::from_str::<Vec<&RawValue>>(text).ok();
    assert_eq!(listed, by_serde.map(|it| it.into_iter().map(RawValue::get).collect()), "{text}");
    named.is_some() || listed.is_some()
}
