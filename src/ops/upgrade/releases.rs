//! Releases, in the words of an upgrade's proposal.

use std::path::Path;

use jiff::Timestamp;

use crate::base::text::{Style, age, shorten};
use crate::core::surface::CodePin;
use crate::launch::runner::Package;
use crate::packages::{Release, ReleaseWarning};
use crate::store::Server;
use crate::trust::Proposal;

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
    let warning @ (ReleaseWarning::Deprecated(reason) | ReleaseWarning::Withdrawn(reason)) =
        release?.warning.as_ref()?;
    let reason = if reason.is_empty() { String::new() } else { format!(": {}", shorten(reason, 300)) };
    Some(format!("{} is {}{reason}", release?.version, warning.kind()))
}

/// A proposal that has only its heading, and what the registry says against either release.
pub fn moving(
    server: &Server,
    (from, old): (&CodePin, Option<&Release>),
    (to, new): (&CodePin, Option<&Release>),
) -> Proposal {
    let (before, after) = (dated(&from.package.version, old), dated(&to.package.version, new));
    let versions = if from.package.version == to.package.version {
        format!("still {after}")
    } else {
        format!("{before} -> {after}")
    };
    let heading = vec![
        Style::Warning.of(server.to_string()),
        Style::Strong.of(format!(": {} {versions}", to.package.name)),
    ];
    let mut warnings: Vec<_> = [old, new].into_iter().filter_map(warning).collect();
    warnings.dedup();
    Proposal { heading, warnings, ..Proposal::default() }
}
