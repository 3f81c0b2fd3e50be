//! What the kill switch has turned off for a server.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::Kind;

/// Globs for tools' names. `None` stands for the whole server.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Disabled(BTreeSet<Option<String>>);

impl Disabled {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Option<String>> {
        self.0.iter()
    }

    pub fn has(&self, switch: &Option<String>) -> bool {
        self.0.contains(switch)
    }

    pub fn covers_server(&self) -> bool {
        self.has(&None)
    }

    pub fn covers_tool(&self, name: &str) -> bool {
        self.0.iter().any(|glob| glob.as_ref().is_none_or(|glob| WildMatch::new(glob).matches(name)))
    }

    pub fn covers(&self, kind: Kind, name: &str) -> bool {
        self.covers_server() || (kind == Kind::Tool && self.covers_tool(name))
    }

    pub fn add(&mut self, switch: Option<String>) {
        self.0.insert(switch);
    }

    /// Enabling the whole server enables its tools too.
    pub fn remove(&mut self, switch: &Option<String>) {
        self.0.retain(|other| switch.is_some() && other != switch);
    }
}

impl FromIterator<Option<String>> for Disabled {
    fn from_iter<I: IntoIterator<Item = Option<String>>>(switches: I) -> Self {
        Self(switches.into_iter().collect())
    }
}

impl fmt::Display for Disabled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .0
                .iter()
                .map(|glob| glob.as_deref().unwrap_or("the whole server"))
                .collect::<Vec<_>>()
                .join(", "),
        )
    }
}
