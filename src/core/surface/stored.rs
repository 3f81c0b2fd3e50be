//! A surface as every stored format holds it: each definition in full, beside its digest.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::{Value, json};

use super::{Definition, Digest, Kind, Set, Surface};
use crate::core::wire::strict;

impl Surface {
    pub fn to_json(&self) -> Value {
        let instructions =
            self.instructions.as_ref().map(|text| json!({ "hash": Digest::of(text), "text": text }));
        let mut stored = json!({ "instructions": instructions });
        let texts = self.texts_in_use();
        if !texts.is_empty() {
            stored["skillFiles"] = json!(texts);
        }
        for kind in self.kinds() {
            let item = |item: &Definition| {
                let mut entry = json!({ "hash": item.digest() });
                entry["definition"] = item.value();
                entry
            };
            stored[kind.member()] = json!({ "hash": self[kind].digest() });
            stored[kind.member()]["items"] = self[kind].iter().map(item).collect();
        }
        stored
    }

    /// Recomputes every digest and refuses a surface that states another.
    pub fn from_json(stored: &Value) -> Result<Self, String> {
        let stated = |part: &Value, digest: Digest, what: &str| {
            let agrees = part["hash"].as_str().and_then(|hash| hash.parse().ok()) == Some(digest);
            agrees.then_some(()).ok_or_else(|| format!("{what} does not match its digest"))
        };
        let mut surface = Self::default();
        for (digest, text) in stored["skillFiles"].as_object().into_iter().flatten() {
            let actual = text.as_str().map(|text| surface.texts.add(text).to_string());
            actual.filter(|actual| actual == digest).ok_or("a skill's file does not match its digest")?;
        }
        for kind in
            Kind::ALL.into_iter().filter(|it| Kind::CORE.contains(it) || stored.get(it.member()).is_some())
        {
            let set = &stored[kind.member()];
            let items = set["items"].as_array().ok_or_else(|| format!("`{}` is missing", kind.member()))?;
            let read = |item: &Value| {
                let definition = Definition::of(kind, &item["definition"])
                    .map_err(|error| format!("a {} cannot be read: {error}", kind.noun()))?;
                stated(item, definition.digest(), &format!("a {}", kind.noun())).map(|()| definition)
            };
            surface[kind] = items.iter().map(read).collect::<Result<Set, String>>()?;
            stated(set, surface[kind].digest(), &format!("the set of {}s", kind.noun()))?;
        }
        let instructions = &stored["instructions"];
        if !instructions.is_null() {
            let text = instructions["text"].as_str().ok_or("the instructions have no text")?;
            stated(instructions, Digest::of(text), "the text of the instructions")?;
            surface.instructions = Some(text.into());
        }
        Ok(surface)
    }
}

impl Serialize for Surface {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Surface {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        Self::from_json(&strict::value(reader)?).map_err(de::Error::custom)
    }
}
