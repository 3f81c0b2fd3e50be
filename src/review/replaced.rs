//! The alarming changes that a server showed before the one that waits. It must not hide them by changing again.

use serde_json::{Value, json};

use super::Review;
use crate::change::Comparison;
use crate::store::{Pin, Replaced};
use crate::text::{Page, Style, count, rfc3339, when};

/// A server whose text differs at every start has any number.
const MAX_SHOWN: usize = 3;

impl Review<'_> {
    pub fn write_replaced(&self, page: &mut Page) {
        let (replaced, approved) = (&self.history.replaced, self.change.pin.as_ref().map(Pin::approved));
        for Replaced { time, labels, seen, .. } in replaced.iter().take(MAX_SHOWN) {
            let heading = format!(
                "At {} it showed another change, which nobody has decided on [{}]. Approving this one does not approve that.",
                when(*time),
                labels.join(", ")
            );
            page.blank();
            page.wrapped("! ", "! ", &[Style::Warning.of(heading)]);
            if let Some(mut comparison) = seen.as_ref().map(|seen| Comparison::new(approved, seen)) {
                comparison.keep_only_alarming();
                self.comparison.iter().for_each(|shown| comparison.leave_out(shown));
                comparison.write(page);
            }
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
