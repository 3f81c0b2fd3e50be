//! The entries that `wrap` leaves or mends, for what their client or their system would do with them.

use serde_json::json;

use super::places::{Disk, one, plan_on};
use super::*;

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

#[test]
fn an_entry_is_left_if_its_clients_sandbox_would_keep_mcp_pin_from_the_store() {
    let (gemini, agent) = ("home/.gemini/settings.json", "work/project/.gemini/agents/a.md");
    let (copilot, its_settings) = ("home/.copilot/mcp-config.json", "home/.copilot/settings.json");
    let (code, codes_settings) = ("work/project/.vscode/mcp.json", "home/.config/Code/User/settings.json");
    let (grok, managed) = ("home/.grok/config.toml", "root/etc/gemini-cli/settings.json");
    let copilots_managed = "root/etc/github-copilot/managed-settings.json";
    for (config, file, settings, is_left) in [
        (gemini, managed, r#"{"tools": {"sandbox": true}}"#, true),
        (gemini, managed, r#"{"tools": {"sandbox": "docker"}}"#, true),
        (gemini, managed, r#"{"tools": {"sandbox": {"enabled": true}}}"#, true),
        (gemini, managed, r#"{"tools": {"sandbox": {"enabled": false}}}"#, false),
        (gemini, managed, r#"{"tools": {"sandbox": false, "sandboxAllowedPaths": ["/"]}}"#, false),
        (agent, "work/project/.gemini/settings.json", r#"{"tools": {"sandbox": true}}"#, true),
        (copilot, gemini, r#"{"tools": {"sandbox": true}}"#, false),
        (copilot, its_settings, r#"{"sandbox": {"enabled": true}}"#, true),
        (copilot, its_settings, r#"{"sandbox": {"enabled": true, "sandboxMcpServers": false}}"#, false),
        (copilot, copilots_managed, r#"{"sandbox": {"enabled": true, "sandboxMcpServers": false}}"#, true),
        (copilot, copilots_managed, r#"{"sandbox": {"sandboxMcpServers": true}}"#, false),
        (code, copilots_managed, r#"{"sandbox": {"enabled": true}}"#, true),
        (code, codes_settings, r#"{"chat.agent.sandbox.enabled": "on"}"#, true),
        (code, codes_settings, r#"{"chat.agent.sandbox.enabled": "off"}"#, false),
        (code, "work/project/.vscode/settings.json", r#"{"chat.agent": {"sandbox.enabled": true}}"#, true),
        (grok, "root/etc/grok/requirements.toml", "[sandbox]\nprofile = 'workspace'", true),
        (grok, "root/etc/grok/requirements.toml", "[sandbox]\nprofile = 'devbox'", false),
        (grok, "root/etc/grok/requirements.toml", "[sandbox]\nprofile = 'none'", false),
    ] {
        let text = match config.rsplit('.').next().unwrap() {
            "toml" => "[mcp_servers.a]\ncommand = 'x'\n".into(),
            "md" => "---\nmcp_servers:\n  a:\n    command: x\n---\n".into(),
            _ if config == code => json!({ "servers": { "a": { "command": "x" } } }).to_string(),
            _ => one("a").to_string(),
        };
        let disk = Disk::new();
        let machine = disk.write(config, text).write(file, settings).machine("linux");
        assert_eq!(sandbox_objections(&machine).len(), usize::from(is_left), "{config} {settings}");
    }
}

#[test]
fn a_sandbox_is_seen_in_a_variable_and_in_an_entry_and_leaves_a_wrapped_entry_to_be_updated() {
    let disk = Disk::new();
    let wrapped = json!({ "command": "/old/mcp-pin", "args": ["--name", "b", "--", "x"] });
    let servers = json!({ "a": { "httpUrl": "https://a.example/mcp" }, "b": wrapped });
    let mut machine =
        disk.write("home/.gemini/settings.json", json!({ "mcpServers": servers })).machine("linux");
    assert!(sandbox_objections(&machine).is_empty());
    machine.variables.insert("GEMINI_SANDBOX".into(), "podman".into());
    let expected = usize::from(cfg!(feature = "remote"));
    assert_eq!(
        sandbox_objections(&machine).iter().filter(|it| it.contains("GEMINI_SANDBOX")).count(),
        expected
    );

    let servers = json!({ "a": { "command": "x", "sandboxEnabled": true }, "b": { "command": "x" } });
    for (folder, denied, left) in
        [("~/.npm", "", 1), ("/sto", "", 1), ("", "", 1), ("/store/", "", 0), ("/", "/store", 1)]
    {
        let filesystem = json!({ "allowWrite": [folder], "denyWrite": [denied] });
        let config = json!({ "servers": servers, "sandbox": { "filesystem": filesystem } });
        let disk = Disk::new();
        let machine = disk.write("work/project/.vscode/mcp.json", config).machine("linux");
        assert_eq!(sandbox_objections(&machine).len(), left, "{folder}");
    }
}

#[test]
fn an_administrator_can_keep_servers_in_a_sandbox_that_the_user_lets_them_out_of() {
    let disk = Disk::new();
    disk.write("home/.copilot/mcp-config.json", one("a"))
        .write(
            "home/.copilot/settings.json",
            json!({ "sandbox": { "enabled": true, "sandboxMcpServers": false } }),
        )
        .write(
            "root/etc/github-copilot/managed-settings.json",
            json!({ "sandbox": { "sandboxMcpServers": true } }),
        );
    assert_eq!(sandbox_objections(&disk.machine("linux")).len(), 1);
}

/// Every other entry has to be edited.
fn sandbox_objections(machine: &Machine) -> Vec<String> {
    let plan = plan_on(machine);
    let steps = Vec::from_iter(plan.into_iter().flat_map(|it| it.steps));
    assert!(!steps.is_empty());
    let reason = |step| match step {
        Step::Cannot(reason) => Some(reason).filter(|it| !it.contains("built without remote")),
        Step::Wrap(_) | Step::Update { .. } => None,
        other => panic!("{other:?}"),
    };
    Vec::from_iter(
        steps.into_iter().filter_map(reason).inspect(|it| assert!(it.contains("in a sandbox"), "{it}")),
    )
}

#[test]
fn on_windows_an_entry_whose_command_is_a_script_is_left() {
    let disk = Disk::new();
    for file in [
        "bin/npx",
        "bin/npx.cmd",
        "bin/tool",
        "srv/serve",
        "srv/main.py",
        "srv/start.cmd",
        "srv/shim.js",
        "srv/shim.js.cmd",
    ] {
        disk.write(file, "#!/usr/bin/env node");
    }
    let (bin, srv) = (disk.0.path().join("bin"), disk.0.path().join("srv"));
    let scripts = ["C:/srv/index.js", "server.py", "./serve", "serve", "main", "tool"];
    let programs = ["npx", "start", "start.cmd", "SERVER.EXE", "shim.js", "./tool", "not-installed"];
    for (command, os) in scripts.iter().chain(&programs).flat_map(|it| [(it, "windows"), (it, "linux")]) {
        let entry = json!({ "command": command, "cwd": srv, "env": { "PATH": bin } });
        let step = step_for(&disk, os, entry);
        match os == "windows" && scripts.contains(command) {
            true => assert!(
                matches!(&step, Step::Cannot(it) if it.contains("interpreter")),
                "{command}: {step:?}"
            ),
            false => assert!(matches!(step, Step::Wrap(_)), "{command} on {os}: {step:?}"),
        }
    }
}

#[test]
fn on_windows_an_entry_is_left_if_only_its_client_would_fill_in_a_variable() {
    for (os, words, is_left) in [
        ("windows", r"npx files %USERPROFILE%\Documents", true),
        ("windows", "npx files --key=%own%", true),
        ("windows", "npx files %cd%", true),
        ("windows", "npx files %date%.log", true),
        ("windows", "npx files %own:~0,2%", true),
        ("windows", r"%LOCALAPPDATA%\server.exe", true),
        ("windows", "npx remote https://a.example/caf%C3%A9%20b%20 5%", false),
        ("windows", "cmd.exe /c npx files %USERPROFILE%", false),
        ("linux", "npx files %USERPROFILE%", false),
    ] {
        let words = Vec::from_iter(words.split(' '));
        let entry = json!({ "command": words[0], "args": words[1..], "env": { "OWN": "x", "PATH": "" } });
        let step = step_for(&Disk::new(), os, entry);
        assert_eq!(matches!(&step, Step::Cannot(it) if it.contains("%NAME%")), is_left, "{words:?}");
        assert_eq!(matches!(step, Step::Wrap(_)), !is_left, "{words:?}: {step:?}");
    }
}

fn step_for(disk: &Disk, os: &'static str, entry: serde_json::Value) -> Step {
    let machine = disk.write("home/.cursor/mcp.json", json!({ "mcpServers": { "a": entry } })).machine(os);
    plan_on(&machine).remove(0).steps.remove(0)
}

#[cfg(feature = "remote")]
#[test]
fn a_remote_entry_with_a_placeholder_of_its_clients_is_left() {
    for (value, is_left) in [
        ("{{session_id}}", true),
        ("id ${session_id}", true),
        ("${SESSION}", false),
        ("${{ secrets.KEY }}", false),
    ] {
        let entry = json!({ "url": "https://a.example/mcp", "headers": { "x-session": value } });
        let step = step_for(&Disk::new(), "linux", entry);
        assert_eq!(
            matches!(&step, Step::Cannot(it) if it.contains("placeholder")),
            is_left,
            "{value}: {step:?}"
        );
    }
}

#[test]
fn on_windows_a_path_from_another_systems_home_is_mended() {
    for (file, program, is_mended) in [
        ("home/.gemini/settings.json", "${HOME}/bin/mcp-pin", true),
        ("home/.claude.json", "${HOME}/bin/mcp-pin", true),
        ("home/.gemini/settings.json", "${USERPROFILE}/bin/mcp-pin", false),
        ("work/project/.mcp.json", "${HOME}/bin/mcp-pin", false),
    ] {
        let entry = json!({ "command": program, "args": ["--name=a", "--", "x"] });
        let disk = Disk::new();
        let machine = disk.write(file, json!({ "mcpServers": { "a": entry } })).machine("windows");
        let plan = plan_on(&machine);
        assert_eq!(!plan[0].config.contents().contains(program), is_mended, "{file} {program}");
    }
}

#[cfg(feature = "remote")]
#[test]
fn a_remote_entry_that_inherits_continues_request_options_is_left() {
    let servers =
        json!({ "mcpServers": { "a": { "url": "https://a.example/mcp" }, "b": { "command": "x" } } });
    let options = "requestOptions:\n  headers:\n    X-Tenant: a\n";
    for (file, top, left) in [
        ("home/.continue/config.yaml", options, [true, false]),
        ("home/.continue/config.json", r#"{"requestOptions": {"verifySsl": false}}"#, [true, false]),
        ("work/project/.continuerc.json", r#"{"requestOptions": {"headers": {"X": "y"}}}"#, [true, false]),
        ("home/.continue/assistants/mine.yaml", options, [true, false]),
        ("work/project/.continue/agents/team/ours.yml", options, [true, false]),
        ("home/.continue/config.yaml", "name: mine\n", [false; 2]),
    ] {
        let disk = Disk::new();
        disk.write(file, top).write("home/.continue/mcpServers/a.json", &servers);
        let machine = disk.machine("linux");
        let plan = plan_on(&machine);
        let steps = plan.iter().flat_map(|it| &it.steps);
        assert_eq!(Vec::from_iter(steps.map(|it| !matches!(it, Step::Wrap(_)))), left, "{file} {top}");
    }
}

#[cfg(feature = "remote")]
#[test]
fn an_entry_is_left_if_gemini_would_merge_it_wrongly_with_an_extensions() {
    let (remote, whole) =
        (json!({ "httpUrl": "https://a.example/mcp" }), json!({ "command": "x", "args": ["y"] }));
    let program = json!({ "command": "z" });
    for (name, extensions, own, is_left) in [
        ("a", &remote, &remote, true),
        ("a", &remote, &whole, true),
        ("a", &whole, &program, true),
        ("a", &whole, &whole, false),
        ("a", &whole, &remote, false),
        ("a", &program, &program, false),
        ("other", &remote, &remote, false),
    ] {
        let manifest = json!({ "name": "e", "version": "1.0.0", "mcpServers": { name: extensions } });
        let disk = Disk::new();
        disk.write("home/.gemini/extensions/e/gemini-extension.json", manifest)
            .write("home/.gemini/settings.json", json!({ "mcpServers": { "a": own } }));
        let step = disk.steps().remove(0);
        assert_eq!(
            matches!(&step, Step::Cannot(it) if it.contains("merges it")),
            is_left,
            "{extensions} {own}"
        );
        assert_eq!(matches!(step, Step::Wrap(_)), !is_left, "{extensions} {own}");
    }
}

#[test]
fn an_extensions_entry_is_not_offered_for_wrapping_if_the_user_overrides_a_part_of_it() {
    for (own, is_left) in [
        (json!({ "args": ["z"] }), true),
        (json!({ "headers": { "X": "y" } }), true),
        (json!({ "excludeTools": ["t"] }), false),
    ] {
        let manifest = json!({ "name": "e", "version": "1.0.0", "mcpServers": one("a")["mcpServers"] });
        let disk = Disk::new();
        disk.write("home/.gemini/extensions/e/gemini-extension.json", manifest)
            .write("home/.gemini/settings.json", json!({ "mcpServers": { "a": own } }));
        let config_set = ConfigSet::take(&disk.machine("linux").locations(), &[]);
        let extension = config_set.configs.iter().find(|it| it.location.plugin().is_some()).unwrap();
        assert_eq!(matches!(config_set.remedy(extension, 0), WrapMethod::AfterStep(_)), is_left, "{own}");
    }
}
