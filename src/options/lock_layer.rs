//! The options that a lock holds for a server, and what the layers below it may still add.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use super::definition::{OptionInfo, option_names};
use super::layer::Choice;
use super::{Layer, Options};

/// A lock takes the place of these.
pub(super) const NOT_IN_A_LOCK: [&str; 3] = ["lock", "first-use", "pin-code"];
/// Under a lock, only the lock can turn these on, since each weakens what was reviewed. The same goes for the
/// options that need a switch, such as a sandbox's grants.
const LOOSENING: [&str; 3] = ["notify", "allow-daemon", "no-call-log"];
const PATHS: [&str; 3] = ["allow-read", "allow-write", "notify"];

/// A lock, as a layer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LockLayer {
    pub lock: PathBuf,
    pub layer: Layer,
    pub notes: BTreeMap<String, String>,
}

impl Layer {
    /// Sets an option in the form that a lock stores. `place` makes a path one that starts at the project's folder.
    pub(super) fn set_for_lock(&mut self, name: &str, choice: &Choice, place: impl Fn(&str) -> String) {
        let placed = |value: &OsString| match value.to_string_lossy() {
            path if is_a_path(name, &path) => place(&path).into(),
            _ => value.clone(),
        };
        let choice = match choice {
            Choice::Values(values) => sorted(values.iter().map(placed)),
            switch => switch.clone(),
        };
        self.0.insert(name.into(), choice);
    }

    /// Lets a clean environment pass the variables that the entry itself sets, which a policy cannot know.
    pub fn pass_variables<'a>(&mut self, names: impl Iterator<Item = &'a String>) {
        let all = sorted(names.map(Into::into).chain(self.values("env").map(Into::into)));
        if self.is_on("clean-env") && !all.values().is_empty() {
            self.0.insert("env".into(), all);
        }
    }

    /// A lock's options on this machine, with whole paths. `fill` is given an option's name and one value, and puts
    /// variables' values in. The error is from `fill`, or `unknown()` for what this version would not have written.
    pub fn in_project<E>(
        &self,
        project: &Path,
        fill: impl Fn(&str, &str) -> Result<String, E>,
        unknown: impl Fn() -> E,
    ) -> Result<Self, E> {
        let mut layer = self.clone();
        for (name, choice) in &mut layer.0 {
            if !option_names().contains(&name.as_str()) || NOT_IN_A_LOCK.contains(&name.as_str()) {
                return Err(unknown());
            }
            let Choice::Values(values) = choice else { continue };
            // An empty list could mean none or all.
            if values.is_empty() {
                return Err(unknown());
            }
            for value in values {
                let filled = fill(name, &value.to_string_lossy())?;
                *value = match is_a_path(name, &filled) && !filled.starts_with('~') {
                    true => PathBuf::from_iter(project.join(filled).components()).into(),
                    false => filled.into(),
                };
            }
        }
        Options::of(layer.0.iter().map(|(name, choice)| (name.as_str(), choice))).map_err(|_| unknown())?;
        Ok(layer)
    }
}

fn sorted(values: impl Iterator<Item = OsString>) -> Choice {
    Choice::Values(BTreeSet::from_iter(values).into_iter().collect())
}

/// A program with a bare name is looked for on PATH.
fn is_a_path(option: &str, value: &str) -> bool {
    PATHS.contains(&option) && (option != "notify" || value.contains(['/', '\\']))
}

impl LockLayer {
    /// Whether `layer`, which is the command line or the user's policy, may set an option that the lock does not.
    /// A pull request can write the command line, and through `--home` the user's policy too, so neither can loosen
    /// what was reviewed.
    pub(super) fn allows(&self, option: &OptionInfo, layer: &Layer, is_command_line: bool) -> bool {
        let (name, switch) = (option.name.as_str(), option.needs());
        if !layer.is_on(name) {
            // An entry cannot turn off what the user's policy adds, unless that takes a permission away.
            let is_a_permission = switch.is_some() || (LOOSENING.contains(&name) && name != "notify");
            return !is_command_line || is_a_permission;
        }
        match switch {
            // A grant counts only for a sandbox or a clean environment that the lock does not ask for.
            Some(switch) => !self.layer.sets(switch) && (!is_command_line || layer.sets(switch)),
            None => !LOOSENING.contains(&name),
        }
    }
}

/// Whether `locked` has each of the values of `asked`, or the whole path that ends as it does.
pub(super) fn has_values_of(name: &str, asked: &Choice, locked: &Choice) -> bool {
    let is_held = |value: &OsString| {
        let relative: PathBuf = Path::new(value).components().filter(|it| *it != Component::CurDir).collect();
        let is_its_end = |held: &OsString| PATHS.contains(&name) && Path::new(held).ends_with(&relative);
        locked.values().iter().any(|held| held == value || is_its_end(held))
    };
    asked.is_on() && locked.is_on() && asked.values().iter().all(is_held)
}
