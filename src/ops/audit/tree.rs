//! What has become of the tree that an entry runs from, and of its server's data.

use super::staleness::check_news;
use super::{Finding, FindingKind, ServerEntry};
use crate::base::advice::{Commands, Problem};
use crate::core::surface::PackageTree;
use crate::packages::data::{ServerData, TWO_COPIES, conflicts};
use crate::packages::installed::{TreeOwner, has_fetched_code, has_unfinished_install};
use crate::packages::{PackageRequest, TreeFile};
use crate::store::{Server, Store};
use crate::trust::code_pin::PinnedPackages;
use crate::trust::lock::LockEntry;

/// Among what is not pinned.
pub const FETCHED_CODE: &str = "code that it fetches for itself";

pub fn check_tree(it: &mut ServerEntry, store: &Store, commands: &Commands) -> Vec<Finding> {
    let server = &if it.entry.wrapper().is_some() { it.server() } else { Server::named(it.name()) };
    let owner = TreeOwner { store, server, is_under_lock: it.lock_entry.is_some() };
    let kept_aside = |folder: &std::path::PathBuf| {
        let cause = format!("{TWO_COPIES}; it goes on with one, and the other is in {}", folder.display());
        (FindingKind::TwoCopies, Problem::new(cause, "take what you need from that folder, and delete it"))
    };
    let mut problems: Vec<_> = conflicts(store, server).iter().map(kept_aside).collect();
    let pinned = || Some(PinnedPackages { store, server }.tree_file(&it.code.pinned()?.code.package));
    if let Some(tree @ TreeFile { package, .. }) =
        &it.lock_entry.as_ref().and_then(LockEntry::tree).or_else(pinned)
    {
        problems.extend(check_news(it, tree, store, commands));
        it.not_pinned.extend(has_fetched_code(owner, package).then(|| FETCHED_CODE.into()));
        problems.extend(coming_conflicts(ServerData { owner, package: &package.name }));
        problems.extend(unfinished_install(owner, package, commands));
        problems.extend(passed_over_copy(it, package, commands));
    }
    problems.into_iter().map(|(kind, problem)| Finding::about(it, kind, problem)).collect()
}

type Flaw = (FindingKind, Problem);

fn coming_conflicts(data: ServerData) -> Option<Flaw> {
    let first = data.coming_conflicts().ok()?.into_iter().next()?;
    let cause = format!("{TWO_COPIES}; it goes on with one, and the other is {}", first.display());
    Some((
        FindingKind::TwoCopies,
        Problem::new(cause, "restart it in every client, which sets the other copy aside"),
    ))
}

fn unfinished_install(owner: TreeOwner, package: &PackageTree, commands: &Commands) -> Option<Flaw> {
    let command = if owner.is_under_lock { "lock --install" } else { "wrap" };
    let problem = Problem::new("its install is still running, or was interrupted", commands.run(command));
    has_unfinished_install(&owner.home(package)).then_some((FindingKind::NotInstalled, problem))
}

fn passed_over_copy(it: &ServerEntry, package: &PackageTree, commands: &Commands) -> Option<Flaw> {
    let spec = it.entry.filled(&it.location, &it.entry.project_folder(&it.location))?.spec;
    let cause = PackageRequest::of(spec.command()?).ok()??.passed_over_copy(package)?;
    let upgrade = if it.lock_entry.is_some() { "lock --upgrade" } else { "upgrade" };
    let next = format!("to run the project's version, write it in the entry and {}", commands.run(upgrade));
    Some((FindingKind::ProjectHasOtherVersion, Problem::new(cause, next)))
}
