//! A line for each change that waits.

use super::Review;
use crate::base::text::{Page, Span, Style};
use crate::core::change::{Comparison, Label};

pub fn write_overview(page: &mut Page, reviews: &[Review]) {
    let heading = ["SERVER", "VERSION", "ADDED", "CHANGED", "REMOVED", "SIGNALS"];
    let heading = heading.map(|name| Style::Faint.of(name)).into();
    page.table(&Vec::from_iter([heading].into_iter().chain(reviews.iter().map(Review::overview))));
}

impl Review<'_> {
    fn overview(&self) -> Vec<Span> {
        let or_dash = |text: Option<String>| Style::Plain.of(text.unwrap_or_else(|| "-".into()));
        let versions =
            self.versions().map(|it| if self.is_version_claimed() { format!("{it} (claimed)") } else { it });
        let mut row = vec![Style::Strong.of(self.change.server.to_string()), or_dash(versions)];
        let tally = self.comparison.as_ref().map(Comparison::tally).unwrap_or_default();
        row.extend(tally.map(|number| or_dash((number > 0).then(|| number.to_string()))));
        let mut remarks: Vec<_> =
            self.labels().iter().filter(|it| it.is_signal()).map(Label::to_string).collect();
        remarks.extend(self.replaced_launches().map(|_| "(another program)".into()));
        remarks.extend((!self.history.replaced.is_empty()).then(|| "(after an alarming change)".into()));
        remarks.extend(self.history.rejected.map(|_| "(rejected before)".into()));
        remarks.extend(self.is_only_of_code().then(|| "(its code)".into()));
        remarks.extend(self.change.pin.is_none().then(|| "(first use)".into()));
        row.push(if self.is_alarming() { Style::Warning } else { Style::Plain }.of(if remarks.is_empty() {
            "-".into()
        } else {
            remarks.join(", ")
        }));
        row
    }
}
