//! Turns JSON into its RFC 8785 text as it is read. It refuses what [`strict`](super::strict) refuses.
//!
//! A start reads every definition twice, from the pin and from the server. Building a tree of each, only to
//! print it again, was a third of what mcp-pin added to a start.

use std::borrow::Cow;
use std::cell::Cell;
use std::cmp::Ordering;
use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::strict::{self, DOCUMENT_DEPTH, Error, Fault, Strict};

/// The RFC 8785 text of a value that has only one reading.
pub struct Canonical(String);

impl Canonical {
    pub fn parse(json: &str, max_depth: usize) -> Result<Self, Error> {
        let mut text = Vec::with_capacity(json.len());
        let reader = serde_json::Deserializer::from_str(json);
        strict::read_whole(reader, max_depth, |limits, reader| {
            Writer { limits, text: &mut text }.deserialize(reader)
        })?;
        Ok(Self::of_text(text))
    }

    pub fn of(value: &Value) -> Self {
        Self(strict::canonical(value))
    }

    fn of_text(text: Vec<u8>) -> Self {
        Self(String::from_utf8(text).expect("every part is text"))
    }

    pub fn into_string(self) -> String {
        self.0
    }
}

impl<'de> Deserialize<'de> for Canonical {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        let (mut text, fault) = (Vec::new(), &Cell::new(None));
        Writer { limits: Strict { levels_left: DOCUMENT_DEPTH, fault }, text: &mut text }
            .deserialize(reader)?;
        Ok(Self::of_text(text))
    }
}

/// The order of member names in RFC 8785. It is that of their bytes until one has a character beyond ASCII.
pub fn by_utf16(a: &str, b: &str) -> Ordering {
    match a.bytes().zip(b.bytes()).find(|(a, b)| a != b) {
        None => a.len().cmp(&b.len()),
        Some((a, b)) if a.is_ascii() || b.is_ascii() => a.cmp(&b),
        Some(_) => a.encode_utf16().cmp(b.encode_utf16()),
    }
}

struct Writer<'a> {
    limits: Strict<'a>,
    text: &'a mut Vec<u8>,
}

#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl Writer<'_> {
    fn scalar<E>(self, value: Value) -> Result<(), E> {
        self.text.extend(strict::canonical(&value).as_bytes());
        Ok(())
    }

    /// Every item and member is written with a comma after it.
    fn close(self, bracket: u8) {
        self.text.pop_if(|last| *last == b',');
        self.text.push(bracket);
    }
}

fn write_string(text: &mut Vec<u8>, string: &str) {
    serde_json::to_writer(text, string).expect("a Vec takes any text");
}

impl<'de> DeserializeSeed<'de> for Writer<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<(), D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Writer<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.scalar(Value::Null)
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<(), E> {
        self.scalar(value.into())
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<(), E> {
        self.scalar(value.into())
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<(), E> {
        self.scalar(value.into())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<(), E> {
        self.scalar(value.into())
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<(), E> {
        write_string(self.text, value);
        Ok(())
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut array: S) -> Result<(), S::Error> {
        let limits = self.limits.inside()?;
        self.text.push(b'[');
        while array.next_element_seed(Writer { limits, text: self.text })?.is_some() {
            self.text.push(b',');
        }
        self.close(b']');
        Ok(())
    }

    fn visit_map<M: MapAccess<'de>>(self, mut object: M) -> Result<(), M::Error> {
        let limits = self.limits.inside()?;
        self.text.push(b'{');
        let (first, mut members) = (self.text.len(), Vec::new());
        while let Some(Name(name)) = object.next_key()? {
            let start = self.text.len() - first;
            write_string(self.text, &name);
            self.text.push(b':');
            object.next_value_seed(Writer { limits, text: self.text })?;
            self.text.push(b',');
            members.push((name, start..self.text.len() - first));
        }
        if !members.is_sorted_by(|a, b| by_utf16(&a.0, &b.0).is_lt()) {
            members.sort_unstable_by(|a, b| by_utf16(&a.0, &b.0));
            if members.windows(2).any(|pair| pair[0].0 == pair[1].0) {
                return Err(self.limits.fail(Fault::RepeatedName));
            }
            let unsorted = self.text.split_off(first);
            members.into_iter().for_each(|(_, span)| self.text.extend(&unsorted[span]));
        }
        self.close(b'}');
        Ok(())
    }
}
