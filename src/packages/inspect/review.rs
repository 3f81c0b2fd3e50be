//! The outcome of reading a new tree, and how it is shown.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::finding::CodeFinding;
use super::lines::ChangedFile;
use super::published::ADVISORIES;
use crate::base::parallel::{cores, side_by_side};
use crate::base::text::{Page, Style, count, in_words, shorten};
use crate::packages::TreeRelease;
use crate::packages::registry::{Advisory, Unanswered};

const MOST_FIXES_SHOWN: usize = 3;

#[derive(Clone, Default)]
pub struct CodeReview {
    /// The server's own package.
    pub(super) main: String,
    pub findings: Vec<CodeFinding>,
    /// All that the new tree has.
    pub advisories: Vec<Advisory>,
    /// The advisories that only the approved tree has.
    pub(super) fixed: Vec<Advisory>,
    /// The other advisories that are no finding.
    pub(super) remaining: Vec<Advisory>,
    /// The checks that a registry does not offer.
    pub(super) not_offered: BTreeSet<&'static str>,
    /// By cause, what could not be checked.
    pub(super) failed: BTreeMap<String, BTreeSet<String>>,
    /// Of the server's own package, if that is another release.
    pub published: Option<Timestamp>,
    /// Before and now, if those differ.
    pub(super) publishers: Option<(String, String)>,
    pub(super) files: Vec<ChangedFile>,
    /// The new dependencies, by the package that has brought them in.
    pub(super) needs: BTreeMap<String, BTreeSet<String>>,
    /// How many lines come and go.
    pub(super) lines: [usize; 2],
}

impl CodeReview {
    pub(super) fn set_code(&mut self, findings: Vec<CodeFinding>, mut files: Vec<ChangedFile>) {
        // Among thousands, those with a finding are the ones that a person has come to read.
        files.sort_by_cached_key(|file| (!file.is_of(&self.main), !findings.iter().any(|it| file.has(it))));
        let tallies = side_by_side(&files, cores(), ChangedFile::tally);
        self.lines = [0, 1].map(|side| tallies.iter().map(|it| it[side]).sum());
        (self.findings, self.files) = (findings, files);
    }

    /// Adds what the registry said to what the code showed.
    pub(super) fn take_in(&mut self, mut published: Self) {
        self.findings.append(&mut published.findings);
        self.findings.sort_by_key(|it| (it.kind, it.package != self.main));
        published
            .failed
            .into_iter()
            .for_each(|(cause, checks)| self.failed.entry(cause).or_default().extend(checks));
        (self.fixed, self.remaining, self.not_offered) =
            (published.fixed, published.remaining, published.not_offered);
        (self.published, self.publishers) = (published.published, published.publishers);
        self.advisories = published.advisories;
    }

    pub(super) fn note_unanswered(&mut self, check: &'static str, why: Unanswered) {
        match why {
            Unanswered::NotOffered => self.not_offered.insert(check),
            Unanswered::Failed(cause) => self.failed.entry(cause).or_default().insert(check.into()),
        };
    }

    pub(super) fn note_unread(&mut self, release: &TreeRelease, why: Unanswered) {
        let cause = match why {
            Unanswered::NotOffered => "no registry that is set up here gives its archive".into(),
            Unanswered::Failed(cause) => cause,
        };
        self.failed.entry(cause).or_default().insert(format!(
            "the code of {} {}",
            release.name,
            shorten(&release.version, 60)
        ));
    }

    /// For a tree that cannot be read at all.
    pub fn of_failure(cause: &str) -> Self {
        Self { failed: [(cause.into(), ["its code".into()].into())].into(), ..Self::default() }
    }

    /// Why a person should look, each reason once. Empty if the rules saw nothing.
    pub fn concerns(&self) -> Vec<String> {
        let kinds = BTreeSet::from_iter(self.findings.iter().map(|it| it.kind));
        kinds
            .iter()
            .map(ToString::to_string)
            .chain((!self.failed.is_empty()).then(|| "check-failed".into()))
            .collect()
    }

    pub fn has_changed_files(&self) -> bool {
        !self.files.is_empty()
    }

    pub fn write(&self, page: &mut Page) {
        for finding in &self.findings {
            let needing = self.needs.iter().filter(|(_, new)| new.contains(&finding.package));
            finding.write(page, &self.main, &in_words(needing.map(|(name, _)| name)));
        }
        for (cause, checks) in &self.failed {
            let checks = shorten(&Vec::from_iter(checks.iter().cloned()).join(", "), 300);
            page.wrapped(
                "  ! ",
                "  |   ",
                &[Style::Warning.of("check-failed  "), Style::Plain.of(format!("{checks}: {cause}"))],
            );
        }
        let mut remark = |style: Style, text: String| page.wrapped("  ", "    ", &[style.of(text)]);
        if let Some((old, new)) = &self.publishers {
            remark(
                Style::Warning,
                format!("Published by {}, and before by {}.", shorten(new, 60), shorten(old, 60)),
            );
        }
        for it in self.fixed.iter().take(MOST_FIXES_SHOWN) {
            remark(
                Style::Added,
                format!("Fixes an advisory in {} {}: {}", it.package, it.version, it.summary()),
            );
        }
        if let Some(more @ 1..) = self.fixed.len().checked_sub(MOST_FIXES_SHOWN) {
            remark(Style::Added, format!("Fixes {more} more."));
        }
        if !self.remaining.is_empty() {
            let names =
                Vec::from_iter(BTreeSet::from_iter(self.remaining.iter().map(|it| it.package.as_str())))
                    .join(", ");
            remark(
                Style::Plain,
                format!(
                    "It has {} that this does not change, in {}.",
                    count(self.remaining.len(), "advisory"),
                    shorten(&names, 200)
                ),
            );
        }
    }

    pub fn has_no_source_of_advisories(&self) -> bool {
        self.not_offered.contains(ADVISORIES)
    }

    /// `command` shows the lines.
    pub fn write_extent(&self, page: &mut Page, command: Option<&str>) {
        let [added, removed] = self.lines;
        if self.has_changed_files() {
            let extent = format!(
                "{}, +{added} -{removed} lines{}",
                count(self.files.len(), "file"),
                if command.is_some() { ": " } else { "" }
            );
            page.line(&[Style::Plain.of(extent), Style::Strong.of(command.unwrap_or_default())]);
        }
        if !self.not_offered.is_empty() {
            let checks = Vec::from_iter(self.not_offered.iter().copied()).join(" and ");
            page.wrapped(
                "",
                "",
                &[Style::Faint.of(format!("Not checked: {checks}, which its registry does not give."))],
            );
        }
    }

    /// The server's own package comes first.
    pub fn write_changed_lines(&self, page: &mut Page) {
        self.files.iter().for_each(|it| it.write(page));
    }

    pub fn to_json(&self) -> Value {
        let failed = self
            .failed
            .iter()
            .flat_map(|(cause, checks)| checks.iter().map(move |it| json!({ "check": it, "cause": cause })));
        json!({
            "findings": self.findings,
            "fixes": self.fixed,
            "notOffered": self.not_offered,
            "failedChecks": Vec::from_iter(failed),
            "publisher": self.publishers.as_ref().map(|(old, new)| json!({ "old": old, "new": new })),
        })
    }
}
