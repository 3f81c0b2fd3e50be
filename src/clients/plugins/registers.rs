//! Which plugins each client has installed and turned on.
//!
//! Where a register cannot be read, every plugin that is on the disk counts as turned on.

use std::path::{Path, PathBuf};

use super::{EnabledIn, Installed, Plugin};
use crate::clients::Machine;
use crate::clients::locate::matches_in;
use crate::clients::syntax::{Node, tree_of};
use crate::clients::table::{ClientRow, PluginRegistry, Plugins};

pub(super) fn installed(
    machine: &Machine,
    row: &ClientRow,
    plugins: &Plugins,
    home: &Path,
) -> Vec<Installed> {
    let folders = plugins.folders.iter().flat_map(|pattern| matches_in(home, pattern));
    let on_disk: Vec<_> = folders.filter(|it| it.is_dir()).map(|root| by_its_folder(home, root)).collect();
    let found = match plugins.register {
        PluginRegistry::ClaudeCode => return claude_code(machine, row, home, on_disk),
        PluginRegistry::ClaudeDesktop => on_disk.into_iter().map(|it| claude_desktop(home, it)).collect(),
        PluginRegistry::Codex => codex(home, on_disk),
        PluginRegistry::Gemini => on_disk.into_iter().map(|it| gemini(home, it)).collect(),
        PluginRegistry::Unknown => on_disk,
    };
    found.into_iter().map(Installed::from).collect()
}

impl From<Plugin> for Installed {
    fn from(plugin: Plugin) -> Self {
        Self { plugin, declared_in: None }
    }
}

fn by_its_folder(home: &Path, root: PathBuf) -> Plugin {
    let names: Vec<_> =
        root.strip_prefix(home).unwrap_or(&root).iter().map(|it| it.to_string_lossy()).collect();
    let id = match names.as_slice() {
        [_, cache, market, name, _version] if cache == "cache" => format!("{name}@{market}"),
        names => names.last().map(ToString::to_string).unwrap_or_default(),
    };
    Plugin { id, root, ..Plugin::default() }
}

fn text_at<'a>(tree: Option<&'a Node>, keys: &[&str]) -> Option<&'a str> {
    tree?.at(keys)?.text()
}

fn claude_code(machine: &Machine, row: &ClientRow, home: &Path, cached: Vec<Plugin>) -> Vec<Installed> {
    let trees = |paths: Vec<PathBuf>| paths.iter().filter_map(|path| tree_of(path)).collect::<Vec<_>>();
    let managed = row.allowlists.iter().filter(|pattern| pattern.contains("managed-settings"));
    let general = trees(
        [machine.find(&managed.copied().collect::<Vec<_>>()), vec![home.join("settings.json")]].concat(),
    );
    let of_project = trees(matches_in(&machine.project, ".claude/settings*.json"));
    let says = |trees: &[Node], id: &str| {
        trees.iter().find_map(|tree| tree.at(&["enabledPlugins", id])).map(|it| it.text() != Some("false"))
    };
    let are_settings_broken =
        home.join("settings.json").exists() && tree_of(&home.join("settings.json")).is_none();
    let reach = |id: &str, unless_said: EnabledIn| match (says(&general, id), says(&of_project, id)) {
        (Some(true), _) => EnabledIn::Everywhere,
        _ if are_settings_broken => EnabledIn::SomeProjects,
        (_, Some(true)) => EnabledIn::SomeProjects,
        (Some(false), _) if unless_said != EnabledIn::SomeProjects => EnabledIn::Off,
        _ => unless_said,
    };

    let mut found = Vec::<Installed>::new();
    let register = home.join("plugins/installed_plugins.json");
    match tree_of(&register).as_ref().and_then(|tree| tree.get("plugins")) {
        None => {
            found.extend(cached.into_iter().map(|it| Plugin { reach: EnabledIn::SomeProjects, ..it }.into()))
        }
        Some(listed) => {
            for member in listed.members() {
                let installs = member.value.items().unwrap_or(std::slice::from_ref(&member.value));
                for (index, install) in installs.iter().enumerate() {
                    let is_projects = install.get("projectPath").is_some();
                    let reach = reach(
                        &member.key,
                        if is_projects { EnabledIn::SomeProjects } else { EnabledIn::Off },
                    );
                    let plugin = Plugin { id: member.key.clone(), reach, ..Plugin::default() };
                    found.extend(claude_install(home, plugin, install, index));
                }
            }
        }
    }
    // These need no installing.
    let loose = [
        (home.join("skills"), "skills-dir", EnabledIn::Everywhere),
        (machine.project.join(".claude/skills"), "skills-dir", EnabledIn::SomeProjects),
        (home.join("plugins/synced"), "synced", EnabledIn::SomeProjects),
    ];
    for (folder, source, usual) in loose {
        for root in matches_in(&folder, "*").into_iter().filter(|it| it.join(".claude-plugin").is_dir()) {
            let manifest = tree_of(&root.join(".claude-plugin/plugin.json"));
            let name = text_at(manifest.as_ref(), &["name"])
                .map_or(by_its_folder(&folder, root.clone()).id, Into::into);
            let id = format!("{name}@{source}");
            found.push(Plugin { reach: reach(&id, usual), id, root, ..Plugin::default() }.into());
        }
    }
    found
}

