//! The definitions of one kind.

use super::{Definition, Digest};
use crate::core::wire::canonical::by_utf16;

/// Sorted by name and digest, so the order of a listing never matters.
#[derive(Clone, Debug, Default)]
pub struct Set(Vec<Definition>);

impl Set {
    pub fn iter(&self) -> std::slice::Iter<'_, Definition> {
        self.0.iter()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Usually one, but nothing stops a server from listing a name twice.
    pub fn named(&self, name: &str) -> &[Definition] {
        let rest = &self.0[self.0.partition_point(|item| by_utf16(item.name(), name).is_lt())..];
        &rest[..rest.partition_point(|item| item.name() == name)]
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.0.binary_search_by(|item| by_utf16(item.name(), name)).is_ok()
    }

    pub fn holds(&self, definition: &Definition) -> bool {
        let same_name = self.named(definition.name());
        same_name.binary_search_by_key(&definition.digest(), Definition::digest).is_ok()
            || same_name.iter().any(|known| known.counts_as(definition))
    }

    /// In the place of any with the same name.
    pub fn put(&mut self, definition: Definition) {
        *self = self.overlaid(&Self::from_iter([definition]));
    }

    /// This set with `newer` in place of the definitions that share their names.
    pub fn overlaid(&self, newer: &Self) -> Self {
        self.iter().filter(|item| !newer.has_name(item.name())).chain(newer.iter()).cloned().collect()
    }

    pub fn digest(&self) -> Digest {
        let lines: Vec<_> = self.iter().map(|item| format!("{}:{}", item.name(), item.digest())).collect();
        Digest::of(lines.join("\n"))
    }
}

impl FromIterator<Definition> for Set {
    fn from_iter<I: IntoIterator<Item = Definition>>(definitions: I) -> Self {
        let mut items: Vec<_> = definitions.into_iter().collect();
        items.sort_by(|a, b| by_utf16(a.name(), b.name()).then_with(|| a.digest().cmp(&b.digest())));
        Self(items)
    }
}
