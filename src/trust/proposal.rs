//! What would change if a person said yes, and the one way in which `lock`, `upgrade` and `diff` print that.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::CodeMove;
use super::lock::HIDDEN;
use super::review::Review;
use crate::base::text::{Page, Span, Style};
use crate::core::change::Comparison;
use crate::core::surface::{Approved, Surface};
use crate::packages::PackageDiff;
use crate::packages::data::{Overlap, Preview};
use crate::store::{Change, ChangeHistory};

#[derive(Default)]
pub struct Proposal {
    pub heading: Vec<Span>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
    pub facts: Vec<Fact>,
    /// `None` if no new code was read.
    pub code: Option<CodeMove>,
    /// A change that the pinned code has shown, whose review a yes would end.
    pub waiting: Option<(Change, ChangeHistory)>,
    /// `None` if the tree stays, or there is none.
    pub packages: Option<PackageDiff>,
    /// Why packages go back to lower versions.
    pub lowered: Vec<String>,
    /// Each with a title that says who is shown it. `None` says nothing of definitions, as before a trial.
    pub definitions: Option<Vec<(&'static str, Comparison)>>,
    pub data: Preview,
}

/// The lines that go and come in one part of a launch, such as its command or its options.
#[derive(Clone)]
pub struct Fact {
    /// Also its member in JSON.
    pub name: &'static str,
    pub old: Vec<String>,
    pub new: Vec<String>,
}

impl Fact {
    /// `None` if the two have the same lines.
    pub fn between(name: &'static str, old: &[String], new: &[String]) -> Option<Self> {
        let only_in = |these: &[String], those: &[String]| {
            let those = BTreeSet::from_iter(those);
            Vec::from_iter(these.iter().filter(|it| !those.contains(it)).cloned())
        };
        Some(Self { name, old: only_in(old, new), new: only_in(new, old) }).filter(|it| it.old != it.new)
    }

    pub fn write(&self, page: &mut Page) {
        page.line(&[Style::Strong.of(self.name)]);
        self.old.iter().for_each(|it| page.wrapped("  - ", "  -   ", &[Style::Removed.of(it)]));
        self.new.iter().for_each(|it| page.wrapped("  + ", "  +   ", &[Style::Added.of(it)]));
        if self.new.iter().any(|line| line.contains(HIDDEN)) {
            write_warning(
                page,
                &format!("{HIDDEN} stands for what looks like a secret, and allows any value"),
            );
        }
    }
}

impl Proposal {
    pub fn comparisons(&self) -> impl Iterator<Item = &Comparison> {
        self.definitions.iter().flatten().map(|(_, comparison)| comparison)
    }

    /// Adds what differs in one surface, less what the proposal shows already.
    pub fn compare(&mut self, title: &'static str, approved: Option<&Approved>, surface: &Surface) {
        let mut comparison = Comparison::new(approved, surface);
        self.comparisons().for_each(|earlier| comparison.leave_out(earlier));
        if !comparison.is_empty() {
            self.definitions.get_or_insert_default().push((title, comparison));
        }
    }

    /// Whether it has anything that was not known before its code ran.
    pub fn has_more_than_code(&self) -> bool {
        let Preview { converted, overlaps } = &self.data;
        self.comparisons().next().is_some()
            || self.waiting.is_some()
            || !converted.is_empty()
            || !overlaps.is_empty()
    }

    /// What most needs a look comes first: findings, then definitions, then packages.
    pub fn write(&self, page: &mut Page) {
        if !self.heading.is_empty() {
            page.blank();
            page.wrapped("", "  ", &self.heading);
        }
        if page.is_for_an_agent() {
            return self.write_outline(page);
        }
        let is_code_settled = self.code.as_ref().is_some_and(CodeMove::is_accepted);
        if !is_code_settled {
            self.code.iter().for_each(|it| it.review.write(page));
            self.warnings.iter().for_each(|text| write_warning(page, text));
            self.notes.iter().for_each(|text| page.say(text));
        }
        self.facts.iter().for_each(|fact| fact.write(page));
        self.write_definitions(page);
        if !is_code_settled {
            self.packages.iter().for_each(|diff| diff.write(page));
            self.lowered.iter().for_each(|why| page.say(why));
        }
        write_data(page, &self.data);
        self.code.iter().for_each(|it| it.write_ending(page));
    }

    /// Which parts differ, in none of the server's or its package's words.
    fn write_outline(&self, page: &mut Page) {
        let packages = self.packages.iter().filter(|it| !it.is_empty()).map(|_| "packages");
        let parts = Vec::from_iter(self.facts.iter().map(|it| it.name).chain(packages));
        if !parts.is_empty() {
            page.say(format!("It differs in: {}.", parts.join(", ")));
        }
        self.write_definitions(page);
    }

    fn write_definitions(&self, page: &mut Page) {
        for (title, comparison) in self.definitions.iter().flatten().filter(|(_, it)| !it.is_empty()) {
            let style = if comparison.is_alarming() { Style::Warning } else { Style::Strong };
            page.wrapped("", "  ", &[style.of(format!("{title}{}", comparison.headline()))]);
            comparison.write(page);
        }
        if self.definitions.as_ref().is_some_and(Vec::is_empty) {
            page.say("No definition changes.");
        }
        if let Some((change, history)) = &self.waiting {
            page.say("Other code also ends the review of this change, which the pinned code has shown:");
            Review::remembering(change, history.clone()).write_diff(page);
        }
    }

    /// What each kind of finding in it means.
    pub fn write_how_to_judge(&self, page: &mut Page) {
        for kind in BTreeSet::from_iter(self.code.iter().flat_map(|it| &it.review.findings).map(|it| it.kind))
        {
            page.sentence(
                "  ",
                "     ",
                &[Style::Warning.of(format!("{kind}: ")), Style::Plain.of(kind.how_to_judge())],
            );
        }
    }

    pub fn write_changed_lines(&self, page: &mut Page) {
        let Some(code) = self.code.as_ref().filter(|_| !page.is_for_an_agent()) else { return };
        page.blank();
        page.wrapped("", "  ", &code.heading());
        code.review.write_changed_lines(page);
        self.packages.iter().for_each(|it| it.write_all(page));
    }
}

pub fn write_warning(page: &mut Page, text: &str) {
    page.wrapped("  ! ", "  ! ", &[Style::Warning.of(text)]);
}

fn write_data(page: &mut Page, Preview { converted, overlaps }: &Preview) {
    let mut write = |text: &str, files: [&PathBuf; 2]| {
        write_warning(page, text);
        // A path is not wrapped, so that it can be copied.
        files.iter().for_each(|file| page.line(&[Style::Plain.of(format!("    {}", file.display()))]));
    };
    for [own, theirs] in converted {
        write(
            "Its data has two forms. A version may read only one, and miss what was added to the other:",
            [own, theirs],
        );
    }
    for Overlap { own, shipped } in overlaps {
        write(
            "This release ships a file that the server has written to. Its own copy is used, and both are kept:",
            [own, shipped],
        );
    }
}
