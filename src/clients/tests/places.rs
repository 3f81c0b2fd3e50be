//! Which files are found, and what an administrator's allowlist makes of a wrap.

use serde_json::json;
use tempfile::TempDir;

use super::*;

struct Disk(TempDir);

impl Disk {
    fn new() -> Self {
        let disk = Self(TempDir::new().unwrap());
        fs::create_dir_all(disk.0.path().join("work/project")).unwrap();
        disk
    }

    fn write(&self, file: &str, text: impl ToString) -> &Self {
        let path = self.0.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.to_string()).unwrap();
        self
    }

    fn machine(&self, os: &'static str) -> Machine {
        machine(os, self.0.path())
    }

    /// Each server's name, with `-` before it if its client does not start it.
    fn servers(&self) -> Vec<String> {
        let config_set = ConfigSet::take(&self.machine("linux").locations(), &[]);
        assert!(config_set.unreadable.is_empty() && config_set.all().all(|it| it.doubts().is_empty()));
        let mut names = Vec::new();
        for config in &config_set.configs {
            for (index, entry) in config.entries().iter().enumerate() {
                names.push(format!(
                    "{}{}",
                    if config_set.part(config, index) == EntryRole::Starts { "" } else { "-" },
                    entry.name
                ));
            }
        }
        names.sort();
        names
    }

    fn steps(&self) -> Vec<Step> {
        let machine = self.machine("linux");
        wrap_on(
            &machine,
            "/bin/mcp-pin",
            WrittenOptions::default(),
            &ConfigSet::take(&machine.locations(), &[]),
        )
        .remove(0)
        .steps
    }
}

fn one(name: &str) -> serde_json::Value {
    json!({ "mcpServers": { name: { "command": "x" } } })
}

#[test]
fn each_system_has_its_own_folders() {
    for (os, settings) in
        [("linux", ".config"), ("macos", "Library/Application Support"), ("windows", "AppData/Roaming")]
    {
        let disk = Disk::new();
        for file in [
            "@/Claude/claude_desktop_config.json",
            "@/Code - Insiders/User/profiles/p/mcp.json",
            "codex/config.toml",
        ] {
            disk.write(&format!("home/{}", file.replace('@', settings)), "");
        }
        let mut machine = disk.machine(os);
        machine.variables.insert("CODEX_HOME".into(), disk.0.path().join("home/codex").into());
        let clients: Vec<_> = machine.locations().iter().filter_map(|it| it.client).collect();
        assert_eq!(clients, ["Claude Desktop", "VS Code", "Codex"], "{os}");
    }
}

#[test]
fn servers_are_found_in_agents_profiles_parents_managed_files_and_further_clients() {
    let disk = Disk::new();
    let files = [
        "home/.config/Code/User/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json",
        "home/.continue/mcpServers/a/b/c.json",
        "home/.copilot/mcp-config.json",
        "home/.gemini/antigravity/mcp_config.json",
        "home/.vscode-server/data/User/mcp.json",
        "root/etc/claude-code/managed-mcp.json",
        "root/etc/gemini-cli/settings.json",
        "work/.mcp.json",
        "work/project/.github/mcp.json",
        "work/project/.roo/mcp.json",
    ];
    for file in files {
        disk.write(file, one(file));
    }
    disk.write("home/.kiro/settings/mcp.json", json!({ "powers": one("x-power") }))
        .write("home/.codex/fast.config.toml", "[mcp_servers.x-profile]\ncommand = 'x'")
        .write(
            "home/.claude/agents/team/a.md",
            "---\ndescription: Use: when\nmcpServers:\n- other\n- x-agent:\n    command: x\n---\n",
        )
        .write("home/.claude/agents/plain.md", "# No front matter\n---\nmcpServers: [\n")
        .write("work/.cursor/mcp.json", one("not read from a parent"));
    assert_eq!(disk.servers(), [&files[..], &["x-agent", "x-power", "x-profile"]].concat());
}

