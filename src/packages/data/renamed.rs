//! Data files that one release knows under another name than the next.

use std::collections::BTreeMap;
use std::fs;

use super::folder::DataFolder;
use super::lines::JsonLines;
use crate::packages::installed::is_code_by_name;
use crate::store::disk;

/// Such a file goes with a data file of its name, and is no other form of it.
const COMPANIONS: [&str; 7] = ["wal", "journal", "lock", "bak", "backup", "tmp", "log"];
const JSON_ENDINGS: [&str; 3] = ["json", "jsonl", "ndjson"];

/// For files of `from`, the names that they need in `to`.
pub fn renamed_files<'a>(from: &'a DataFolder, to: &'a DataFolder) -> BTreeMap<&'a str, String> {
    let mut renamed: BTreeMap<_, _> =
        from.files.keys().filter_map(|name| Some((name.as_str(), name_in_code(name, from, to)?))).collect();
    let pairs = other_names(from, to).filter(|[own, theirs]| has_same_form(to, own, from, theirs));
    renamed.extend(pairs.map(|[own, theirs]| (theirs, own.into())));
    renamed
}

/// A release that has never written its list has only its code to say what that is called.
fn name_in_code(name: &str, from: &DataFolder, to: &DataFolder) -> Option<String> {
    let (stem, ending) = name.rsplit_once('.').filter(|(_, ending)| JSON_ENDINGS.contains(ending))?;
    let is_a_list = || Some(JsonLines::read(&from.path(name)?)?.is_a_list(name));
    (from.is_written(name) && !to.has(name) && is_a_list()?).then_some(())?;
    let beside = disk::files_in(disk::folder_of(&to.path(name)?)).ok()?;
    let code =
        beside.iter().filter(|it| is_code_by_name(&it.file_name().unwrap_or_default().to_string_lossy()));
    let code: String = code.filter_map(|it| fs::read_to_string(it).ok()).collect();
    let is_named = |ending: &str| {
        let file = format!("{}.{ending}", stem.rsplit('/').next().unwrap_or(stem));
        code.split(&file).skip(1).any(|rest| !rest.starts_with(char::is_alphanumeric))
    };
    let other = JSON_ENDINGS.iter().find(|it| !is_named(ending) && is_named(it))?;
    Some(format!("{stem}.{other}")).filter(|other| !to.has(other) && !from.has(other))
}

/// Pairs such as `memory.json` and `memory.jsonl`: a file that only `to` has, and then one that only `from` has.
fn other_names<'a>(from: &'a DataFolder, to: &'a DataFolder) -> impl Iterator<Item = [&'a str; 2]> {
    let mut by_stem = BTreeMap::<&str, [Vec<&str>; 2]>::new();
    for (side, (folder, other)) in [(to, from), (from, to)].into_iter().enumerate() {
        for name in folder.files.keys().filter(|it| folder.is_written(it) && !other.has(it)) {
            let split =
                name.rsplit_once('.').filter(|(stem, ending)| !stem.ends_with('/') && !ending.contains('/'));
            if let Some((stem, _)) =
                split.filter(|(_, ending)| !COMPANIONS.iter().any(|it| ending.ends_with(it)))
            {
                by_stem.entry(stem).or_default()[side].push(name);
            }
        }
    }
    by_stem.into_values().filter_map(|[own, theirs]| match (&own[..], &theirs[..]) {
        (&[own], &[theirs]) => Some([own, theirs]),
        _ => None,
    })
}

fn has_same_form(to: &DataFolder, own: &str, from: &DataFolder, theirs: &str) -> bool {
    let read = |folder: &DataFolder, name| JsonLines::read(&folder.path(name)?);
    read(to, own).zip(read(from, theirs)).is_some_and(|(own, theirs)| own.is_like(&theirs))
}

/// Those pairs whose content differs in form too.
pub fn converted_files(from: &DataFolder, to: &DataFolder) -> Vec<[String; 2]> {
    let converted = other_names(from, to).filter(|[own, theirs]| !has_same_form(to, own, from, theirs));
    converted.map(|pair| pair.map(Into::into)).collect()
}
