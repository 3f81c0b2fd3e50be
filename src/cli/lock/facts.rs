//! What differs between two launches, or two locks, apart from definitions.

use std::collections::BTreeSet;

use crate::base::text::{count, shell_word};
use crate::packages::Contents;
use crate::trust::lock::{Lock, Locked, Setup, Spelling};

/// Its member in the JSON, what went and what came.
pub type Fact = (&'static str, Vec<String>, Vec<String>);

pub const FACTS: [&str; 11] = [
    "configs", "command", "env", "cwd", "headers", "options", "policy", "code", "details", "packages",
    "files",
];

pub fn between<const N: usize>(
    names: &[&'static str],
    old: [Vec<String>; N],
    new: [Vec<String>; N],
) -> Vec<Fact> {
    let only_in = |these: &[String], those: &[String]| {
        let those = BTreeSet::from_iter(those);
        Vec::from_iter(these.iter().filter(|it| !those.contains(it)).cloned())
    };
    let sides = names.iter().zip(old.into_iter().zip(new));
    let facts = sides.map(|(name, (old, new))| (*name, only_in(&old, &new), only_in(&new, &old)));
    facts.filter(|(_, went, came)| went != came).collect()
}

pub fn of_project(old: &Lock, new: &Lock) -> Vec<Fact> {
    let lines = |it: &Lock| {
        let cooldown = it.cooldown_hours.map(|hours| count(hours as usize, "hour"));
        [it.deny.clone(), it.exclude.clone(), Vec::from_iter(cooldown)]
    };
    between(&["deny", "exclude", "cooldown"], lines(old), lines(new))
}

pub fn of_entry(old: Option<&Locked>, configs: &[String], spelling: &Spelling, setup: &Setup) -> Vec<Fact> {
    let before = old.map(|it| entry_lines(&it.configs, &it.spelling, &it.setup));
    between(&FACTS, before.unwrap_or_default(), entry_lines(configs, spelling, setup))
}

fn entry_lines(configs: &[String], spelling: &Spelling, setup: &Setup) -> [Vec<String>; 7] {
    let Setup { folder, options, headers, home, notes, files, varying } = setup.clone();
    let command = spelling.shown_words().iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ");
    let folder = folder.filter(|it| !it.is_empty() && Some(it) != spelling.cwd.as_ref());
    let cwd = spelling.cwd.iter().cloned().chain(folder.map(|it| format!("it starts in {it}")));
    let options = options.lines().into_iter().chain(home.map(|home| format!("--home {home}")));
    let notes = notes.iter().map(|(key, text)| format!("{key}: {text}"));
    let files = files.iter().map(|glob| format!("files: {glob}"));
    let policy = notes.chain(files).chain(varying.iter().map(|field| format!("varying: {field}")));
    [
        configs.into(),
        vec![command],
        spelling.env.clone(),
        cwd.collect(),
        headers,
        options.collect(),
        policy.collect(),
    ]
}

/// `contents` are those of the two trees, or `None` if a tree file is not at hand.
pub fn of_code(old: Option<&Locked>, new: &Locked, contents: Option<(Contents, Contents)>) -> Vec<Fact> {
    let trees = [old, Some(new)].map(|it| it?.code.package.as_ref().map(|package| package.tree));
    let [went, came] = match contents {
        _ if trees[0] == trees[1] => Default::default(),
        None => [
            Vec::new(),
            vec!["not shown, because a tree file is missing from the folder beside its lock".into()],
        ],
        Some((before, after)) if before.is_empty() => [Vec::new(), vec![count(after.len(), "package")]],
        Some((before, after)) => {
            let line = |(release, hashes): (&String, _)| match before.get(release) {
                Some(known) if !known.is_subset(hashes) => format!("{release}, with other bytes"),
                _ => release.clone(),
            };
            [before.keys().cloned().collect(), after.iter().map(line).collect()]
        }
    };
    let lines = |it: &Locked, packages| {
        let late =
            it.shown.early.as_ref().map(|_| "it registers definitions late, so a start may lack any".into());
        let files =
            it.code.sources.iter().map(|(name, digest)| format!("{name} (SHA-256 {})", digest.short()));
        [
            vec![it.code.to_string()],
            it.code.details().into_iter().chain(late).collect(),
            packages,
            files.collect(),
        ]
    };
    between(&FACTS[7..], old.map(|old| lines(old, went)).unwrap_or_default(), lines(new, came))
}
