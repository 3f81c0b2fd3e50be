//! Where each client keeps its servers, and how it reads them. A new client is a new row.
//!
//! A path starts with `~`, `CFG` (the system's folder for settings), a variable or `/`, unless it is a project's.
//! `./` is the project, and `$NAME[]` a variable that lists several paths. `*` is any part of one name, and `**` any folders.

use super::row::{
    ClientRow, PassedVariables, PlainVariables, PluginRegistry, Plugins, SandboxSettings, WindowsStart,
};

/// Also for a file that is no known client's.
pub const USUAL: ClientRow = ClientRow {
    name: "",
    files: &[],
    project_files: &[],
    looks_in_parents: false,
    managed_files: &[],
    allowlists: &[],
    commands_override_names: false,
    sole_list: None,
    plugins: None,
    quit_first: false,
    redacts_arguments: false,
    merges_entries: false,
    remote_type: Some("http"),
    remote_keys: Some(["url", "headers"]),
    request_options_from: &[],
    home_variable: None,
    read_without_home_by: &[],
    fills: PlainVariables::Unknown,
    fills_late_without_secrets: false,
    kept_from_remote_servers: "",
    remark_on_hosted: None,
    starts: WindowsStart::Unknown,
    has_local_type: true,
    passes: PassedVariables::All,
    adds_to_path: false,
    sandbox: None,
};

const SANDBOX: SandboxSettings =
    SandboxSettings { files: &[], project_file: None, switch: "", variable: None, for_servers: None };

const PLUGINS: Plugins = Plugins {
    noun: "plugin",
    homes: &[],
    folders: &[],
    other_folders: &[],
    files: &[],
    register: PluginRegistry::Unknown,
    copy_name: None,
};

/// VS Code reads the same.
const IN_COPILOTS_PLUGINS: &[&str] = &[
    ".mcp.json",
    "mcp.json",
    ".github/mcp.json",
    "plugin.json",
    ".plugin/plugin.json",
    ".github/plugin/plugin.json",
    ".claude-plugin/plugin.json",
    "agents/*.md",
];

const COPILOTS_ALLOWLISTS: &[&str] = &[
    "/etc/github-copilot/managed-settings.json",
    "/Library/Application Support/GitHubCopilot/managed-settings.json",
    "$ProgramFiles/GitHubCopilot/managed-settings.json",
];

