//! A move from one tree to another, as a person reads it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::base::text::{Page, Style, age, shorten};
use crate::cli::pager;
use crate::core::change::Comparison;
use crate::core::surface::{Approved, CodePin, Surface};
use crate::launch::runner::Package;
use crate::ops::Error;
use crate::packages::data::{Overlap, Preview};
use crate::packages::{Contents, Release, Warning};
use crate::store::{Server, Store};
use crate::trust::review::Review;

/// Shows a move, after any change whose review it would end.
pub fn show_with_waiting_change(
    store: &Store,
    server: &Server,
    write: impl Fn(&mut Page),
) -> Result<(), Error> {
    let waiting = store.read(|now| now.waiting(server))?.filter(|it| it.seen.is_some());
    let waiting = waiting.as_ref().map(|it| Review::with_history(it, store)).transpose()?;
    pager::show(|page| {
        if let Some(review) = &waiting {
            page.say("Other code also ends the review of this change, which the pinned code has shown:");
            review.write_diff(page);
            page.blank();
        }
        write(page);
    })
    .map(drop)
}

/// "1.2.0 (12 days old)"
pub fn dated(version: &str, release: Option<&Release>) -> String {
    let published = release.and_then(|it| it.published);
    published.map_or(version.into(), |time| format!("{version} ({} old)", age(time)))
}

/// Why an upgrade does not take the newest release. `config` has the entry that `asked` is from.
pub fn held_back(newest: &Release, cooldown: Timestamp, asked: &Package, config: &Path) -> String {
    let dated = dated(&newest.version, Some(newest));
    if newest.published > Some(cooldown) && asked.exact_version().is_none() {
        format!("{dated} is inside the cooldown.")
    } else if asked.is_open() || asked.tag().is_some() {
        format!("Its installer passes over {dated}, which may need a newer runtime or a build.")
    } else {
        format!("For {dated}, first take the version out of its entry in {}.", config.display())
    }
}

/// The registry's word against a release, as a sentence.
pub fn warning(release: Option<&Release>) -> Option<String> {
    let warning @ (Warning::Deprecated(reason) | Warning::Withdrawn(reason)) = release?.warning.as_ref()?;
    let reason = if reason.is_empty() { String::new() } else { format!(": {}", shorten(reason, 300)) };
    Some(format!("{} is {}{reason}", release?.version, warning.kind()))
}

pub fn write_warning(page: &mut Page, text: &str) {
    page.wrapped("  ! ", "  ! ", &[Style::Warning.of(text)]);
}

pub fn write_data(page: &mut Page, Preview { converted, overlaps }: &Preview) {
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

pub fn write_versions(
    page: &mut Page,
    server: &Server,
    (from, old): (&CodePin, Option<&Release>),
    (to, new): (&CodePin, Option<&Release>),
) {
    let (before, after) = (dated(&from.package.version, old), dated(&to.package.version, new));
    let versions = if from.package.version == to.package.version {
        format!("still {after}")
    } else {
        format!("{before} -> {after}")
    };
    page.blank();
    let heading = Style::Strong.of(format!(": {} {versions}", to.package.name));
    page.wrapped("", "  ", &[Style::Warning.of(server.to_string()), heading]);
    let mut warnings: Vec<_> = [old, new].into_iter().filter_map(warning).collect();
    warnings.dedup();
    warnings.iter().for_each(|text| write_warning(page, text));
}

/// A tree can have hundreds, so each sort of change is one paragraph.
pub fn write_dependencies(page: &mut Page, main: &str, before: &Contents, after: &Contents) {
    let mut versions = BTreeMap::<&str, [Vec<&str>; 2]>::new();
    for (side, contents) in [before, after].into_iter().enumerate() {
        for (name, version) in
            contents.keys().filter_map(|it| it.split_once(' ')).filter(|(name, _)| *name != main)
        {
            versions.entry(name).or_default()[side].push(version);
        }
    }
    let [mut added, mut changed, mut removed] = [Vec::new(), Vec::new(), Vec::new()];
    for (name, sides) in versions.iter().filter(|(_, [old, new])| old != new) {
        match sides.each_ref().map(|versions| versions.join(" and ")) {
            [old, new] if old.is_empty() => added.push(format!("{name} {new}")),
            [_, new] if new.is_empty() => removed.push((*name).to_owned()),
            [old, new] => changed.push(format!("{name} {old} -> {new}")),
        }
    }
    if [&added, &changed, &removed].iter().all(|list| list.is_empty()) {
        return page.say("No dependency changes.");
    }
    page.line(&[Style::Strong.of("dependencies")]);
    for (margin, style, list) in
        [("  + ", Style::Added, added), ("  ~ ", Style::Plain, changed), ("  - ", Style::Removed, removed)]
    {
        if !list.is_empty() {
            page.list(margin, style, &list);
        }
    }
}

/// What several surfaces have in common is shown once.
pub fn write_definitions<'a>(
    page: &mut Page,
    approved: &Approved,
    surfaces: impl Iterator<Item = &'a Surface>,
) {
    let mut shown = Vec::<Comparison>::new();
    for surface in surfaces.filter(|surface| !approved.matches(surface)) {
        let mut comparison = Comparison::new(Some(approved), surface);
        shown.iter().for_each(|earlier| comparison.leave_out(earlier));
        if !comparison.is_empty() {
            let title = if shown.is_empty() { "definitions" } else { "for another client or entry also" };
            let style = if comparison.is_alarming() { Style::Warning } else { Style::Strong };
            page.wrapped("", "  ", &[style.of(format!("{title}: {}", comparison.headline()))]);
            comparison.write(page);
            shown.push(comparison);
        }
    }
    if shown.is_empty() {
        page.say("No definition changes.");
    }
}
