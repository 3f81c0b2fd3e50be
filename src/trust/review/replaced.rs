//! The alarming changes that a server showed before the one that waits. It must not hide them by changing again.

use serde_json::{Value, json};

use super::Review;
use crate::base::text::{Page, Style, count, rfc3339, when};
use crate::core::change::Comparison;
use crate::store::{Pin, Replaced};

/// A server whose text differs at every start has any number.
const MAX_SHOWN: usize = 3;

impl Review<'_> {
    /// What is alarming in it, and is not in the change that waits. `None` if its text was not kept.
    pub(super) fn beyond_this_change(&self, earlier: &Replaced) -> Option<Comparison> {
        let mut comparison =
            Comparison::new(self.change.pin.as_ref().map(Pin::approved), earlier.seen.as_ref()?);
        comparison.keep_only_alarming();
        self.comparison.iter().for_each(|shown| comparison.leave_out(shown));
        Some(comparison)
    }

    pub fn write_replaced(&self, page: &mut Page) {
        let replaced = &self.history.replaced;
        for earlier @ Replaced { time, labels, .. } in replaced.iter().take(MAX_SHOWN) {
            let heading = format!(
                "At {} it showed another change, which nobody has decided on [{}]. Approving this one does not approve that.",
                when(*time),
                labels.join(", ")
            );
            page.blank();
            page.wrapped("! ", "! ", &[Style::Warning.of(heading)]);
            self.beyond_this_change(earlier).inspect(|it| it.write(page));
        }
        if let Some(more @ 1..) = replaced.len().checked_sub(MAX_SHOWN) {
            page.say(format!("`mcp-pin log` has {} of that sort.", count(more, "more change")));
        }
    }

    pub(super) fn replaced_to_json(&self) -> Value {
        let one = |it: &Replaced| json!({ "change": it.change.short(), "time": rfc3339(it.time), "labels": it.labels });
        self.history.replaced.iter().map(one).collect()
    }
}