#[test]
fn a_plugins_servers_count_if_it_is_installed_and_turned_on() {
    let disk = Disk::new();
    let cache = "home/.claude/plugins/cache/m";
    let install = |folder: &str| json!([{ "installPath": disk.0.path().join(cache).join(folder) }]);
    let mut declared = install("loose/1");
    declared[0]["entryDeclarations"] = one("declared");
    let installed = json!({ "a@m": install("a/2"), "off@m": install("off/1"), "loose@m": declared });
    disk.write("home/.claude/plugins/installed_plugins.json", json!({ "plugins": installed }))
        .write(
            "home/.claude/settings.json",
            json!({ "enabledPlugins": { "a@m": true, "loose@m": true, "off@m": false } }),
        )
        .write(&format!("{cache}/a/1/.mcp.json"), one("old"))
        .write(&format!("{cache}/a/2/.mcp.json"), &one("bare")["mcpServers"])
        .write(
            &format!("{cache}/a/2/.claude-plugin/plugin.json"),
            json!({ "author": { "url": "x" }, "mcpServers": ["./more.json"] }),
        )
        .write(&format!("{cache}/a/2/more.json"), one("named"))
        .write(&format!("{cache}/off/1/.mcp.json"), one("off"))
        .write("home/.claude/skills/s/.claude-plugin/plugin.json", one("skill"))
        .write("home/.codex/config.toml", "[plugins.'c@m']\nmcp_servers.muted.enabled = false")
        .write("home/.codex/plugins/cache/m/c/1.9.0/.mcp.json", one("old"))
        .write(
            "home/.codex/plugins/cache/m/c/1.10.0/.mcp.json",
            json!({ "codex": { "command": "x" }, "muted": { "command": "x" } }),
        )
        .write("home/.gemini/extensions/e/gemini-extension.json", one("gemini"))
        .write(
            "home/.gemini/extensions/l/.gemini-extension-install.json",
            json!({ "type": "link", "source": disk.0.path().join("l") }),
        )
        .write("l/gemini-extension.json", one("linked"))
        .write(
            "home/.config/Claude/Claude Extensions/d/manifest.json",
            json!({ "name": "desktop", "server": { "mcp_config": { "command": "node" } } }),
        );
    let expected =
        ["-muted", "-off", "bare", "codex", "declared", "desktop", "gemini", "linked", "named", "skill"];
    assert_eq!(disk.servers(), expected);

    disk.write("home/.claude/plugins/installed_plugins.json", "{");
    assert!(["old", "off"].iter().all(|name| disk.servers().contains(&name.to_string())));
}

#[test]
fn an_entry_that_an_allowlist_would_reject_is_left() {
    let is_left = |disk: &Disk| match &disk.steps()[0] {
        Step::Cannot(reason) => reason.contains("/etc/") || cfg!(windows),
        step => !matches!(step, Step::Wrap(_)),
    };
    let wrapped = json!(["/bin/mcp-pin", "--name=a", "--", "x"]);
    for (settings, expected) in [
        (json!({}), false),
        (json!({ "allowedMcpServers": [{ "serverName": "a" }] }), false),
        (json!({ "allowedMcpServers": [{ "serverCommand": wrapped }] }), false),
        (json!({ "allowedMcpServers": [{ "serverCommand": ["x"] }] }), true),
        (json!({ "allowedMcpServers": [{ "serverName": "a" }, { "serverCommand": ["x"] }] }), true),
        (json!({ "deniedMcpServers": [{ "serverCommand": ["x"] }] }), true),
    ] {
        let disk = Disk::new();
        disk.write("home/.claude.json", one("a"))
            .write("root/etc/claude-code/managed-settings.json", &settings);
        assert_eq!(is_left(&disk), expected, "{settings}");
    }
    let arguments = r#"[{match="exact", value="--name"}, {match="regex", expression="[a-z]"}, {match="prefix", value="-"}, {match="exact", value="x"}]"#;
    for (command, expected) in [
        ("'x'".to_owned(), true),
        ("'/bin/mcp-pin'".into(), false),
        (format!("{{executable='/bin/mcp-pin', args={arguments}}}"), false),
        ("{executable='/bin/mcp-pin', args=[]}".into(), true),
    ] {
        let disk = Disk::new();
        disk.write("home/.codex/config.toml", "[mcp_servers.a]\ncommand = 'x'").write(
            "root/etc/codex/requirements.toml",
            format!("[mcp_servers.a.identity]\ncommand = {command}"),
        );
        assert_eq!(is_left(&disk), expected, "{command}");
    }
}

#[test]
fn an_entry_that_its_client_merges_with_another_is_wrapped_only_if_neither_can_break_the_other() {
    for (own, profile, is_wrapped) in [
        ("command = 'x'", "enabled = false", true),
        ("command = 'x'\nargs = []", "command = 'y'\nargs = ['z']", true),
        ("command = 'x'\nargs = ['y']", "args = ['z']", false),
        ("command = 'x'\nargs = ['y']", "command = 'z'", false),
        ("url = 'https://host/mcp'", "url = 'https://other/mcp'", false),
    ] {
        let disk = Disk::new();
        disk.write("home/.codex/config.toml", format!("[mcp_servers.a]\n{own}"))
            .write("home/.codex/p.config.toml", format!("[mcp_servers.a]\n{profile}"));
        assert_eq!(matches!(disk.steps()[0], Step::Wrap(_)), is_wrapped, "{own} / {profile}");
    }
}
