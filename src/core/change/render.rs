//! The diff that a person reads. Unchanged words may be left out; changed ones never are.

use serde_json::Value;

use super::edit::{Edit, Step};
use super::marks::both_sides;
use super::section::{EditGroup, Section, sections};
use super::value::{Highlights, Outline, inline};
use super::words::{Piece, ShortEdit, pieces};
use super::{Comparison, Difference, Label, Subject};
use crate::base::text::{Page, Span, Style, count, quoted, shorten, shown_name, spelled_out};
use crate::core::surface::{AppPage, Kind};

/// Up to this length, two lines are easier to read than marks inside one.
const SHORT: usize = 100;
/// How many of the words behind one label are repeated above the diff.
const QUOTED: usize = 5;

impl Comparison {
    pub fn write(&self, page: &mut Page) {
        if page.is_for_an_agent() {
            return page.say("Only a person can read the text, in their own terminal.");
        }
        for section in sections(&self.0) {
            match section {
                Section::Whole(difference) => write_whole(page, difference),
                Section::Removed(differences) => write_shared_heading(page, &differences, "removed"),
                Section::Own(difference, edits) => {
                    write_heading(page, difference);
                    edits
                        .into_iter()
                        .for_each(|edit| write_edit(page, &edit.path_text(), edit, &difference.ink()));
                }
                Section::Shared(groups) => write_shared(page, &groups),
            }
        }
        self.0.iter().for_each(|difference| write_warnings(page, difference));
    }
}

impl Difference {
    fn ink(&self) -> Highlights {
        Highlights::marking(self.signals.iter().map(|signal| signal.words.as_str()))
    }
}

fn write_heading(page: &mut Page, difference: &Difference) {
    let title = match difference.subject {
        Subject::Instructions => "instructions: ".into(),
        Subject::Definition(kind) => format!("{} {}: ", kind.noun(), shown_name(&difference.name)),
    };
    let mut spans = vec![Style::Strong.of(title)];
    for (number, label) in difference.labels.iter().enumerate() {
        spans.push(Style::Plain.of(if number == 0 { "" } else { ", " }));
        spans.push(if label.is_signal() { Style::Warning } else { Style::Plain }.of(label.to_string()));
    }
    page.verbatim("", "  > ", &spans);
    write_signals(page, difference);
    write_findings(page, difference);
}

/// All that a new page does is a finding, so those come without their lines.
fn write_findings(page: &mut Page, difference: &Difference) {
    let mut findings = Vec::from_iter(&difference.findings);
    findings.sort_by_key(|it| &it.kind);
    for alike in findings.chunk_by(|a, b| a.kind == b.kind && difference.old.is_none()) {
        let values = Vec::from_iter(alike.iter().map(|it| it.value.as_str())).join("; ");
        let mut spans = vec![Style::Warning.of(format!("{}  ", alike[0].kind)), Style::Strong.of(values)];
        let only = alike.first().filter(|_| alike.len() == 1);
        spans.extend(only.map(|it| Style::Plain.of(format!("  line {}", it.line))));
        page.wrapped("  ! ", "  |   ", &spans);
        if let Some(only) = only.filter(|it| !it.text.is_empty()) {
            page.wrapped("      + ", "      +   ", &[Style::Added.of(&only.text)]);
        }
    }
}

fn write_signals(page: &mut Page, difference: &Difference) {
    for signals in difference.signals.chunk_by(|a, b| a.label == b.label) {
        let quote = |words: &str| match words.trim() {
            "" if words.len() > 1 => format!("{} of blank space", count(words.chars().count(), "character")),
            _ if signals[0].label == Label::HiddenCharacters => spelled_out(&quoted(&shorten(words, 80))),
            _ => quoted(&shorten(words, 80)),
        };
        let mut quotes: Vec<_> = signals.iter().take(QUOTED).map(|signal| quote(&signal.words)).collect();
        quotes.extend((signals.len() > QUOTED).then(|| format!("and {} more", signals.len() - QUOTED)));
        page.verbatim(
            "  ! ",
            "  |   ",
            &[Style::Warning.of(format!("{}: {}", signals[0].label, quotes.join(", ")))],
        );
    }
}

fn write_whole(page: &mut Page, difference: &Difference) {
    write_heading(page, difference);
    let ink = difference.ink();
    if let Some(new) = &difference.new {
        Outline { page, margin: "  + ", style: Style::Added, ink: &ink }.definition(difference.subject, new);
    }
    for edit in difference.edits.iter().filter(|edit| matches!(edit.path[..], [Step::File(_)])) {
        write_edit(page, &edit.path_text(), edit, &ink);
    }
}

