//! Files with one JSON object to a line, such as server-memory's. Two copies of one can often be joined.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::{Map, Value};

const MAX_BYTES: u64 = 32 << 20;

#[derive(Default)]
pub struct JsonLines {
    text: String,
    /// The member names of each sort of line.
    shapes: BTreeSet<Vec<String>>,
}

impl JsonLines {
    pub fn read(path: &Path) -> Option<Self> {
        path.metadata().ok().filter(|it| it.len() <= MAX_BYTES)?;
        let mut file = Self { text: fs::read_to_string(path).ok()?, ..Self::default() };
        let shape =
            |line| Some(serde_json::from_str::<Map<String, Value>>(line).ok()?.into_iter().map(|it| it.0));
        file.shapes = file.lines().map(|line| shape(line).map(Vec::from_iter)).collect::<Option<_>>()?;
        Some(file)
    }

    fn lines(&self) -> impl Iterator<Item = &str> {
        self.text.lines().filter(|line| !line.trim().is_empty())
    }

    /// A single line can also be a whole JSON document, to which none may be added.
    pub fn is_a_list(&self, name: &str) -> bool {
        name.ends_with(".jsonl") || name.ends_with(".ndjson") || self.lines().nth(1).is_some()
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.shapes.is_empty() || other.shapes.is_empty() || !self.shapes.is_disjoint(&other.shapes)
    }

    /// With the lines that `theirs` has gained and lost since `base`. `None` if both have changed one line.
    pub fn joined(&self, theirs: &Self, base: &Self) -> Option<String> {
        let [in_ours, in_theirs, in_base] = [self, theirs, base].map(|it| BTreeSet::from_iter(it.lines()));
        if in_base.iter().any(|line| !in_ours.contains(line) && !in_theirs.contains(line)) {
            return None;
        }
        let kept = self.lines().filter(|line| in_theirs.contains(line) || !in_base.contains(line));
        let gained = theirs.lines().filter(|line| !in_ours.contains(line) && !in_base.contains(line));
        Some(kept.chain(gained).flat_map(|line| [line, "\n"]).collect())
    }
}
