//! A person's word that one field may differ from start to start.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Kind;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    /// `None` for the instructions, which have no name and no path.
    pub kind: Option<Kind>,
    pub name: String,
    /// As a review spells it, such as `inputSchema.properties.day.default`.
    pub path: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Varying {
    pub field: Field,
    /// Which of the counts, dates and times in the approved value may be others, counted from 0.
    pub slots: Vec<usize>,
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Some(kind) => write!(f, "{} of {} {}", self.path, kind.noun(), self.name),
            None => f.write_str("instructions"),
        }
    }
}

impl fmt::Display for Varying {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.field.fmt(f)?;
        f.write_str(match self.slots.len() {
            0 => " (the client gets the approved value)",
            _ => " (a count, date or time in it passes)",
        })
    }
}
