//! Files with one JSON object to a line, such as server-memory's. Two copies of one can often be joined.

use std::collections::{BTreeMap, BTreeSet};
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
        let mut counts = BTreeMap::<&str, [usize; 3]>::new();
        for (side, file) in [self, theirs, base].into_iter().enumerate() {
            file.lines().for_each(|line| counts.entry(line).or_default()[side] += 1);
        }
        let mut left = BTreeMap::new();
        for (line, [ours, theirs, base]) in counts {
            let count = match (ours, theirs) {
                (0, 0) => return None,
                // The same line on both sides is one entry.
                _ if ours > base && theirs > base => ours.max(theirs),
                _ => (ours + theirs).saturating_sub(base),
            };
            left.insert(line, count);
        }
        let mut is_wanted =
            |line: &&str| left.get_mut(*line).filter(|count| **count > 0).map(|count| *count -= 1).is_some();
        Some(
            self.lines().chain(theirs.lines()).filter(&mut is_wanted).flat_map(|line| [line, "\n"]).collect(),
        )
    }
}
