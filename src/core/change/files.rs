//! The text of a changed skill's files. Its definition has only their digests, which nobody can review.

use serde_json::Value;

use super::edit::{Edit, Step};
use super::{Difference, Label, signal};
use crate::core::surface::{Approved, Skill, Surface};

impl Difference {
    pub(super) fn add_files(&mut self, old: Option<Skill>, new: Skill, approved: &Approved, seen: &Surface) {
        let old_files = old.map(Skill::files).unwrap_or_default();
        for file in new.files() {
            let before = old_files.iter().find(|it| it.uri == file.uri).map(|it| it.digest);
            if before == Some(file.digest) {
                continue;
            }
            let Some(text) = seen.texts.get(file.digest).or_else(|| approved.text(file.digest)) else {
                // Nothing shows that it is only reworded.
                self.labels.extend(old.map(|_| Label::OtherField));
                self.unread.push(file.uri);
                continue;
            };
            let (old, new) = (before.and_then(|it| approved.text(it)).map(Value::from), Value::from(text));
            self.signals.extend(signal::brought(old.as_ref(), &new));
            self.edits.push(Edit { path: vec![Step::File(file.uri)], old, new: Some(new) });
        }
        self.signals.sort();
        self.signals.dedup();
        self.labels.extend(self.signals.iter().map(|signal| signal.label));
    }
}
