//! One tool, prompt, resource template, skill or prompt's body.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::{Digest, Kind, Set};
use crate::core::wire::canonical::Canonical;
use crate::core::wire::{members, strict};

pub const MAX_DEPTH: usize = 100;

/// Why a definition has no digest. It holds no text from the definition.
#[derive(Debug, thiserror::Error)]
pub enum DefinitionError {
    #[error("it has no string `{0}`")]
    Unnamed(&'static str),
    #[error(transparent)]
    Json(#[from] strict::Error),
}

/// Kept as RFC 8785 text, which is a fraction of the size of a tree. Clones share it.
#[derive(Clone, Debug)]
pub struct Definition(Arc<Parts>);

#[derive(Debug)]
struct Parts {
    name: String,
    text: String,
    digest: Digest,
    unordered_digest: OnceLock<Digest>,
}

impl Definition {
    pub fn parse(json: &str) -> Result<Self, DefinitionError> {
        Self::parse_as(Kind::Tool, json)
    }

    pub fn parse_as(kind: Kind, json: &str) -> Result<Self, DefinitionError> {
        Self::parse_beside(&Set::default(), kind, json)
    }

    /// One whose text is in `known` is shared with that, and is not hashed again.
    pub fn parse_beside(known: &Set, kind: Kind, json: &str) -> Result<Self, DefinitionError> {
        Self::beside(known, kind, Canonical::parse(json, MAX_DEPTH)?)
    }

    /// For any kind that goes by `name`.
    pub fn from_value(value: &Value) -> Result<Self, DefinitionError> {
        Self::of(Kind::Tool, value)
    }

    /// `value` must come from the strict reader.
    pub fn of(kind: Kind, value: &Value) -> Result<Self, DefinitionError> {
        Self::of_text(kind, Canonical::of(value))
    }

    pub(super) fn of_text(kind: Kind, text: Canonical) -> Result<Self, DefinitionError> {
        Self::beside(&Set::default(), kind, text)
    }

    fn beside(known: &Set, kind: Kind, text: Canonical) -> Result<Self, DefinitionError> {
        let mut text = text.into_string();
        let name = members::find_text(&text, kind.key()).ok_or(DefinitionError::Unnamed(kind.key()))?;
        if let Some(same) = known.named(&name).first().filter(|it| it.text() == text) {
            return Ok(same.clone());
        }
        let digest = Digest::of(&text);
        text.shrink_to_fit();
        Ok(Self(Arc::new(Parts { name, text, digest, unordered_digest: OnceLock::new() })))
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn digest(&self) -> Digest {
        self.0.digest
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    pub fn value(&self) -> Value {
        strict::parse(self.text().as_bytes(), strict::DOCUMENT_DEPTH)
            .expect("written from a strictly read value")
    }

    /// The value with the lists that some frameworks shuffle at each launch put in order.
    pub fn sorted_value(&self) -> Value {
        let mut value = self.value();
        for member in ["inputSchema", "outputSchema"] {
            if let Some(schema) = value.get_mut(member) {
                sort_schema(schema);
            }
        }
        value
    }

    /// Equal for definitions that count as the same one.
    pub fn unordered_digest(&self) -> Digest {
        *self.0.unordered_digest.get_or_init(|| Digest::of_json(&self.sorted_value()))
    }

    pub fn counts_as(&self, other: &Self) -> bool {
        self.digest() == other.digest() || self.unordered_digest() == other.unordered_digest()
    }
}

/// Follows only the keywords that hold schemas: in a `default` or an example, order is content.
fn sort_schema(schema: &mut Value) {
    let keywords = match schema {
        Value::Object(keywords) => keywords,
        Value::Array(schemas) => return schemas.iter_mut().for_each(sort_schema),
        _ => return,
    };
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("required" | "enum" | "type", Value::Array(items)) => {
                items.sort_by_cached_key(strict::canonical)
            }
            (
                "properties" | "patternProperties" | "$defs" | "definitions" | "dependentSchemas"
                | "dependencies",
                Value::Object(schemas),
            ) => schemas.values_mut().for_each(sort_schema),
            (
                "items"
                | "prefixItems"
                | "additionalItems"
                | "unevaluatedItems"
                | "contains"
                | "allOf"
                | "anyOf"
                | "oneOf"
                | "not"
                | "if"
                | "then"
                | "else"
                | "additionalProperties"
                | "unevaluatedProperties"
                | "propertyNames"
                | "contentSchema",
                inner,
            ) => sort_schema(inner),
            _ => {}
        }
    }
}
