//! No entry is passed over in silence, and none is converted that the proxy cannot serve.

use super::*;
use crate::clients::plugins::copy::Copies;

fn doubts(name: &str, text: &str) -> Vec<String> {
    parse(name, text).doubts().iter().flat_map(|doubt| doubt.names.clone()).collect()
}

#[test]
fn servers_in_a_place_that_is_not_known_are_named() {
    for (name, text) in [
        (
            "c.json",
            r#"{"mcpServers": {"top": {"command": "x"}}, "extras": {"mcpServers": {"a": {"command": "x"}}}}"#,
        ),
        ("c.json", r#"{"MCPServers": {"a": {"url": "https://host"}}}"#),
        ("c.json", r#"{"amp.mcpServers": {"a": {"command": "x"}}}"#),
        ("c.json", r#"{"mcpServers": {"top": {"command": "x", "a": {"command": "y"}}}}"#),
        ("c.json", r#"{"mcpServers": {"mcpServers": {"a": {"command": "x"}}}}"#),
        ("mcp.json", r#"{"mcpServers": {"top": {"command": "x"}}, "a": {"command": "x"}}"#),
        ("c.toml", "[profiles.p.mcp_servers.a]\ncommand = 'x'"),
        ("c.toml", "[mcp-servers.a]\ncommand = 'x'"),
        ("c.yaml", "base: &base\n  mcpServers:\n  - {name: a, command: x}\n<<: *base"),
    ] {
        assert_eq!(doubts(name, text), ["a"], "{text}");
    }
    for text in [
        r#"{"lsp": {"a": {"command": ["x"]}}, "agent_servers": {"a": {"command": "x"}}, "mcp": {"excluded": ["a"]}}"#,
        r#"{"projects": {"/src/mcp-server": {"other": {"url": "x"}}}, "mcpOAuth": {}}"#,
        r#"{"hooks": {"mcp": [{"type": "http", "url": "x"}]}}"#,
    ] {
        assert_eq!(doubts("settings.json", text), [""; 0], "{text}");
    }
}

#[test]
fn every_shape_of_a_list_is_read() {
    for (name, text) in [
        (".mcp.json", r#"{"a": {"command": "x"}, "$schema": "y"}"#),
        ("c.yaml", "mcpServers:\n- name: a\n  command: x\n  args: [\n    'y',\n    z\n  ]\n"),
        ("mcpServers/a.json", r#"{"command": "x"}"#),
        ("c.json", r#"{"mcpServers": {"//": "a remark", "a": {"command": "x"}}}"#),
        ("c.json", r#"{"settings": {"mcp": {"servers": {"a": {"command": "x"}}}}}"#),
        ("c.yaml", "---\nmcpServers:\n- uses: a\nrules: |\n  one\n  \u{a0}two\n---\n"),
        (
            "c.md",
            "\n---\r\nname: b: c\r\nmcp_servers:\r\n  a:\r\n    command: x\r\ntools: é\r\n---\r\nmcpServers: [",
        ),
    ] {
        let Edited { config, entries, .. } = wrap(name, text);
        assert!(entries.len() == 1 && entries[0].name == "a" && config.doubts().is_empty(), "{text}");
        assert_eq!(unwrapped(name, &config.contents()), text);
    }
}

#[test]
fn a_file_that_could_be_misread_is_refused_with_its_line() {
    for (name, text) in [
        ("c.yaml", "mcpServers:\n\u{a0}\u{a0}- name: a\n\u{a0}\u{a0}\u{a0}\u{a0}command: x"),
        ("c.yaml", "a: 1\n\u{200b}mcpServers: [{command: x}]"),
        ("c.yaml", "a: 1\nmcpServers:\u{a0}[{command: x}]"),
        ("c.yaml", "---\n--- {mcpServers: [{command: x}]}"),
        ("c.md", "---\n\u{a0}mcpServers: [{command: x}]\n---"),
        ("c.md", "---\nmcpServers:\r- a: {command: x}\n---"),
        ("c.json", "{\n\"mcpServers\": \"{}\"}"),
        ("c.json", "\n[{\"mcpServers\": {}}]"),
    ] {
        let error = Config::parse(&location(name), text.as_bytes()).err().expect(text).to_string();
        assert!(error.starts_with(&format!("{name}:2: ")), "{error}");
    }
}

#[test]
#[cfg(feature = "remote")]
fn a_remote_entry_is_converted_only_if_the_proxy_can_serve_it() {
    let step =
        |members: &str| wrap("c.json", &format!("{{\"servers\": {{\"a\": {{{members}}}}}}}")).steps.remove(0);
    for (members, reason) in [
        (r#""url": "https://host/sse?team=7""#, "transport"),
        (r#""url": "https://host/v1/SSE/""#, "transport"),
        (r#""url": "https://host/sse/KEY""#, "transport"),
        (r#""url": "https://host/mcp?transport=sse""#, "transport"),
        (r#""url": "https://host/mcp", "transport": "sse""#, "transport"),
        (r#""url": "https://host/mcp", "transportType": "SSE""#, "transport"),
        (r#""transport": {"type": "sse", "url": "https://host/mcp"}"#, "transport"),
        (r#""url": "https://host/mcp", "type": "websocket""#, "transport"),
        (r#""url": "wss://host/mcp""#, "transport"),
        (r#""url": "http://localhost.example/mcp""#, "plain http"),
        (r#""url": "http://localhost@host/mcp""#, "plain http"),
        (r#""url": "${NOT_SET_ANYWHERE}/mcp""#, "variable"),
        (r#""url": "https://host/mcp", "http_headers_helper": "x""#, "`http_headers_helper`"),
        (r#""url": "https://host/mcp", "somethingNew": 1"#, "`somethingNew`"),
        (r#""url": "https://host/mcp", "httpUrl": "https://other/mcp""#, "`httpUrl`"),
        (r#""url": "https://host/mcp", "requestOptions": {"proxy": "x"}"#, "`proxy`"),
        (r#""url": "https://host/mcp", "headers": {"A": {"env": "B"}}"#, "headers"),
    ] {
        assert!(matches!(step(members), Step::Cannot(given) if given.contains(reason)), "{members}");
    }
    for members in [
        r#""url": "https://sse.example/classes", "type": "streamable-http", "timeout": 5, "autoApprove": []"#,
        r#""url": "http://[::1]:8/mcp", "headers": {"A": "b"}"#,
        r#""url": "${NOT_SET_ANYWHERE:-http://localhost:8}/mcp""#,
        r#""transport": {"type": "streamableHttp", "url": "https://host/mcp"}, "disabled": false"#,
    ] {
        assert!(matches!(step(members), Step::Wrap(_)), "{members}");
    }
}

#[test]
fn copies_come_out_in_any_order_and_leave_every_byte() {
    let copy =
        serde_json::json!({ "command": "mcp-pin", "args": ["--", "é\""], "env": { "A": "b" }, "timeout": 5 });
    let names = ["plugin:a:b", "c d", "e"].map(String::from);
    for (format, seed) in
        ["json", "toml"].into_iter().flat_map(|format| (0..100).map(move |seed| (format, seed)))
    {
        let newline = if seed % 2 == 0 { "\n" } else { "\r\n" };
        let mut author = Author {
            random: Rng::with_seed(seed),
            newline,
            comment: if format == "json" { "//" } else { "#" },
        };
        let text = match (author.file(format), format, seed % 5) {
            (_, "json", 0) => {
                author.pick(&["{}", "{\n}\n", "{\"mcpServers\": {}}", "{\"mcpServers\":{ // none\n}}"]).into()
            }
            (_, "toml", 0) => author.pick(&["", "a = 1", "# note\n\n\n", "[mcp_servers]\n"]).into(),
            (text, _, 1 | 2) => text.replace("\"servers\"", "\"mcpServers\""),
            (text, ..) => text,
        };
        let mut config = parse(&format!("c.{format}"), &text);
        let added = names.iter().map(|name| (name.clone(), copy.clone())).collect();
        Copies { added, ..Copies::default() }.apply_to(&mut config).expect(&text);
        let mut order = names.clone();
        author.random.shuffle(&mut order);
        for name in order {
            Copies { removed: vec![name], ..Copies::default() }.apply_to(&mut config).expect(&text);
        }
        assert_eq!(config.contents(), text);
    }
}
