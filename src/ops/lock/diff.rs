//! Compares two locks, for what a pull request changes. It runs nothing, and reads no config.

use std::path::Path;

use super::{Assessment, LockStatus, facts};
use crate::base::advice::Problem;
use crate::packages::TreeContents;
use crate::trust::Fact;
use crate::trust::lock::{Lock, LockedCode, LockedLaunch, trees_folder};

pub fn compare_locks((old_path, old): (&Path, &Lock), (new_path, new): (&Path, &Lock)) -> Vec<Assessment> {
    // A tree's file is named by its digest, so either folder will do.
    let contents = |code: &LockedCode| {
        let Some(package) = &code.package else { return Some(TreeContents::new()) };
        let tree = [new_path, old_path].iter().find_map(|lock| package.read_tree(&trees_folder(lock)).ok());
        tree.map(|tree| package.contents(&tree))
    };
    let mut assessments = Vec::from_iter(of_project(old, new));
    let mut compared = Vec::new();
    for (name, locked) in new.launches() {
        let kin = old.launches_of(name);
        let before = before(locked, kin);
        compared.extend(before);
        assessments.push(Assessment::between(name, (before, kin.first()), locked.clone(), contents));
    }
    for (name, gone) in old.launches().filter(|(_, it)| !compared.iter().any(|seen| std::ptr::eq(*seen, *it)))
    {
        let problem =
            Problem::new("it is in the old lock and not in the new one", "check that no config starts it so");
        let configs = gone.configs.clone();
        assessments
            .push(Assessment { configs, ..Assessment::of_problem(name, LockStatus::Removed, problem) });
    }
    Assessment::tell_apart(&mut assessments);
    assessments
}

fn before<'a>(new: &LockedLaunch, kin: &'a [LockedLaunch]) -> Option<&'a LockedLaunch> {
    let shares_a_config = |it: &LockedLaunch| it.configs.iter().any(|config| new.configs.contains(config));
    let is_alike = |it: &LockedLaunch| (&it.redacted, &it.setup) == (&new.redacted, &new.setup);
    kin.iter()
        .filter(|it| shares_a_config(it) || is_alike(it))
        .min_by_key(|it| (!shares_a_config(it), !is_alike(it)))
}

/// Beside the policy, what only an edit by hand would change.
fn of_project(old: &Lock, new: &Lock) -> Option<Assessment> {
    let lines =
        |it: &Lock| Vec::from_iter((!it.root.is_empty()).then(|| format!("its project is at {}", it.root)));
    let root = Fact::between("lock", &lines(old), &lines(new));
    Assessment::of_project(facts::of_project(old, new).into_iter().chain(root).collect())
}