/// What the diff above cannot show.
fn write_warnings(page: &mut Page, difference: &Difference) {
    let mut warn = |text: String| page.verbatim("! ", "!   ", &[Style::Warning.of(text)]);
    for uri in &difference.unread {
        let causes =
            "it was not read, or is binary, too large, too slow in coming or not what its digest says";
        warn(format!("not shown: the text of {}, because {causes}", quoted(uri)));
    }
    let (name, is_page) =
        (shown_name(&difference.name), difference.subject == Subject::Definition(Kind::AppPage));
    if difference.unpins_content() {
        warn(format!(
            "Approving this lets any {} {name} pass.",
            if is_page { "code of page" } else { "answer of prompt" }
        ));
    }
    if !difference.outside_scripts.is_empty() {
        let places = Vec::from_iter(difference.outside_scripts.iter().map(|it| quoted(it))).join(", ");
        warn(format!("not pinned: the scripts that page {name} loads from {places}"));
    }
    if is_page
        && difference.new.as_ref().is_some_and(|it| it.get("text").is_none() && it.get("content").is_some())
        && !AppPage::is_name_of_entry(&difference.name)
    {
        warn(format!(
            "not shown: the code of page {name}, which is too large to read. The rules found {} in it.",
            count(difference.findings.len(), "new thing")
        ));
    }
}

fn names(differences: &[&Difference]) -> String {
    differences.iter().map(|difference| shown_name(&difference.name)).collect::<Vec<_>>().join(", ")
}

fn write_shared_heading(page: &mut Page, differences: &[&Difference], what: &str) {
    let title = format!("{}: {what}", count(differences.len(), differences[0].subject.noun()));
    page.verbatim(
        "",
        "  > ",
        &[Style::Strong.of(title), Style::Faint.of(format!(" ({})", names(differences)))],
    );
}

/// Edits at one path, each with the definitions that have it.
fn write_shared(page: &mut Page, groups: &[EditGroup]) {
    let EditGroup { edit, differences, .. } = &groups[0];
    let (what, ink) = (format!("{} {}", edit.path_text(), edit.verb()), differences[0].ink());
    if groups.len() == 1 {
        write_shared_heading(page, differences, &what);
    } else {
        let total = groups.iter().map(|it| it.differences.len()).sum();
        let title = format!("{}: {what}", count(total, differences[0].subject.noun()));
        page.verbatim("", "  > ", &[Style::Strong.of(title)]);
    }
    write_signals(page, differences[0]);
    for EditGroup { edit, gist, differences } in groups {
        let place = if groups.len() == 1 { String::new() } else { names(differences) };
        match gist {
            Some(gist) => {
                write_place(page, &place);
                page.verbatim("    ~ ", "    ~ ", &both_sides(gist, &ink));
            }
            None => write_edit(page, &place, edit, &ink),
        }
    }
}

fn write_place(page: &mut Page, place: &str) {
    if !place.is_empty() {
        page.verbatim("  ", "  > ", &[Style::Plain.of(place)]);
    }
}

fn write_edit(page: &mut Page, place: &str, edit: &Edit, ink: &Highlights) {
    let mut whole = |margin, style, value| Outline { page, margin, style, ink }.value(place, value, 0);
    match (&edit.old, &edit.new) {
        (Some(old), Some(new)) => write_replacement(page, place, old, new, ink),
        (Some(old), None) => whole("  - ", Style::Removed, old),
        (None, Some(new)) => whole("  + ", Style::Added, new),
        (None, None) => {}
    }
}

fn write_replacement(page: &mut Page, place: &str, old: &Value, new: &Value, ink: &Highlights) {
    let (old_text, new_text) = (inline(old), inline(new));
    let pieces = pieces(&old_text, &new_text);
    let kept: usize =
        pieces.iter().map(|piece| if let Piece::Same(text) = piece { text.len() } else { 0 }).sum();
    let short = old_text.len().max(new_text.len()) <= SHORT;
    let rewritten = kept * 2 < old_text.len() && !pieces.iter().any(Piece::looks_unchanged);
    write_place(page, place);
    if short {
        page.verbatim("    - ", "    - ", &one_side(&pieces, Style::Removed, &Highlights::default()));
        page.verbatim("    + ", "    + ", &one_side(&pieces, Style::Added, ink));
    } else if rewritten {
        Outline { page, margin: "    - ", style: Style::Removed, ink: &Highlights::default() }
            .value("", old, 0);
        Outline { page, margin: "    + ", style: Style::Added, ink }.value("", new, 0);
    } else {
        page.verbatim("    ~ ", "    ~ ", &both_sides(&ShortEdit::in_context(&pieces), ink));
    }
}

fn one_side(pieces: &[Piece], side: Style, ink: &Highlights) -> Vec<Span> {
    let spans = |piece: &Piece| match &piece.told_apart() {
        Piece::Same(text) => vec![Style::Plain.of(text)],
        Piece::Changed { old, new } => ink.spans(side, if side == Style::Added { new } else { old }),
        Piece::Gap => Vec::new(),
    };
    pieces.iter().flat_map(spans).collect()
}
