//! JSON that has only one reading.
//!
//! `serde_json::Value` keeps the last of two equal member names and gives one private name a special
//! meaning, so two different texts could share a value. Everything that is hashed is read here.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::canonical::by_utf16;

/// Why a text was refused. It holds no part of that text.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a member name is repeated")]
    RepeatedName { line: usize },
    #[error("it nests more than {limit} levels deep")]
    TooDeep { line: usize, limit: usize },
    #[error("it is not valid JSON ({0})")]
    Syntax(serde_json::Error),
}

impl Error {
    pub fn line(&self) -> usize {
        match self {
            Self::RepeatedName { line } | Self::TooDeep { line, .. } => *line,
            Self::Syntax(error) => error.line(),
        }
    }
}

/// Room for a definition at its depth limit inside any of the formats that hold one.
pub const DOCUMENT_DEPTH: usize = 120;

pub fn parse(text: &[u8], max_depth: usize) -> Result<Value, Error> {
    read_whole(serde_json::Deserializer::from_slice(text), max_depth, |limits, reader| {
        limits.deserialize(reader)
    })
}

/// Has `read` take the one value in a text, and names the limit that it broke.
pub(super) fn read_whole<'de, R: serde_json::de::Read<'de>, T>(
    mut reader: serde_json::Deserializer<R>,
    max_depth: usize,
    read: impl FnOnce(Strict, &mut serde_json::Deserializer<R>) -> serde_json::Result<T>,
) -> Result<T, Error> {
    let fault = Cell::new(None);
    let value = read(Strict { levels_left: max_depth, fault: &fault }, &mut reader);
    value.and_then(|value| reader.end().map(|()| value)).map_err(|error| match fault.get() {
        Some(Fault::RepeatedName) => Error::RepeatedName { line: error.line() },
        Some(Fault::TooDeep) => Error::TooDeep { line: error.line(), limit: max_depth },
        None => Error::Syntax(error),
    })
}

/// A value inside a document that serde is reading.
pub fn value<'de, D: de::Deserializer<'de>>(reader: D) -> Result<Value, D::Error> {
    Strict { levels_left: DOCUMENT_DEPTH, fault: &Cell::new(None) }.deserialize(reader)
}

/// Empty for anything but an array.
pub fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

/// The RFC 8785 text of a value.
pub fn canonical(value: &Value) -> String {
    // The canonicalizer buffers and sorts every member, which takes ten times as long.
    let write =
        if is_written_alike(value) { serde_json::to_string } else { serde_json_canonicalizer::to_string };
    write(value).expect("a Value has string keys and finite numbers")
}

/// Whether serde_json's own text is that of RFC 8785. They differ in numbers that a double would print another way,
/// and in the order of names where UTF-16 sorts otherwise than UTF-8.
fn is_written_alike(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.as_i64().is_some_and(|whole| whole.unsigned_abs() < 1 << 53),
        Value::Array(items) => items.iter().all(is_written_alike),
        Value::Object(members) => {
            members.keys().is_sorted_by(|a, b| by_utf16(a, b).is_lt())
                && members.values().all(is_written_alike)
        }
        Value::Null | Value::Bool(_) | Value::String(_) => true,
    }
}

#[derive(Clone, Copy)]
pub(super) enum Fault {
    RepeatedName,
    TooDeep,
}

#[derive(Clone, Copy)]
pub(super) struct Strict<'f> {
    pub levels_left: usize,
    pub fault: &'f Cell<Option<Fault>>,
}

impl Strict<'_> {
    pub fn fail<E: de::Error>(self, fault: Fault) -> E {
        self.fault.set(Some(fault));
        E::custom("refused")
    }

    pub fn inside<E: de::Error>(self) -> Result<Self, E> {
        let levels_left = self.levels_left.checked_sub(1).ok_or_else(|| self.fail(Fault::TooDeep))?;
        Ok(Self { levels_left, ..self })
    }
}

impl<'de> DeserializeSeed<'de> for Strict<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, reader: D) -> Result<Value, D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Strict<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut array: S) -> Result<Value, S::Error> {
        let inner = self.inside()?;
        let mut items = Vec::new();
        while let Some(item) = array.next_element_seed(inner)? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<M: MapAccess<'de>>(self, mut object: M) -> Result<Value, M::Error> {
        let inner = self.inside()?;
        let mut members = Map::new();
        while let Some(name) = object.next_key::<String>()? {
            if members.insert(name, object.next_value_seed(inner)?).is_some() {
                return Err(self.fail(Fault::RepeatedName));
            }
        }
        Ok(Value::Object(members))
    }
}

/// For a part of a message that is only looked at. `None` if it is missing, ambiguous or deep.
pub fn small_value(json: Option<&str>) -> Option<Value> {
    parse(json?.as_bytes(), 64).ok()
}