pub const CLIENTS: &[ClientRow] = &[
    ClientRow {
        name: "Claude Desktop",
        remote_keys: None,
        files: &[
            "CFG/Claude/claude_desktop_config.json",
            "$LOCALAPPDATA/Packages/*Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json",
        ],
        plugins: Some(Plugins {
            noun: "extension",
            homes: &[("CFG/Claude", ""), ("$LOCALAPPDATA/Packages/*Claude_*/LocalCache/Roaming/Claude", "")],
            folders: &["Claude Extensions/*"],
            files: &["manifest.json"],
            register: PluginRegistry::ClaudeDesktop,
            ..PLUGINS
        }),
        quit_first: true,
        ..USUAL
    },
    ClientRow {
        name: "Claude Code",
        fills: PlainVariables::InBraces,
        starts: WindowsStart::Directly,
        home_variable: Some("${HOME}"),
        files: &[
            "~/.claude.json",
            "$CLAUDE_CONFIG_DIR/.claude.json",
            "~/.mcp.json",
            "~/.claude/agents/**/*.md",
            "$CLAUDE_CONFIG_DIR/agents/**/*.md",
        ],
        project_files: &[".mcp.json", ".claude/agents/**/*.md"],
        looks_in_parents: true,
        managed_files: &[
            "/etc/claude-code/managed-mcp.json",
            "/etc/claude-code/.claude/agents/**/*.md",
            "/Library/Application Support/ClaudeCode/managed-mcp.json",
            "$ProgramFiles/ClaudeCode/managed-mcp.json",
            "/etc/claude-code/managed-settings.json",
            "/etc/claude-code/managed-settings.d/*.json",
            "/Library/Application Support/ClaudeCode/managed-settings.json",
            "/Library/Application Support/ClaudeCode/managed-settings.d/*.json",
            "$ProgramFiles/ClaudeCode/managed-settings.json",
            "$ProgramFiles/ClaudeCode/managed-settings.d/*.json",
        ],
        sole_list: Some(("*/managed-settings.*", "managedMcpServers")),
        allowlists: &[
            "/etc/claude-code/managed-settings.json",
            "/etc/claude-code/managed-settings.d/*.json",
            "/Library/Application Support/ClaudeCode/managed-settings.json",
            "/Library/Application Support/ClaudeCode/managed-settings.d/*.json",
            "$ProgramFiles/ClaudeCode/managed-settings.json",
            "$ProgramFiles/ClaudeCode/managed-settings.d/*.json",
            "~/.claude/settings.json",
            "$CLAUDE_CONFIG_DIR/settings.json",
        ],
        plugins: Some(Plugins {
            homes: &[
                ("~/.claude", "~/.claude.json"),
                ("$CLAUDE_CONFIG_DIR", "$CLAUDE_CONFIG_DIR/.claude.json"),
            ],
            other_folders: &["$CLAUDE_CODE_PLUGIN_DIRS[]", "$CLAUDE_CODE_PLUGIN_SEED_DIR[]/cache/*/*/*"],
            files: &[".mcp.json", ".claude-plugin/plugin.json"],
            register: PluginRegistry::ClaudeCode,
            copy_name: Some("plugin:PLUGIN:SERVER"),
            ..PLUGINS
        }),
        quit_first: true,
        redacts_arguments: true,
        kept_from_remote_servers: "ANTHROPIC_* CLAUDE_CODE_* CLAUDE_*TOKEN* CCR_* SELF_HOSTED_RUNNER_* MCP_CLIENT_SECRET \
            AWS_*SECRET* AWS_*TOKEN* AWS_CONTAINER_* AZURE_*SECRET* AZURE_*TOKEN_FILE MSI_SECRET \
            GOOGLE_APPLICATION_CREDENTIALS ALL_PROXY HTTP_PROXY HTTPS_PROXY NPM_TOKEN DEFAULT_WORKFLOW_TOKEN",
        // It hides a server that its account provides only while a remote entry has the same URL.
        remark_on_hosted: Some(
            "if it is a claude.ai connector of yours too, turn that off in /mcp, or it will load unpinned",
        ),
        commands_override_names: true,
        ..USUAL
    },
    ClientRow {
        name: "Cursor",
        home_variable: Some("${userHome}"),
        read_without_home_by: &["~/.grok", "$GROK_HOME/*"],
        files: &["~/.cursor/mcp.json"],
        project_files: &[".cursor/mcp.json"],
        plugins: Some(Plugins {
            homes: &[("~/.cursor", "")],
            folders: &["plugins/cache/*/*/*", "plugins/local/*"],
            files: &["mcp.json", ".mcp.json", ".cursor-plugin/plugin.json"],
            ..PLUGINS
        }),
        remote_type: None,
        ..USUAL
    },
    ClientRow {
        name: "VS Code",
        starts: WindowsStart::Directly,
        adds_to_path: true,
        // It has no name for the home that holds both in its sandbox and in Copilot's sessions.
        files: &[
            "CFG/Code*/User/mcp.json",
            "CFG/Code*/User/profiles/*/mcp.json",
            "CFG/Code*/User/settings.json",
            "CFG/VSCodium/User/mcp.json",
            "~/.vscode-server*/data/User/mcp.json",
        ],
        project_files: &[
            ".vscode/mcp.json",
            "*.code-workspace",
            ".devcontainer.json",
            ".devcontainer/**/devcontainer.json",
        ],
        sandbox: Some(SandboxSettings {
            files: &["CFG/Code*/User/settings.json", "CFG/Code*/User/profiles/*/settings.json"],
            project_file: Some(".vscode/settings.json"),
            switch: "chat.agent.sandbox.enabled",
            for_servers: Some("chat.agent.sandbox.mcpServers"),
            ..SANDBOX
        }),
        allowlists: COPILOTS_ALLOWLISTS,
        plugins: Some(Plugins {
            homes: &[
                ("~/.vscode*/agent-plugins", ""),
                ("$VSCODE_AGENT_PLUGINS", ""),
                ("$VSCODE_PORTABLE/agent-plugins", ""),
                ("CFG/Code*/agentPlugins", ""),
            ],
            folders: &["*/*/*", "*/*/*/plugins/*"],
            files: IN_COPILOTS_PLUGINS,
            register: PluginRegistry::VsCode,
            ..PLUGINS
        }),
        ..USUAL
    },
    ClientRow {
        name: "Copilot CLI",
        fills: PlainVariables::AlsoBare,
        files: &[
            "~/.copilot/mcp-config.json",
            "$COPILOT_HOME/mcp-config.json",
            "~/.copilot/agents/*.md",
            "$COPILOT_HOME/agents/*.md",
        ],
        project_files: &[".github/mcp.json", ".github/agents/*.md"],
        looks_in_parents: true,
        sandbox: Some(SandboxSettings {
            files: &["~/.copilot/settings.json", "$COPILOT_HOME/settings.json"],
            switch: "sandbox.enabled",
            for_servers: Some("sandbox.sandboxMcpServers"),
            ..SANDBOX
        }),
        allowlists: COPILOTS_ALLOWLISTS,
        plugins: Some(Plugins {
            homes: &[("~/.copilot", ""), ("$COPILOT_HOME", "")],
            folders: &["installed-plugins/*/*", "installed-plugins/*@*"],
            files: IN_COPILOTS_PLUGINS,
            register: PluginRegistry::Copilot,
            ..PLUGINS
        }),
        ..USUAL
    },
    ClientRow {
        name: "Windsurf",
        files: &[
            "~/.codeium/windsurf/mcp_config.json",
            "~/.config/devin/mcp_config.json",
            "~/.config/devin/config.json",
            "$APPDATA/devin/mcp_config.json",
            "$APPDATA/devin/config.json",
        ],
        project_files: &[
            ".devin/mcp_config.json",
            ".devin/mcp_config.local.json",
            ".devin/config.json",
            ".devin/config.local.json",
        ],
        remote_type: None,
        ..USUAL
    },
    ClientRow {
        name: "Cline",
        starts: WindowsStart::ThroughCmd,
        // A `timeout` is not added for the person, since it limits each call too, and a long one can stall Cline's start.
        remark_on_hosted: Some(
            "Cline's CLI gives it 3 seconds to start from now on, unless its entry has a `timeout`",
        ),
        passes: PassedVariables::Few,
        files: &[
            "~/.cline/data/settings/cline_mcp_settings.json",
            "~/.cline/mcp.json",
            "$CLINE_DIR/data/settings/cline_mcp_settings.json",
            "$CLINE_DATA_DIR/settings/cline_mcp_settings.json",
            "$CLINE_MCP_SETTINGS_PATH",
            "CFG/*/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
            "~/.vscode-server*/data/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
        ],
        remote_type: Some("streamableHttp"),
        ..USUAL
    },
    ClientRow {
        name: "Roo Code",
        starts: WindowsStart::ThroughCmd,
        passes: PassedVariables::Few,
        files: &[
            "CFG/*/User/globalStorage/rooveterinaryinc.roo-cline/settings/*mcp_settings.json",
            "~/.vscode-server*/data/User/globalStorage/rooveterinaryinc.roo-cline/settings/*mcp_settings.json",
        ],
        project_files: &[".roo/mcp.json"],
        remote_type: Some("streamable-http"),
        ..USUAL
    },
    ClientRow {
        name: "Gemini CLI",
        starts: WindowsStart::Directly,
        passes: PassedVariables::WithoutSecrets,
        fills: PlainVariables::AlsoBare,
        fills_late_without_secrets: true,
        home_variable: Some("${HOME}"),
        files: &[
            "~/.gemini/settings.json",
            "$GEMINI_CLI_HOME/.gemini/settings.json",
            "~/.gemini/agents/*.md",
            "$GEMINI_CLI_HOME/.gemini/agents/*.md",
        ],
        project_files: &[".gemini/settings.json", ".gemini/agents/*.md"],
        managed_files: &[
            "/etc/gemini-cli/settings.json",
            "/etc/gemini-cli/system-defaults.json",
            "/Library/Application Support/GeminiCli/settings.json",
            "/Library/Application Support/GeminiCli/system-defaults.json",
            "$ProgramData/gemini-cli/settings.json",
            "$ProgramData/gemini-cli/system-defaults.json",
            "$GEMINI_CLI_SYSTEM_SETTINGS_PATH",
            "$GEMINI_CLI_SYSTEM_DEFAULTS_PATH",
        ],
        sandbox: Some(SandboxSettings {
            files: &["~/.gemini/settings.json", "$GEMINI_CLI_HOME/.gemini/settings.json"],
            project_file: Some(".gemini/settings.json"),
            switch: "tools.sandbox",
            variable: Some("GEMINI_SANDBOX"),
            ..SANDBOX
        }),
        plugins: Some(Plugins {
            noun: "extension",
            homes: &[
                ("~/.gemini", "~/.gemini/settings.json"),
                ("$GEMINI_CLI_HOME/.gemini", "$GEMINI_CLI_HOME/.gemini/settings.json"),
            ],
            folders: &["extensions/*"],
            files: &["gemini-extension.json", "agents/*.md"],
            register: PluginRegistry::Gemini,
            copy_name: Some("SERVER"),
            ..PLUGINS
        }),
        has_local_type: false,
        ..USUAL
    },
    ClientRow {
        name: "Antigravity",
        remote_keys: Some(["serverUrl", "headers"]),
        files: &["~/.gemini/antigravity/mcp_config.json", "~/.gemini/config/mcp_config.json"],
        project_files: &[".agents/mcp_config.json"],
        plugins: Some(Plugins {
            other_folders: &[
                "~/.gemini/config/plugins/*",
                "~/.gemini/antigravity-cli/plugins/*",
                "./.agents/plugins/*",
                "./_agents/plugins/*",
            ],
            files: &["mcp_config.json"],
            ..PLUGINS
        }),
        remote_type: None,
        ..USUAL
    },
    ClientRow {
        name: "Kiro",
        passes: PassedVariables::Few,
        starts: WindowsStart::ThroughCmd,
        files: &["~/.kiro/settings/mcp.json", "~/.kiro/agents/*.json"],
        project_files: &[".kiro/settings/mcp.json", ".kiro/agents/*.json"],
        remote_type: None,
        ..USUAL
    },
    ClientRow {
        name: "Codex",
        remote_keys: Some(["url", "http_headers"]),
        starts: WindowsStart::Directly,
        files: &[
            "~/.codex/config.toml",
            "$CODEX_HOME/config.toml",
            "~/.codex/*.config.toml",
            "$CODEX_HOME/*.config.toml",
            "~/.codex/agents/**/*.toml",
            "$CODEX_HOME/agents/**/*.toml",
        ],
        project_files: &[".codex/config.toml", ".codex/agents/**/*.toml"],
        looks_in_parents: true,
        managed_files: &[
            "/etc/codex/config.toml",
            "/etc/codex/managed_config.toml",
            "$ProgramData/OpenAI/Codex/config.toml",
        ],
        allowlists: &["/etc/codex/requirements.toml", "$ProgramData/OpenAI/Codex/requirements.toml"],
        plugins: Some(Plugins {
            homes: &[("~/.codex", "~/.codex/config.toml"), ("$CODEX_HOME", "$CODEX_HOME/config.toml")],
            folders: &["plugins/cache/*/*/*"],
            files: &[".mcp.json", "mcp.json", ".codex-plugin/plugin.json", ".claude-plugin/plugin.json"],
            register: PluginRegistry::Codex,
            copy_name: Some("SERVER"),
            ..PLUGINS
        }),
        merges_entries: true,
        passes: PassedVariables::ByName,
        remote_type: None,
        ..USUAL
    },
    ClientRow {
        name: "Zed",
        starts: WindowsStart::Directly,
        files: &[
            "~/.config/zed/settings.json",
            "$XDG_CONFIG_HOME/zed/settings.json",
            "~/.var/app/dev.zed.Zed/config/zed/settings.json",
            "$APPDATA/Zed/settings.json",
        ],
        project_files: &[".zed/settings.json"],
        remote_type: None,
        ..USUAL
    },
    ClientRow {
        name: "Continue",
        // Any of its configs and profiles can be the one in use.
        request_options_from: &[
            "~/.continue/config.yaml",
            "~/.continue/config.json",
            "$CONTINUE_GLOBAL_DIR/config.yaml",
            "$CONTINUE_GLOBAL_DIR/config.json",
            "~/.continue/agents/**/*.y*ml",
            "~/.continue/assistants/**/*.y*ml",
            "~/.continue/configs/**/*.y*ml",
            "$CONTINUE_GLOBAL_DIR/agents/**/*.y*ml",
            "$CONTINUE_GLOBAL_DIR/assistants/**/*.y*ml",
            "$CONTINUE_GLOBAL_DIR/configs/**/*.y*ml",
            "./.continuerc.json",
            "./.continue/agents/**/*.y*ml",
            "./.continue/assistants/**/*.y*ml",
            "./.continue/configs/**/*.y*ml",
        ],
        starts: WindowsStart::Directly,
        passes: PassedVariables::Few,
        files: &[
            "~/.continue/config.yaml",
            "~/.continue/config.json",
            "$CONTINUE_GLOBAL_DIR/config.yaml",
            "~/.continue/mcpServers/**/*.yaml",
            "~/.continue/mcpServers/**/*.yml",
            "~/.continue/mcpServers/**/*.json",
            "$CONTINUE_GLOBAL_DIR/mcpServers/**/*.yaml",
            "$CONTINUE_GLOBAL_DIR/mcpServers/**/*.yml",
            "$CONTINUE_GLOBAL_DIR/mcpServers/**/*.json",
        ],
        project_files: &[
            ".continue/mcpServers/**/*.yaml",
            ".continue/mcpServers/**/*.yml",
            ".continue/mcpServers/**/*.json",
        ],
        ..USUAL
    },
    ClientRow {
        name: "opencode",
        starts: WindowsStart::Directly,
        home_variable: Some("{env:HOME}"),
        files: &[
            "~/.config/opencode/opencode.json",
            "~/.config/opencode/opencode.jsonc",
            "~/.config/opencode/config.json",
            "~/.opencode/opencode.json",
            "~/.opencode/opencode.jsonc",
            "$OPENCODE_CONFIG",
            "$OPENCODE_CONFIG_DIR/opencode.json",
            "$OPENCODE_CONFIG_DIR/opencode.jsonc",
            "$XDG_CONFIG_HOME/opencode/opencode.json",
            "$XDG_CONFIG_HOME/opencode/opencode.jsonc",
        ],
        project_files: &[
            "opencode.json",
            "opencode.jsonc",
            ".opencode/opencode.json",
            ".opencode/opencode.jsonc",
        ],
        looks_in_parents: true,
        managed_files: &[
            "/etc/opencode/opencode.json",
            "/etc/opencode/opencode.jsonc",
            "/Library/Application Support/opencode/opencode.json",
            "$ProgramData/opencode/opencode.json",
        ],
        merges_entries: true,
        remote_type: Some("remote"),
        ..USUAL
    },
    ClientRow {
        name: "Goose",
        files: &[
            "~/.config/goose/config.yaml",
            "$XDG_CONFIG_HOME/goose/config.yaml",
            "$APPDATA/Block/goose/config/config.yaml",
            "$GOOSE_PATH_ROOT/config/config.yaml",
            "$GOOSE_ADDITIONAL_CONFIG_FILES[]",
        ],
        managed_files: &["/etc/goose/config.yaml", "$ProgramData/goose/config.yaml"],
        sole_list: Some(("*", "extensions")),
        plugins: Some(Plugins {
            other_folders: &[
                "~/.agents/plugins/*",
                "$GOOSE_PATH_ROOT/.agents/plugins/*",
                "./.agents/plugins/*",
            ],
            files: &[".mcp.json", "plugin.json", ".plugin/plugin.json", ".goose-plugin/plugin.json"],
            ..PLUGINS
        }),
        merges_entries: true,
        ..USUAL
    },
    ClientRow {
        name: "Kilo",
        home_variable: Some("{env:HOME}"),
        files: &[
            "~/.config/kilo/kilo.json",
            "~/.config/kilo/kilo.jsonc",
            "~/.config/kilo/opencode.json",
            "~/.config/kilo/opencode.jsonc",
            "~/.config/kilo/config.json",
            "$XDG_CONFIG_HOME/kilo/kilo.json",
            "$XDG_CONFIG_HOME/kilo/kilo.jsonc",
            "$XDG_CONFIG_HOME/kilo/opencode.json",
            "$XDG_CONFIG_HOME/kilo/opencode.jsonc",
            "$XDG_CONFIG_HOME/kilo/config.json",
            "~/.kilo*/kilo.json",
            "~/.kilo*/kilo.jsonc",
            "~/.kilo*/opencode.json",
            "~/.kilo*/opencode.jsonc",
            "$KILO_CONFIG",
            "$KILO_CONFIG_DIR/kilo.json",
            "$KILO_CONFIG_DIR/kilo.jsonc",
            "CFG/*/User/globalStorage/kilocode.kilo-code/settings/mcp_settings.json",
        ],
        project_files: &[
            "kilo.json",
            "kilo.jsonc",
            ".kilo/kilo.json",
            ".kilo/kilo.jsonc",
            ".kilo/opencode.json",
            ".kilo/opencode.jsonc",
            ".kilo/mcp.json",
            ".kilocode/kilo.json",
            ".kilocode/kilo.jsonc",
            ".kilocode/opencode.json",
            ".kilocode/opencode.jsonc",
            ".kilocode/mcp.json",
        ],
        managed_files: &[
            "/etc/kilo/*.json*",
            "/Library/Application Support/kilo/*.json*",
            "$ProgramData/kilo/*.json*",
        ],
        merges_entries: true,
        remote_type: Some("remote"),
        ..USUAL
    },
    ClientRow {
        name: "Pi",
        files: &["~/.pi/agent/mcp.json", "$PI_CODING_AGENT_DIR/mcp.json"],
        project_files: &[".pi/mcp.json"],
        remote_type: None,
        ..USUAL
    },
    ClientRow {
        name: "Grok Build",
        home_variable: Some("${HOME}"),
        files: &["~/.grok/config.toml", "$GROK_HOME/config.toml"],
        project_files: &[".grok/config.toml"],
        fills: PlainVariables::AlsoBare,
        sandbox: Some(SandboxSettings {
            files: &[
                "~/.grok/config.toml",
                "~/.grok/managed_config.toml",
                "~/.grok/requirements.toml",
                "$GROK_HOME/*.toml",
                "/etc/grok/*.toml",
            ],
            switch: "sandbox.profile",
            variable: Some("GROK_SANDBOX"),
            ..SANDBOX
        }),
        plugins: Some(Plugins {
            homes: &[("~/.grok", ""), ("$GROK_HOME", "")],
            folders: &["plugins/*", "installed-plugins/*", "installed-plugins/*/plugins/*"],
            other_folders: &["./.grok/plugins/*"],
            files: &[".mcp.json", "plugin.json", ".grok-plugin/plugin.json", ".claude-plugin/plugin.json"],
            ..PLUGINS
        }),
        remote_type: None,
        ..USUAL
    },
    ClientRow {
        name: "Kimi Code",
        files: &["~/.kimi-code/mcp.json", "$KIMI_CODE_HOME/mcp.json"],
        project_files: &[".kimi-code/mcp.json"],
        plugins: Some(Plugins {
            homes: &[("~/.kimi-code", ""), ("$KIMI_CODE_HOME", "")],
            folders: &["plugins/managed/*"],
            files: &["kimi.plugin.json", ".kimi-plugin/plugin.json"],
            register: PluginRegistry::Kimi,
            ..PLUGINS
        }),
        remote_type: None,
        ..USUAL
    },
];