fn claude_install(home: &Path, mut plugin: Plugin, install: &Node, index: usize) -> Option<Installed> {
    let markets = tree_of(&home.join("plugins/known_marketplaces.json"));
    let market = markets.as_ref().and_then(|it| it.get(plugin.id.split_once('@')?.1));
    let market_folder = text_at(market, &["installLocation"]).map(Path::new);
    // A plugin from a folder on this machine runs from there, and its copy in the cache is not used.
    let source = text_at(Some(install), &["entryDeclarations", "relativeSource"])
        .filter(|_| text_at(market, &["source", "source"]) == Some("directory"));
    plugin.root = match market_folder.zip(source) {
        Some((folder, source)) => folder.join(source.trim_start_matches("./")),
        None => install.get("installPath")?.text()?.into(),
    };
    let (file, keys) = match install.get("entryDeclarations") {
        Some(_) => (
            Some(home.join("plugins/installed_plugins.json")),
            format!("plugins\0{}\0{index}\0entryDeclarations\0mcpServers", plugin.id),
        ),
        None => (
            market_folder.map(|folder| folder.join(".claude-plugin/marketplace.json")),
            format!("plugins\0{}\0mcpServers", plugin.name()),
        ),
    };
    let keys: Vec<_> = keys.split('\0').collect();
    let file = file.filter(|file| tree_of(file).is_some_and(|tree| tree.at(&keys).is_some()));
    Some(Installed {
        plugin,
        declared_in: file.map(|file| (file, keys.into_iter().map(Into::into).collect())),
    })
}

fn claude_desktop(home: &Path, plugin: Plugin) -> Plugin {
    let settings = tree_of(&home.join("Claude Extensions Settings").join(format!("{}.json", plugin.id)));
    let is_off = text_at(settings.as_ref(), &["isEnabled"]) == Some("false");
    Plugin { reach: if is_off { EnabledIn::Off } else { EnabledIn::Everywhere }, ..plugin }
}

/// Of several versions in its cache Codex runs `local`, or else the highest.
fn codex(home: &Path, mut cached: Vec<Plugin>) -> Vec<Plugin> {
    let rank = |plugin: &Plugin| {
        let version = plugin.root.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let numbers: Option<Vec<u64>> = version.split('.').map(|part| part.parse().ok()).collect();
        (plugin.id.clone(), std::cmp::Reverse((version == "local", numbers, version)))
    };
    cached.sort_by_cached_key(rank);
    cached.dedup_by(|a, b| a.id == b.id);
    let config = tree_of(&home.join("config.toml"));
    let as_configured = |plugin: Plugin| {
        let table = config.as_ref().and_then(|it| it.at(&["plugins", &plugin.id]));
        let is_off = |table: &Node| text_at(Some(table), &["enabled"]) == Some("false");
        let servers = table.and_then(|it| it.get("mcp_servers")).map(Node::members).unwrap_or_default();
        Plugin {
            reach: match table {
                // A profile, a project or the account can turn it on.
                None => EnabledIn::SomeProjects,
                Some(table) if is_off(table) => EnabledIn::Off,
                Some(_) => EnabledIn::Everywhere,
            },
            has_settings: servers.iter().flat_map(|it| it.value.members()).any(|it| it.key != "enabled"),
            servers_off: servers.iter().filter(|it| is_off(&it.value)).map(|it| it.key.clone()).collect(),
            ..plugin
        }
    };
    cached.into_iter().map(as_configured).collect()
}

fn gemini(home: &Path, mut plugin: Plugin) -> Plugin {
    let install = tree_of(&plugin.root.join(".gemini-extension-install.json"));
    if let (Some("link"), Some(source)) =
        (text_at(install.as_ref(), &["type"]), text_at(install.as_ref(), &["source"]))
    {
        plugin.root = source.into();
    }
    let manifest = tree_of(&plugin.root.join("gemini-extension.json"));
    plugin.id = text_at(manifest.as_ref(), &["name"]).map_or(plugin.id, Into::into);
    let settings = manifest.as_ref().and_then(|it| it.get("settings")?.items());
    plugin.has_settings = settings.is_some_and(|it| !it.is_empty()) || plugin.root.join(".env").exists();

    // Each rule is a folder in which it is on, or with `!` off. `disable` writes one for the user's home.
    let enablement = tree_of(&home.join("extensions/extension-enablement.json"));
    let rules =
        enablement.as_ref().and_then(|it| it.at(&[&plugin.id, "overrides"])?.items()).unwrap_or_default();
    let off: Vec<_> = rules.iter().filter_map(|rule| rule.text()?.strip_prefix('!')).collect();
    let covers_home = |rule: &&str| home.starts_with(rule.trim_end_matches('*'));
    plugin.reach = match off.len() {
        0 => EnabledIn::Everywhere,
        count if count == rules.len() && off.iter().any(covers_home) => EnabledIn::Off,
        _ => EnabledIn::SomeProjects,
    };
    plugin
}
