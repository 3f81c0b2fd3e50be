//! Orders a review: the riskiest first, and a change that many definitions share once.

use std::collections::HashMap;

use serde_json::Value;

use super::edit::Edit;
use super::words::ShortEdit;
use super::{Difference, Label};
use crate::base::text::escaped;

/// From this many definitions on, edits at one path are shown together.
const MANY: usize = 3;

pub enum Section<'a> {
    /// Something added, or the instructions removed.
    Whole(&'a Difference),
    Removed(Vec<&'a Difference>),
    Own(&'a Difference, Vec<&'a Edit>),
    /// Edits at one path, in definitions that have the same signals.
    Shared(Vec<EditGroup<'a>>),
}

/// The same edit, in each of these definitions.
pub struct EditGroup<'a> {
    /// That of the first.
    pub edit: &'a Edit,
    /// Present if the edits are the same only in this, and their unchanged words differ.
    pub gist: Option<ShortEdit>,
    pub differences: Vec<&'a Difference>,
}

#[derive(PartialEq, Eq, Hash)]
enum GroupKey<'a> {
    Whole(&'a Edit),
    Words(ShortEdit),
}

fn gist_of(edit: &Edit) -> Option<ShortEdit> {
    let text = |side: &'_ Option<Value>| side.as_ref().and_then(Value::as_str).map(escaped);
    Some(ShortEdit::of(&text(&edit.old)?, &text(&edit.new)?))
}

impl Section<'_> {
    fn risk(&self) -> Option<Label> {
        let signal = |difference: &Difference| difference.signals.first().map(|it| it.label);
        match self {
            Self::Whole(difference) => difference.labels.first().copied(),
            Self::Removed(_) => Some(Label::Removed),
            Self::Own(difference, edits) => {
                edits.iter().map(|edit| difference.subject.label_of(edit)).chain(signal(difference)).min()
            }
            Self::Shared(groups) => groups
                .iter()
                .map(|it| it.differences[0].subject.label_of(it.edit))
                .chain(signal(groups[0].differences[0]))
                .min(),
        }
    }

    fn has_new_text(&self) -> bool {
        match self {
            Self::Whole(difference) => difference.new.is_some(),
            Self::Removed(_) => false,
            Self::Own(_, edits) => edits.iter().any(|it| it.new.is_some()),
            Self::Shared(groups) => groups.iter().any(|it| it.edit.new.is_some()),
        }
    }
}

pub fn sections(differences: &[Difference]) -> Vec<Section<'_>> {
    let edited = || differences.iter().filter(|it| it.old.is_some() && it.new.is_some());
    let place =
        |it: &Difference, edit: &Edit| (it.subject, edit.path.clone(), edit.verb(), it.signals.clone());
    let mut counts: HashMap<_, usize> = HashMap::new();
    edited().for_each(|it| it.edits.iter().for_each(|edit| *counts.entry(place(it, edit)).or_default() += 1));

    let mut sections = Vec::new();
    let (mut shared, mut by_place, mut by_likeness) =
        (Vec::<Vec<EditGroup>>::new(), HashMap::new(), HashMap::new());
    for difference in edited() {
        // A page's findings stand under its own heading.
        let is_shared =
            |edit: &&Edit| counts[&place(difference, edit)] >= MANY && difference.findings.is_empty();
        let (common, own): (Vec<_>, Vec<_>) = difference.edits.iter().partition(is_shared);
        for edit in common {
            let section = *by_place.entry(place(difference, edit)).or_insert_with(|| {
                shared.push(Vec::new());
                shared.len() - 1
            });
            let (groups, gist) = (&mut shared[section], gist_of(edit));
            let likeness = gist.clone().map_or(GroupKey::Whole(edit), GroupKey::Words);
            let group = *by_likeness.entry((section, likeness)).or_insert_with(|| {
                groups.push(EditGroup { edit, gist: None, differences: Vec::new() });
                groups.len() - 1
            });
            if groups[group].edit != edit {
                groups[group].gist = gist;
            }
            groups[group].differences.push(difference);
        }
        sections.extend((!own.is_empty()).then_some(Section::Own(difference, own)));
    }
    sections.extend(shared.into_iter().map(Section::Shared));
    sections.extend(differences.iter().filter(|it| it.old.is_none()).map(Section::Whole));
    let removed: Vec<_> = differences.iter().filter(|it| it.new.is_none()).collect();
    sections.extend(removed.chunk_by(|a, b| a.subject == b.subject).map(|of_a_kind| match of_a_kind {
        [only] => Section::Whole(only),
        several => Section::Removed(several.to_vec()),
    }));
    // A new SDK can drop a title from every parameter, which would bury the one sentence that is new.
    sections.sort_by_cached_key(|it| (it.risk(), !it.has_new_text()));
    sections
}
