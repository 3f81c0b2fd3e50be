//! Reads chosen members of a JSON object as text, and skips the rest without building it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::scan;
pub use super::scan::text_of;

/// Why an object cannot be read in only one way. It holds no text from the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Ambiguity {
    #[error("it is not a JSON object")]
    NotAnObject,
    #[error("it has a second member that clients could take for `{0}`")]
    Twin(&'static str),
}

/// The members called `names`. Any other member that some parser takes for one of them is an error.
pub fn pick<'a, const N: usize>(
    object: &'a str,
    names: [&'static str; N],
) -> Result<[Option<&'a str>; N], Ambiguity> {
    let mut found = [None; N];
    pick_into(object, &names, &mut found, |_, _, _| {}).map(|()| found)
}

/// As [`pick`], but `found` keeps what came before an error. A value that broke off is empty.
/// `take_inner` is that of [`scan::two_levels`].
pub fn pick_into<'a>(
    object: &'a str,
    names: &[&'static str],
    found: &mut [Option<&'a str>],
    take_inner: impl FnMut(&str, &str, &'a str),
) -> Result<(), Ambiguity> {
    let mut twin = None;
    let take = |key: Cow<str>, json| {
        let twin_of = match names.iter().position(|name| *name == key) {
            Some(index) => found[index].replace(json).map(|_| names[index]),
            None => names.iter().copied().find(|name| could_be_taken_for(&key, name)),
        };
        twin = twin.or(twin_of);
    };
    let read = scan::two_levels(object, take, take_inner);
    twin.map_or(read.map_err(|_| Ambiguity::NotAnObject), |name| Err(Ambiguity::Twin(name)))
}

/// The last member called exactly `name`, for members that carry nothing to the model.
pub fn find<'a>(object: &'a str, name: &'static str) -> Option<&'a str> {
    find_each(object, [name])[0]
}

/// As [`find`], for several members in one pass.
pub fn find_each<'a, const N: usize>(object: &'a str, names: [&'static str; N]) -> [Option<&'a str>; N] {
    let mut found = [None; N];
    let read = scan::members(object, |key, json| {
        if let Some(index) = names.iter().position(|name| *name == key) {
            found[index] = Some(json);
        }
    });
    found.map(|value| value.filter(|value| read.is_ok() && *value != "null"))
}

pub fn find_text(object: &str, name: &'static str) -> Option<String> {
    text_of(find(object, name)?).map(Into::into)
}

/// The items of a JSON array, up to one more than `limit`.
pub fn items(array: &str, limit: usize) -> Option<Vec<&str>> {
    let mut items = Vec::new();
    let read = scan::items(array, |item| {
        if items.len() <= limit {
            items.push(item);
        }
    });
    read.ok().map(|()| items)
}

/// Of two members with one name, the last.
pub fn all(object: &str) -> Option<BTreeMap<Cow<'_, str>, &str>> {
    let mut members = BTreeMap::new();
    scan::members(object, |name, json| _ = members.insert(name, json)).ok().map(|()| members)
}

/// Where members with these ASCII names would start in RFC 8785 text, none of them as the first or the last.
pub fn places_for<const N: usize>(object: &str, names: [&str; N]) -> [usize; N] {
    let mut places = [1; N];
    let _ = scan::members(object, |key, json| {
        let after_comma = scan::span(object, json).end + 1;
        places.iter_mut().zip(names).filter(|(_, name)| *key < **name).for_each(|(it, _)| *it = after_comma);
    });
    places
}

/// An object of names and JSON texts.
pub fn object_of<'a>(members: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let mut text = Vec::with_capacity(512);
    text.push(b'{');
    for (name, json) in members {
        if text.len() > 1 {
            text.push(b',');
        }
        serde_json::to_writer(&mut text, name).expect("a Vec takes any text");
        text.push(b':');
        text.extend(json.as_bytes());
    }
    text.push(b'}');
    String::from_utf8(text).expect("every part is text")
}

/// The object with members set to JSON texts, or removed. Every other value keeps its bytes.
pub fn edit(object: &str, edits: &[(&str, Option<&str>)]) -> Option<String> {
    let mut members = all(object)?;
    for &(name, json) in edits {
        match json {
            Some(json) => members.insert(name.into(), json),
            None => members.remove(name),
        };
    }
    Some(object_of(members.iter().map(|(name, json)| (name.as_ref(), *json))))
}

/// Whether some parser reads a member called `key` as `name`.
pub fn could_be_taken_for(key: &str, name: &str) -> bool {
    // JavaScript code that copies such an object inherits whatever `__proto__` holds.
    key == "__proto__" || folded(name).eq(folded(key))
}

/// A name as the most lenient parsers read it. Go folds case by Unicode's rules, Python models accept
/// snake_case, and C ends a string at NUL.
fn folded(name: &str) -> impl Iterator<Item = char> + '_ {
    name.chars().take_while(|&c| c != '\0').filter(|c| !matches!(c, '_' | '-')).map(|c| match c {
        '\u{17f}' => 's',
        '\u{212a}' => 'k',
        '\u{130}' | '\u{131}' => 'i',
        _ => c.to_ascii_lowercase(),
    })
}
