//! What `wrap` makes of the sandbox's options for one entry.

use super::{ConfigOwner, Entry, Location};
use crate::base::variables::has_variable;
use crate::options::{EffectiveOptions, GRANTS, OptionSource, WrittenOptions};

/// A person's own config starts its servers anywhere, so a path from here is made whole. `.` stays each client's folder.
pub fn placed(asked: &WrittenOptions, location: &Location) -> WrittenOptions {
    let whole = |path: &str| {
        let stays = location.owner == ConfigOwner::Project
            || path == "."
            || path.starts_with('~')
            || has_variable(path);
        let whole = std::path::absolute(path).ok().filter(|it| !stays && it.exists());
        whole.and_then(|it| it.into_os_string().into_string().ok()).unwrap_or(path.into())
    };
    asked.mapped("--allow-read", whole).mapped("--allow-write", whole)
}

/// The options that were `asked` for, for an entry that has those `present` and so far comes to `in_force`.
pub fn for_entry(
    asked: &WrittenOptions,
    entry: &Entry,
    present: &WrittenOptions,
    in_force: Option<&EffectiveOptions>,
) -> WrittenOptions {
    let has = |switch: fn(&EffectiveOptions) -> bool| in_force.is_some_and(switch);
    let mut options = asked.kept(|option| !GRANTS.contains(&option));
    let is_sandboxed = asked.has("--sandbox") || present.has("--sandbox") || has(|it| it.options.sandbox);
    for grant in GRANTS.into_iter().filter(|grant| is_sandboxed && asked.has(grant)) {
        // An entry's list takes the place of a policy's, so it has to begin with that.
        let of_policy = in_force.iter().flat_map(|it| &it.settings).filter(|it| {
            it.name() == &grant[2..]
                && matches!(it.source, OptionSource::Policy { .. })
                && !present.has(grant)
        });
        let before = of_policy.flat_map(|it| it.values());
        for value in before.chain(present.values(grant)).chain(asked.values(grant)) {
            if !options.values(grant).any(|known| known == value) {
                options.add(grant, Some(value));
            }
        }
    }
    // A runner could fetch nothing in there, so the server runs from a tree.
    let runs_package = entry.target().is_some_and(|it| it.runs_package());
    let is_decided =
        ["--lock", "--pin-code", "--no-pin-code"].iter().any(|it| asked.has(it) || present.has(it));
    if asked.has("--sandbox")
        && runs_package
        && !is_decided
        && !has(|it| it.options.pin_code || it.options.lock.is_some())
    {
        options.add("--pin-code", None::<String>);
    }
    options
}
