//! The lines that differ between two releases of a package.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::files::{PackageFile, PackageFiles};
use super::finding::CodeFinding;
use super::roles::{is_aside, language_by_name};
use crate::base::secrets::without_secrets;
use crate::base::text::{Page, Style, shorten};

/// A longer line is minified. It is cut into statements, or one change would be all of it.
const LONGEST_LINE: usize = 500;
/// After this the diff is still right, and may be longer than need be.
const TIME_FOR_A_FILE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct ChangedFile {
    package: String,
    version: String,
    name: String,
    sides: [Option<PackageFile>; 2],
}

impl ChangedFile {
    pub(super) fn is_of(&self, package: &str) -> bool {
        self.package == package
    }

    pub(super) fn has(&self, finding: &CodeFinding) -> bool {
        self.is_of(&finding.package) && finding.file.as_ref() == Some(&self.name)
    }

    /// Code comes before tests, documents and data.
    pub(super) fn between(old: Option<&PackageFiles>, new: &PackageFiles) -> Vec<Self> {
        let names = BTreeSet::from_iter(new.files.keys().chain(old.iter().flat_map(|it| it.files.keys())));
        let of_name = |name: &String| Self {
            package: new.name.clone(),
            version: new.version.clone(),
            name: name.clone(),
            sides: [old, Some(new)].map(|it| it?.files.get(name).cloned()),
        };
        let differs =
            |it: &Self| it.sides[0].as_ref().map(|it| it.digest) != it.sides[1].as_ref().map(|it| it.digest);
        let mut files = Vec::from_iter(names.into_iter().map(of_name).filter(differs));
        files.sort_by_key(|it| is_aside(&it.name) || language_by_name(&it.name).is_none());
        files
    }

    /// `None` if either side is no text, or is a source map.
    fn texts(&self) -> Option<[String; 2]> {
        let text =
            |side: &Option<PackageFile>| side.as_ref().map_or(Some(String::new()), |it| it.text(&self.name));
        let [old, new] = (!self.name.ends_with(".map")).then_some(&self.sides)?;
        Some([text(old)?, text(new)?])
    }

    /// How many lines come and go. A line that only moves is neither.
    pub fn tally(&self) -> [usize; 2] {
        let ([old, new], mut balance) = (self.texts().unwrap_or_default(), HashMap::<&str, isize>::new());
        for (text, step) in [(&new, 1), (&old, -1)] {
            text.lines().for_each(|line| *balance.entry(line).or_default() += step);
        }
        [1, -1].map(|sign| balance.values().map(|it| (it * sign).max(0).unsigned_abs()).sum())
    }

    pub fn write(&self, page: &mut Page) {
        let texts = self.texts().filter(|_| self.sides[1].is_some());
        let state = match &self.sides {
            [_, None] => ", removed",
            _ if texts.is_none() => ", which is not shown: a binary, a source map, or too large",
            [None, _] => ", new",
            _ => "",
        };
        page.wrapped(
            "",
            "  ",
            &[Style::Strong.of(format!("{} {}: {}{state}", self.package, self.version, self.name))],
        );
        let Some([old, new]) = texts else { return };
        let [old, new] = [&old, &new].map(|text| pieces(text));
        let [old_pieces, new_pieces] =
            [&old, &new].map(|it| Vec::from_iter(it.iter().map(|(_, piece)| *piece)));
        let diff = TextDiff::configure().timeout(TIME_FOR_A_FILE).diff_slices(&old_pieces, &new_pieces);
        for group in diff.grouped_ops(2) {
            let first =
                group.first().and_then(|it| new.get(it.new_range().start)).map_or(1, |(line, _)| *line);
            page.line(&[Style::Faint.of(format!("  line {first}"))]);
            for change in group.iter().flat_map(|it| diff.iter_changes(it)) {
                let (margin, style, text) = match change.tag() {
                    ChangeTag::Equal => ("    ", Style::Faint, shorten(change.value(), 160)),
                    ChangeTag::Delete => ("  - ", Style::Removed, shorten(change.value(), LONGEST_LINE)),
                    ChangeTag::Insert => ("  + ", Style::Added, change.value().into()),
                };
                // The rest of a long line must not read as a line of code of its own.
                page.verbatim(margin, "  > ", &[style.of(without_secrets(&text.replace('\t', "    ")))]);
            }
        }
    }
}

/// Each with the number of its line.
fn pieces(text: &str) -> Vec<(usize, &str)> {
    let mut pieces = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        match line.len() > LONGEST_LINE {
            true => pieces.extend(line.split_inclusive([';', '{', '}']).map(|it| (number, it))),
            false => pieces.push((number, line)),
        }
    }
    pieces
}
