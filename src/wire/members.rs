//! Reads chosen members of a JSON object as text, and skips the rest without building it.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use serde::Deserializer as _;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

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
    pick_into(object, &names, &mut found).map(|()| found)
}

/// As [`pick`], but `found` keeps what came before an error. A value that broke off is empty.
pub fn pick_into<'a>(
    object: &'a str,
    names: &[&'static str],
    found: &mut [Option<&'a str>],
) -> Result<(), Ambiguity> {
    let mut twin = None;
    let read = walk(object, Picker { names, found, twin: Some(&mut twin) });
    twin.map_or(read, |name| Err(Ambiguity::Twin(name)))
}

/// The last member called exactly `name`, for members that carry nothing to the model.
pub fn find<'a>(object: &'a str, name: &'static str) -> Option<&'a str> {
    find_each(object, [name])[0]
}

/// As [`find`], for several members in one pass.
pub fn find_each<'a, const N: usize>(object: &'a str, names: [&'static str; N]) -> [Option<&'a str>; N] {
    let mut found = [None; N];
    let read = walk(object, Picker { names: &names, found: &mut found, twin: None });
    found.map(|value| value.filter(|value| read.is_ok() && *value != "null"))
}

pub fn find_text(object: &str, name: &'static str) -> Option<String> {
    serde_json::from_str(find(object, name)?).ok()
}

/// The items of a JSON array, up to one more than `limit`.
pub fn items(array: &str, limit: usize) -> Option<Vec<&str>> {
    let mut reader = serde_json::Deserializer::from_str(array);
    let items = reader.deserialize_seq(Items { limit }).ok()?;
    reader.end().ok().map(|()| items)
}

pub fn all(object: &str) -> Option<BTreeMap<String, &RawValue>> {
    serde_json::from_str(object).ok()
}

/// The object with members set to JSON texts, or removed. Every other value keeps its bytes.
pub fn edit(object: &str, edits: &[(&str, Option<&str>)]) -> Option<String> {
    let mut members = all(object)?;
    for (name, json) in edits {
        match json {
            Some(json) => members.insert((*name).into(), serde_json::from_str(json).ok()?),
            None => members.remove(*name),
        };
    }
    serde_json::to_string(&members).ok()
}

/// Where `part`, a slice of `whole`, lies in it.
pub fn span(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr() as usize - whole.as_ptr() as usize;
    start..start + part.len()
}

fn walk<'a>(object: &'a str, picker: Picker<'_, 'a>) -> Result<(), Ambiguity> {
    let mut reader = serde_json::Deserializer::from_str(object);
    reader.deserialize_map(picker).and_then(|()| reader.end()).map_err(|_| Ambiguity::NotAnObject)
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

enum Key {
    Exact(usize),
    Resembles(&'static str),
    Other,
}

struct KeyAmong<'p>(&'p [&'static str]);

impl<'de> DeserializeSeed<'de> for KeyAmong<'_> {
    type Value = Key;

    fn deserialize<D: de::Deserializer<'de>>(self, reader: D) -> Result<Key, D::Error> {
        reader.deserialize_str(self)
    }
}

impl Visitor<'_> for KeyAmong<'_> {
    type Value = Key;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a member name")
    }

    fn visit_str<E>(self, key: &str) -> Result<Key, E> {
        if let Some(index) = self.0.iter().position(|name| *name == key) {
            return Ok(Key::Exact(index));
        }
        let resembled = self.0.iter().find(|name| could_be_taken_for(key, name));
        Ok(resembled.map_or(Key::Other, |name| Key::Resembles(name)))
    }
}

struct Picker<'p, 'a> {
    names: &'p [&'static str],
    found: &'p mut [Option<&'a str>],
    twin: Option<&'p mut Option<&'static str>>,
}

impl<'a> Visitor<'a> for Picker<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<(), M::Error> {
        while let Some(key) = map.next_key_seed(KeyAmong(self.names))? {
            let twin_of = match key {
                Key::Exact(index) => self.found[index].replace("").map(|_| self.names[index]),
                Key::Resembles(name) => Some(name),
                Key::Other => None,
            };
            if let (Some(name), Some(twin)) = (twin_of, &mut self.twin) {
                twin.get_or_insert(name);
            }
            match key {
                Key::Exact(index) => self.found[index] = Some(map.next_value::<&RawValue>()?.get()),
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}

struct Items {
    limit: usize,
}

impl<'a> Visitor<'a> for Items {
    type Value = Vec<&'a str>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<S: SeqAccess<'a>>(self, mut array: S) -> Result<Self::Value, S::Error> {
        let mut items = Vec::new();
        while let Some(item) = array.next_element::<&RawValue>()? {
            if items.len() <= self.limit {
                items.push(item.get());
            }
        }
        Ok(items)
    }
}
