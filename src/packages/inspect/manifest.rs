//! What a package's manifest has an installer run, and which files it names as the way in.

use std::collections::BTreeSet;

use serde_json::Value;

use super::files::PackageFiles;
use super::roles::{ENTRY_POINTS, MANIFEST, is_run_at_every_start, language_by_name};
use crate::base::text::is_among;

/// npm runs no other script of a package that comes from a registry.
const INSTALL_SCRIPTS: [&str; 3] = ["preinstall", "install", "postinstall"];
const WAYS_IN: [&str; 5] = ["main", "module", "bin", "exports", "imports"];
/// Credits, and what only a package's own developers use.
const NOT_FOR_CODE: &str = "author authors contributors maintainers homepage bugs repository funding license licenses \
    description keywords readme scripts devDependencies publishConfig packageManager $schema release mcpName";

/// Code that runs with nobody having loaded it.
#[derive(PartialEq)]
pub struct InstallStep {
    pub file: String,
    /// A script's name and command, or what else it is.
    pub what: String,
    /// Text to find its line by.
    pub marker: String,
}

/// A manifest whose scripts npm runs: a package's own, or that of one which it bundles.
struct Scripted<'a> {
    /// Empty, or with a `/` at its end.
    folder: &'a str,
    scripts: Value,
}

impl Scripted<'_> {
    /// Each with the other scripts that it names, as `npm run` does.
    fn commands(&self) -> impl Iterator<Item = (&'static str, Vec<&str>)> {
        INSTALL_SCRIPTS.into_iter().filter_map(|name| {
            let command = self.scripts[name].as_str()?;
            let others =
                words_of(command).filter(|it| *it != name).filter_map(|it| self.scripts[it].as_str());
            Some((name, [command].into_iter().chain(others).collect()))
        })
    }
}

fn words_of(command: &str) -> impl Iterator<Item = &str> {
    command.split(|c: char| c.is_whitespace() || "&|;\"'()".contains(c)).filter(|it| !it.is_empty())
}

impl PackageFiles {
    fn manifest_at(&self, name: &str) -> Value {
        let text = self.text(name).filter(|_| !self.is_python).unwrap_or_default();
        serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default()
    }

    fn manifest(&self) -> Value {
        self.manifest_at(MANIFEST)
    }

    pub(super) fn dependencies(&self) -> Vec<String> {
        let manifest = self.manifest();
        let lists =
            ["dependencies", "optionalDependencies", "peerDependencies"].map(|it| manifest[it].as_object());
        lists.into_iter().flatten().flat_map(|it| it.keys()).chain(&self.needs).cloned().collect()
    }

    fn scripted(&self) -> impl Iterator<Item = Scripted<'_>> {
        let is_a_package =
            |folder: &&str| folder.is_empty() || (folder.contains("node_modules/") && folder.ends_with('/'));
        let folders = self
            .files
            .keys()
            .filter(|_| !self.is_python)
            .filter_map(|it| it.strip_suffix(MANIFEST))
            .filter(is_a_package);
        folders.map(|folder| {
            let scripts =
                self.manifest_at(&format!("{folder}{MANIFEST}")).get("scripts").cloned().unwrap_or_default();
            Scripted { folder, scripts }
        })
    }

    /// The words of its install scripts, as paths from its root. Some of them name files.
    pub(super) fn words_of_install_scripts(&self) -> Vec<String> {
        let words = |it: Scripted| {
            let commands = it.commands().flat_map(|(_, commands)| commands);
            Vec::from_iter(commands.flat_map(words_of).map(|word| format!("{}{word}", it.folder)))
        };
        self.scripted().flat_map(words).collect()
    }

    pub(super) fn install_steps(&self) -> Vec<InstallStep> {
        let step = |file: &str, what: String, marker: &str| InstallStep {
            file: file.into(),
            what,
            marker: marker.into(),
        };
        let mut steps = Vec::new();
        for it in self.scripted() {
            let [manifest, build] = [MANIFEST, "binding.gyp"].map(|name| format!("{}{name}", it.folder));
            for (name, commands) in it.commands() {
                steps.push(step(
                    &manifest,
                    format!("{name}: {}", commands.join(", which runs ")),
                    &format!("\"{name}\""),
                ));
            }
            steps.extend(self.files.contains_key(&build).then(|| step(&build, "a native build".into(), "")));
        }
        if self.is_built {
            let file = ["setup.py", "pyproject.toml"].into_iter().find(|it| self.files.contains_key(*it));
            steps.push(step(file.unwrap_or_default(), format!("a build of {}", self.version), ""));
        }
        for name in self.files.keys().filter(|name| self.is_python && is_run_at_every_start(name)) {
            // The other lines of a `.pth` file are folders.
            let has_code = !name.ends_with(".pth") || self.text(name).is_none_or(|it| it.contains("import"));
            steps.extend(has_code.then(|| step(name, "Python runs it at every start".into(), "import")));
        }
        steps
    }

    /// Whether `text` is only in members of its manifest whose names none of its code has. Code often loads a manifest
    /// just for its version.
    pub(super) fn is_in_unused_member(&self, text: &str) -> bool {
        let manifest = self.manifest();
        let holders = manifest
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, it)| strings_in(it).iter().any(|it| it.contains(text)));
        let names = Vec::from_iter(holders.map(|(name, _)| name.as_str()));
        let mut code =
            self.files.keys().filter(|name| language_by_name(name).is_some()).filter_map(|it| self.text(it));
        !names.is_empty() && !code.any(|code| names.iter().any(|name| code.contains(name)))
    }

    /// Paths from the package's root.
    pub(super) fn ways_in(&self) -> Vec<String> {
        let manifest = self.manifest();
        let entry_points = self.text(ENTRY_POINTS).unwrap_or_default();
        let modules = entry_points
            .lines()
            .filter_map(|it| Some(it.split_once('=')?.1.split(':').next()?.trim().replace('.', "/")));
        let paths = WAYS_IN.iter().flat_map(|it| strings_in(&manifest[it])).filter(|it| !it.contains(".d."));
        paths.map(String::from).chain(modules).collect()
    }
}

/// Without the text of its credits, and with all else at the same offsets.
pub fn without_credits(text: &str) -> String {
    let manifest: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
    let members = manifest.as_object().into_iter().flatten();
    let kept = members.filter(|(name, _)| !is_among(name, NOT_FOR_CODE));
    let kept = BTreeSet::from_iter(kept.flat_map(|(_, it)| strings_in(it)));
    let mut is_inside = true;
    let blank = |part: &str| {
        is_inside = !is_inside;
        if !is_inside || kept.contains(part) { part.into() } else { " ".repeat(part.len()) }
    };
    text.replace("\\\\", "  ").replace("\\\"", "  ").split('"').map(blank).collect::<Vec<String>>().join("\"")
}

/// serde_json has a limit on depth, so this has one too.
fn strings_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(members) => members.values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}
