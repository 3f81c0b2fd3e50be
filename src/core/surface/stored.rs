//! A surface as every stored format holds it: each definition in full, beside its digest.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::{Value, json};

use super::{Definition, Digest, Kind, Set, Surface};
use crate::core::wire::canonical::Canonical;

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
    fn checked(stored: Stored) -> Result<Self, String> {
        let agrees = |stated: &str, digest: Digest, what: &str| {
            (stated.parse().ok() == Some(digest))
                .then_some(())
                .ok_or_else(|| format!("{what} does not match its digest"))
        };
        let mut surface = Self::default();
        for (digest, text) in &stored.skill_files {
            agrees(digest, surface.texts.add(text), "a skill's file")?;
        }
        let Stored {
            tools, prompts, resource_templates, skills, prompt_bodies, late_files, app_pages, ..
        } = stored;
        let sets = [
            Some(tools),
            Some(prompts),
            Some(resource_templates),
            skills,
            prompt_bodies,
            late_files,
            app_pages,
        ];
        for (kind, set) in Kind::ALL.into_iter().zip(sets) {
            let Some(StoredSet { hash, items }) = set else { continue };
            let read = |StoredItem { hash, definition }| {
                let definition = Definition::of_text(kind, definition)
                    .map_err(|error| format!("a {} cannot be read: {error}", kind.noun()))?;
                agrees(&hash, definition.digest(), &format!("a {}", kind.noun())).map(|()| definition)
            };
            surface[kind] = items.into_iter().map(read).collect::<Result<Set, String>>()?;
            agrees(&hash, surface[kind].digest(), &format!("the set of {}s", kind.noun()))?;
        }
        if let Some(StoredText { hash, text }) = stored.instructions {
            agrees(&hash, Digest::of(&text), "the text of the instructions")?;
            surface.instructions = Some(text);
        }
        Ok(surface)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    instructions: Option<StoredText>,
    #[serde(default)]
    skill_files: BTreeMap<String, String>,
    tools: StoredSet,
    prompts: StoredSet,
    resource_templates: StoredSet,
    skills: Option<StoredSet>,
    prompt_bodies: Option<StoredSet>,
    late_files: Option<StoredSet>,
    app_pages: Option<StoredSet>,
}

#[derive(Deserialize)]
struct StoredText {
    hash: String,
    text: String,
}

#[derive(Deserialize)]
struct StoredSet {
    hash: String,
    items: Vec<StoredItem>,
}

#[derive(Deserialize)]
struct StoredItem {
    hash: String,
    definition: Canonical,
}

impl Serialize for Surface {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Surface {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        Self::checked(Stored::deserialize(reader)?).map_err(de::Error::custom)
    }
}
