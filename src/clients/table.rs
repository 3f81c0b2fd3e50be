//! Where each client keeps its servers. A new client is a new row.

pub struct ClientFiles {
    pub name: &'static str,
    /// Each starts with `~`, `CFG` (the system's folder for settings) or a variable. `*` is any one name.
    pub files: &'static [&'static str],
    pub project_files: &'static [&'static str],
    /// It writes its config while it runs, and would undo an edit.
    pub quit_first: bool,
}

const fn client(
    name: &'static str,
    files: &'static [&'static str],
    project_files: &'static [&'static str],
) -> ClientFiles {
    ClientFiles { name, files, project_files, quit_first: false }
}

#[rustfmt::skip]
pub const CLIENTS: &[ClientFiles] = &[
    ClientFiles { quit_first: true, ..client("Claude Desktop", &[
        "CFG/Claude/claude_desktop_config.json",
        "$LOCALAPPDATA/Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json",
    ], &[]) },
    ClientFiles { quit_first: true, ..client("Claude Code", &["~/.claude.json", "$CLAUDE_CONFIG_DIR/.claude.json"], &[".mcp.json"]) },
    client("Cursor", &["~/.cursor/mcp.json"], &[".cursor/mcp.json"]),
    client("VS Code", &[
        "CFG/Code*/User/mcp.json",
        "CFG/Code*/User/profiles/*/mcp.json",
        "CFG/VSCodium/User/mcp.json",
        "~/.copilot/mcp-config.json",
    ], &[".vscode/mcp.json"]),
    client("Windsurf", &[
        "~/.codeium/windsurf/mcp_config.json",
        "~/.config/devin/mcp_config.json",
        "$APPDATA/devin/mcp_config.json",
    ], &[".devin/mcp_config.json"]),
    client("Cline", &[
        "~/.cline/data/settings/cline_mcp_settings.json",
        "~/.cline/mcp.json",
        "$CLINE_DIR/data/settings/cline_mcp_settings.json",
        "$CLINE_DATA_DIR/settings/cline_mcp_settings.json",
        "$CLINE_MCP_SETTINGS_PATH",
        "CFG/*/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
    ], &[]),
    client("Gemini CLI", &["~/.gemini/settings.json", "$GEMINI_CLI_HOME/.gemini/settings.json"], &[".gemini/settings.json"]),
    client("Codex", &["~/.codex/config.toml", "$CODEX_HOME/config.toml"], &[".codex/config.toml"]),
    client("Zed", &[
        "~/.config/zed/settings.json",
        "$XDG_CONFIG_HOME/zed/settings.json",
        "~/.var/app/dev.zed.Zed/config/zed/settings.json",
        "$APPDATA/Zed/settings.json",
    ], &[".zed/settings.json"]),
    client("Continue", &[
        "~/.continue/config.yaml",
        "$CONTINUE_GLOBAL_DIR/config.yaml",
        "~/.continue/mcpServers/*.yaml",
        "~/.continue/mcpServers/*.yml",
        "~/.continue/mcpServers/*.json",
    ], &[".continue/mcpServers/*.yaml", ".continue/mcpServers/*.yml", ".continue/mcpServers/*.json"]),
    client("opencode", &[
        "~/.config/opencode/opencode.json",
        "~/.config/opencode/opencode.jsonc",
        "~/.config/opencode/config.json",
        "$OPENCODE_CONFIG",
        "$XDG_CONFIG_HOME/opencode/opencode.json",
        "$XDG_CONFIG_HOME/opencode/opencode.jsonc",
    ], &["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"]),
];
