//! What has to be done to one folder's data for it to have another's. Nothing is changed here.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::folder::{Content, DataFolder, Snapshot};
use super::lines::JsonLines;
use super::renamed::{converted_files, renamed_files};

const JOURNALS: [&str; 2] = ["-wal", "-journal"];

#[derive(Debug, PartialEq)]
pub enum Step {
    /// The two names differ where a release has renamed the file.
    Copy {
        from: String,
        to: String,
    },
    Delete(String),
    /// To what the install had: its file of that name, or none.
    Revert(String),
    Join {
        name: String,
        text: String,
    },
    /// The source's file is kept beside the store's other conflicts.
    KeepBoth(String),
}

/// Makes the data of `to` that of `from`.
pub fn mirror(from: &DataFolder, to: &DataFolder) -> Vec<Step> {
    // A tree that never had a file says nothing of its deletion.
    let stays = |name: &str| to.content(name) == Some(Content::Deleted) && !from.has(name);
    // A release that converts its data leaves the one before with the file that it can read.
    let converted: Vec<_> = converted_files(from, to).into_iter().map(|[own, _]| own).collect();
    let mut before = to.files.clone();
    before.retain(|name, _| from.files.contains_key(name) || !(stays(name) || converted.contains(name)));
    catch_up(from, &before, to, Path::new(""))
}

/// Gives `to` what has changed in `from` since it had `before`. `bases` has copies of files by their digests.
pub fn catch_up(from: &DataFolder, before: &Snapshot, to: &DataFolder, bases: &Path) -> Vec<Step> {
    let renamed = renamed_files(from, to);
    let mut groups = BTreeMap::<&str, BTreeSet<&str>>::new();
    for name in from.files.keys().chain(before.keys()).chain(to.files.keys()) {
        if !renamed.values().any(|it| it == name) {
            groups.entry(group_of(name, [from, to])).or_default().insert(name);
        }
    }
    let mut steps = Vec::new();
    for names in groups.values() {
        let file = |&name: &&str| {
            let target = renamed.get(name).map_or(name, String::as_str);
            let base = before.get(name).or(before.get(target)).copied();
            Versions { name: name.into(), target: target.into(), theirs: from.content(name), base }
        };
        steps.extend(steps_for(&Vec::from_iter(names.iter().map(file)), from, to, bases));
    }
    steps
}

struct Versions {
    name: String,
    /// Its name where it is going.
    target: String,
    theirs: Option<Content>,
    base: Option<Content>,
}

/// `files` only make sense together, as a database and its journal do.
fn steps_for(files: &[Versions], from: &DataFolder, to: &DataFolder, bases: &Path) -> Vec<Step> {
    let lacking = || files.iter().filter(|it| !to.holds(&it.target, it.theirs));
    if !lacking().any(|it| it.theirs != it.base) {
        return Vec::new();
    }
    // A session that has a database open would go on writing to the file that was replaced.
    let is_open = || to.is_in_use && (files.len() > 1 || files.iter().any(|it| is_sqlite(to, &it.target)));
    let is_free = |it: &Versions| to.holds(&it.target, it.base) && to.place_for(&it.target).is_some();
    if lacking().all(is_free) && !is_open() {
        let step = |Versions { name, target, theirs, .. }: &Versions| match theirs {
            Some(Content::Written(_)) => Step::Copy { from: name.clone(), to: target.clone() },
            Some(Content::Deleted) => Step::Delete(target.clone()),
            None => Step::Revert(target.clone()),
        };
        return lacking().map(step).collect();
    }
    match files {
        // What one side has deleted and the other has written to, stays.
        [only]
            if !to.has(&only.target)
                && from.is_written(&only.name)
                && to.place_for(&only.target).is_some() =>
        {
            vec![Step::Copy { from: only.name.clone(), to: only.target.clone() }]
        }
        [only] if let Some(text) = joined(only, from, to, bases) => {
            vec![Step::Join { name: only.target.clone(), text }]
        }
        _ => files
            .iter()
            .filter(|it| from.is_written(&it.name))
            .map(|it| Step::KeepBoth(it.name.clone()))
            .collect(),
    }
}

fn joined(file: &Versions, from: &DataFolder, to: &DataFolder, bases: &Path) -> Option<String> {
    let ours = JsonLines::read(&to.place_for(&file.target)?)?;
    let theirs = JsonLines::read(&from.path(&file.name).filter(|_| from.is_written(&file.name))?)?;
    let base = match file.base {
        Some(Content::Written(digest)) => JsonLines::read(&bases.join(digest.to_string()))?,
        _ => JsonLines::default(),
    };
    let is_a_list = ours.is_a_list(&file.target) || theirs.is_a_list(&file.name);
    ours.joined(&theirs, &base).filter(|_| is_a_list && ours.is_like(&theirs))
}

/// A database's name for its journal too, and a LevelDB's folder for all of its files.
fn group_of<'a>(name: &'a str, folders: [&DataFolder; 2]) -> &'a str {
    let folder = &name[..name.rfind('/').map_or(0, |at| at + 1)];
    if folders.iter().any(|it| it.is_written(&format!("{folder}CURRENT"))) {
        return folder;
    }
    JOURNALS.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name)
}

fn is_sqlite(folder: &DataFolder, name: &str) -> bool {
    let mut start = [0; 6];
    let file = folder.path(name).and_then(|path| File::open(path).ok());
    file.is_some_and(|mut file| file.read_exact(&mut start).is_ok()) && start == *b"SQLite"
}
