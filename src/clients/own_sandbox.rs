//! A sandbox that a client puts its servers in. mcp-pin would be inside it too, and a start that cannot write the store is refused.
//!
//! Where settings disagree, the sandbox counts as on: an entry that is left still works.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::row::SandboxSettings;
use super::syntax::{Node, tree_of};
use super::{Config, ConfigOwner, Entry, Machine};
use crate::base::advice::Problem;

/// The values that leave the home writable. `devbox` is a profile of Grok Build's.
const OFF: [&str; 6] = ["", "0", "false", "off", "none", "devbox"];
/// In Copilot's managed settings, which bind VS Code too. They can force each on, and neither off.
const MANAGED_SWITCH: &str = "sandbox.enabled";
const MANAGED_FOR_SERVERS: &str = "sandbox.sandboxMcpServers";

pub struct OwnSandbox {
    /// What puts all of a config's servers in it.
    for_all: Option<String>,
    /// Whether an entry of VS Code's that has `sandboxEnabled` can write the store.
    lets_single_entries_write: bool,
}

impl OwnSandbox {
    pub fn of(machine: &Machine, config: &Config, store: &Path) -> Self {
        let Some(settings) = &config.location.row().sandbox else {
            return Self { for_all: None, lets_single_entries_write: false };
        };
        let own = config.format.parse(&config.text).unwrap_or(Node::NULL);
        let folders = |key: &str| {
            let listed = setting(&own, key).and_then(Node::items).unwrap_or_default();
            listed.iter().filter_map(|it| folder(machine, it.text()?))
        };
        let lets_single_entries_write = folders("sandbox.filesystem.allowWrite")
            .any(|it| store.starts_with(it))
            && !(folders("sandbox.filesystem.denyWrite").chain(folders("sandbox.filesystem.denyRead")))
                .any(|it| store.starts_with(it));
        Self { for_all: turned_on_by(machine, config, own, settings), lets_single_entries_write }
    }

    pub fn objection(&self, entry: &Entry) -> Option<Problem> {
        let for_one =
            (entry.asks_for_sandbox && !self.lets_single_entries_write).then_some("`sandboxEnabled`");
        let cause = self.for_all.as_deref().or(for_one)?;
        Some(Problem::new(
            format!("its client starts it in a sandbox, where mcp-pin could not write its store ({cause})"),
            "turn that sandbox off for it and wrap again, or leave it as it is",
        ))
    }
}

/// `own` is the tree of the config itself.
fn turned_on_by(machine: &Machine, config: &Config, own: Node, settings: &SandboxSettings) -> Option<String> {
    let (location, row) = (&config.location, config.location.row());
    let read = |paths: Vec<PathBuf>| paths.into_iter().filter_map(|it| Some((tree_of(&it)?, it)));
    let place = |key: &str, path: &Path| format!("`{key}` in {}", path.display());
    let managed = Vec::from_iter(read(machine.find(row.allowlists)));
    let forcing = |key: &str| managed.iter().find(|(tree, _)| says(tree, key) == Some(true));
    if let Some((_, path)) = forcing(MANAGED_SWITCH) {
        return Some(place(MANAGED_SWITCH, path));
    }
    let is_set =
        |name: &&str| machine.variables.get(OsStr::new(name)).is_some_and(|it| is_on(&it.to_string_lossy()));
    if let Some(name) = settings.variable.filter(is_set) {
        return Some(name.into());
    }
    let mut paths = machine.find(&[settings.files, row.managed_files].concat());
    if location.owner == ConfigOwner::Project {
        paths.extend(settings.project_file.map(|it| location.project_folder().join(it)));
    }
    let spares_servers = |tree: &Node| {
        settings.for_servers.and_then(|key| says(tree, key)) == Some(false)
            && forcing(MANAGED_FOR_SERVERS).is_none()
    };
    let (_, path) = read(paths)
        .chain([(own, location.path.clone())])
        .find(|(tree, _)| says(tree, settings.switch) == Some(true) && !spares_servers(tree))?;
    Some(place(settings.switch, &path))
}

fn is_on(value: &str) -> bool {
    !OFF.contains(&value.trim().to_lowercase().as_str())
}

/// Whether a switch is on, if it is set.
fn says(tree: &Node, key: &str) -> Option<bool> {
    let value = setting(tree, key)?;
    value.get("enabled").unwrap_or(value).text().map(is_on)
}

/// The value at a key with dots, each of which is a step down or, as in VS Code, part of one name.
fn setting<'a>(node: &'a Node, key: &str) -> Option<&'a Node> {
    node.members().iter().rev().find_map(|member| match key.strip_prefix(&member.key)? {
        "" => Some(&member.value),
        rest => setting(&member.value, rest.strip_prefix('.')?),
    })
}

fn folder(machine: &Machine, written: &str) -> Option<PathBuf> {
    match ["~", "${userHome}"].iter().find_map(|home| Path::new(written).strip_prefix(home).ok()) {
        Some(rest) => Some(machine.home.as_ref()?.join(rest)),
        None => Some(PathBuf::from(written)).filter(|it| it.has_root()),
    }
}
