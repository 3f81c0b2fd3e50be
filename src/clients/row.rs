//! What can be known of a client. `table.rs` says it of each.

pub struct ClientRow {
    pub name: &'static str,
    pub files: &'static [&'static str],
    pub project_files: &'static [&'static str],
    /// It reads the project's files in each folder above the one that it works in.
    pub looks_in_parents: bool,
    /// The configs that an administrator writes, and a user cannot edit.
    pub managed_files: &'static [&'static str],
    /// An administrator's lists of the servers that may start.
    pub allowlists: &'static [&'static str],
    /// Once such a list has a rule by command or by URL, its rules by name admit no server.
    pub commands_override_names: bool,
    /// The files that hold much else and have servers under one key alone: a pattern for their paths, and that key.
    /// A remote entry there cannot be made a local one.
    pub sole_list: Option<(&'static str, &'static str)>,
    pub plugins: Option<Plugins>,
    /// It writes its config while it runs, and would undo an edit.
    pub quit_first: bool,
    /// It blanks out, in a server's errors, every word that is a whole argument of its command.
    pub redacts_arguments: bool,
    /// Entries of one name in two of its files are merged key by key.
    pub merges_entries: bool,
    /// The `type` of a Streamable HTTP entry, if it wants one.
    pub remote_type: Option<&'static str>,
    /// Such an entry's keys for its URL and its headers. `None` if its config takes none.
    pub remote_keys: Option<[&'static str; 2]>,
    /// The files whose own `requestOptions` apply to every remote entry.
    pub request_options_from: &'static [&'static str],
    /// What it fills in with the user's home, in an entry's command.
    pub home_variable: Option<&'static str>,
    /// The folders of other clients that start its servers too, and do not know that variable.
    pub read_without_home_by: &'static [&'static str],
    pub fills: PlainVariables,
    /// It fills an agent's file in, and on Windows a header's `%NAME%`, only when it connects. A remote server then gets
    /// nothing that looks like a secret, and a local entry gets all.
    pub fills_late_without_secrets: bool,
    /// Globs for the variables that it fills into a local entry, and never into a remote one.
    pub kept_from_remote_servers: &'static str,
    /// What a person has to know when its entry for a hosted server becomes a local one.
    pub remark_on_hosted: Option<&'static str>,
    pub starts: WindowsStart,
    /// It knows `"type": "stdio"` in each of its files.
    pub has_local_type: bool,
    pub passes: PassedVariables,
    /// It puts an entry's `PATH` behind its own, and not in its place.
    pub adds_to_path: bool,
    pub sandbox: Option<SandboxSettings>,
}

/// Where a client is told to start its servers in a sandbox of its own. The keys have dots between their steps.
pub struct SandboxSettings {
    /// Beside the config itself, and the client's managed files.
    pub files: &'static [&'static str],
    pub project_file: Option<&'static str>,
    pub switch: &'static str,
    /// It does what the switch does.
    pub variable: Option<&'static str>,
    /// A second switch, which is on unless it is set.
    pub for_servers: Option<&'static str>,
}

/// Which of the shell's forms of a variable a client is known to fill in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PlainVariables {
    /// `${NAME}`.
    InBraces,
    /// `$NAME` too.
    AlsoBare,
    Unknown,
}

/// How a client starts a program on Windows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WindowsStart {
    /// Each word arrives as it is written.
    Directly,
    /// It hands the command to `cmd.exe`, without the quotes that would keep its words whole.
    ThroughCmd,
    Unknown,
}

/// Which of a client's own variables a local server gets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PassedVariables {
    All,
    /// Not those that look like a secret, a certificate or a URL with a password.
    WithoutSecrets,
    /// `HOME`, `PATH` and a few like them.
    Few,
    /// Those, and the ones that its entry's `env_vars` names.
    ByName,
}

/// Plugins or extensions: folders that the client installs, and replaces on an update.
pub struct Plugins {
    pub noun: &'static str,
    /// The client's folder, with the user's config that goes with it.
    pub homes: &'static [(&'static str, &'static str)],
    /// The plugins' folders, within a home.
    pub folders: &'static [&'static str],
    /// Those outside any home.
    pub other_folders: &'static [&'static str],
    /// Within a plugin. Each holds servers, or names further files that do.
    pub files: &'static [&'static str],
    pub register: PluginRegistry,
    /// The name under which an entry of the user's is started in place of a plugin's.
    pub copy_name: Option<&'static str>,
}

/// The format in which a client records which plugins are installed and turned on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PluginRegistry {
    ClaudeCode,
    ClaudeDesktop,
    Codex,
    Copilot,
    Gemini,
    Kimi,
    VsCode,
    /// Each one that is there counts as turned on.
    Unknown,
}
