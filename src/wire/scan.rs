//! One pass over a JSON object or array, which checks all of it and builds nothing.
//!
//! It accepts exactly the JSON that `serde_json` skips, at any depth and with lone surrogates in values. A test and
//! the fuzzer hold it to that. sonic-rs does the work; this adds the two checks that it leaves out.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use sonic_rs::LazyValue;

const BLANK: [char; 4] = [' ', '\t', '\n', '\r'];
static UNICODE_ESCAPE: LazyLock<Finder> = LazyLock::new(|| Finder::new(r"\u"));

/// The text is not one well-formed value of the kind that was asked for.
#[derive(Debug)]
pub struct Broken;

/// Hands over each member's name and JSON in order. If the text breaks off in a value, that comes as empty.
pub fn members<'a>(object: &'a str, mut take: impl FnMut(Cow<'a, str>, &'a str)) -> Result<(), Broken> {
    let mut rest = object.trim_start_matches(BLANK).strip_prefix('{').ok_or(Broken)?;
    for member in sonic_rs::to_object_iter(up_to_bad_escape(object)) {
        let Ok((name, value)) = member else {
            let next = rest.trim_start_matches(BLANK).trim_start_matches(',');
            if let Some(Ok(name)) = serde_json::Deserializer::from_str(next).into_iter::<String>().next() {
                take(name.into(), &rest[..0]);
            }
            return Err(Broken);
        };
        let json = text_of(&value)?;
        rest = &object[span(object, json).end..];
        take(name, json);
    }
    ends_with_only("}", rest)
}

/// Hands over each item's JSON in order.
pub fn items<'a>(array: &'a str, mut take: impl FnMut(&'a str)) -> Result<(), Broken> {
    let mut rest = array.trim_start_matches(BLANK).strip_prefix('[').ok_or(Broken)?;
    for item in sonic_rs::to_array_iter(up_to_bad_escape(array)) {
        let json = text_of(&item.map_err(|_| Broken)?)?;
        rest = &array[span(array, json).end..];
        take(json);
    }
    ends_with_only("]", rest)
}

/// Where `part`, a slice of `whole`, lies in it.
pub fn span(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr() as usize - whole.as_ptr() as usize;
    start..start + part.len()
}

fn text_of<'a>(value: &LazyValue<'a>) -> Result<&'a str, Broken> {
    // Only a source that sonic-rs owns gives an owned part.
    if let Cow::Borrowed(json) = value.as_raw_cow() { Ok(json) } else { Err(Broken) }
}

/// sonic-rs stops at the closing bracket, and some clients would read on.
fn ends_with_only(bracket: &str, rest: &str) -> Result<(), Broken> {
    if rest.trim_matches(BLANK) == bracket { Ok(()) } else { Err(Broken) }
}

/// sonic-rs skips the four characters after `\u` unread, and a quote could hide among them.
fn up_to_bad_escape(text: &str) -> &str {
    let bytes = text.as_bytes();
    let is_whole = |at: usize| bytes.get(at + 2..at + 6).is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit));
    let is_escaped = |at: usize| bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
    let bad = UNICODE_ESCAPE.find_iter(bytes).find(|&at| !is_whole(at) && !is_escaped(at));
    bad.map_or(text, |at| &text[..at])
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
    assert_eq!(named, by_serde.map(|it| it.into_iter().map(|(name, json)| (name, json.get())).collect()), "{text}");
    let by_serde = serde_json::from_str::<Vec<&RawValue>>(text).ok();
    assert_eq!(listed, by_serde.map(|it| it.into_iter().map(RawValue::get).collect()), "{text}");
    named.is_some() || listed.is_some()
}
