//! Every option that says how a server is run. Policies, `wrap` and `doctor` learn them from here.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use clap::{ArgAction, Args, Command, FromArgMatches};

use crate::base::text::did_you_mean;
use crate::core::change::{FirstUse, OnDrift};
use crate::core::gate::OnBlock;
use crate::core::surface::ToolScope;
use crate::launch::sandbox::{Grants, HostRule};

#[derive(Args, Clone, Debug, Default, PartialEq)]
#[command(next_help_heading = "Proxy options", about = None, long_about = None)]
pub struct Options {
    /// Allow only what this lock allows, in place of your own pins
    #[arg(long, value_name = "FILE")]
    pub lock: Option<PathBuf>,
    /// What happens to a server that has no pin
    #[arg(long, value_name = "POLICY", default_value = "graded")]
    pub first_use: FirstUse,
    /// Which changes block a session
    #[arg(long, value_name = "MODE", default_value = "block")]
    pub on_drift: OnDrift,
    /// Whether a block ends the session, or pauses it until you approve
    #[arg(long, value_name = "MODE", default_value = "pause")]
    pub on_block: OnBlock,
    /// Run an npx or uvx server from one installed tree, until `mcp-pin upgrade` moves it [default: on]
    #[arg(long)]
    pub pin_code: bool,
    /// Pin what each prompt answers, unless that has live data in it [default: on, but not under a lock]
    #[arg(long)]
    pub pin_prompts: bool,
    /// Show the client only the tools that match; can be repeated
    #[arg(long, value_name = "GLOB", value_parser = tool_glob)]
    pub only_tools: Vec<String>,
    /// The time for one listing, and if given also for the greeting [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Pass the server only the variables that programs need to run
    #[arg(long)]
    pub clean_env: bool,
    /// Pass this variable too; can be repeated
    #[arg(long, value_name = "NAME", value_parser = variable_name)]
    pub env: Vec<String>,
    /// Set this variable from the keychain; can be repeated
    #[arg(long, value_name = "NAME", value_parser = variable_name)]
    pub secret: Vec<String>,
    /// Keep the server from your files and the network (Linux)
    #[arg(long)]
    pub sandbox: bool,
    /// Let the sandboxed server read this; can be repeated
    #[arg(long, value_name = "PATH")]
    pub allow_read: Vec<PathBuf>,
    /// Let it read and write this; can be repeated
    #[arg(long, value_name = "PATH")]
    pub allow_write: Vec<PathBuf>,
    /// Let it reach this HOST or HOST:PORT; can be repeated
    #[arg(long, value_name = "HOST")]
    pub allow_net: Vec<HostRule>,
    /// Let a process that the server has detached outlive the session
    #[arg(long)]
    pub allow_daemon: bool,
    /// Do not record tool calls
    #[arg(long)]
    pub no_call_log: bool,
    /// Tell you by a desktop notification when a change waits [default: on]
    #[arg(long)]
    pub desktop_notices: bool,
    /// Run this with the log entry on stdin for a change, an unknown tool or a new host
    #[arg(long, value_name = "PROGRAM")]
    pub notify: Option<PathBuf>,
}

/// The switches that are about a process on this machine, each with the options that mean nothing without it.
pub(super) const LOCAL_SWITCHES: [(&str, &[&str]); 4] = [
    ("pin-code", &[]),
    ("clean-env", &["env"]),
    ("sandbox", &["allow-read", "allow-write", "allow-net"]),
    ("allow-daemon", &[]),
];

/// The switches that are on unless something says no.
pub(super) const ON_BY_DEFAULT: [&str; 3] = ["pin-code", "pin-prompts", "desktop-notices"];
/// Under a lock these are not. The lock has the code, and is committed, so a prompt's answer goes in only by choice.
pub(super) const OFF_UNDER_A_LOCK: [&str; 2] = ["pin-code", "pin-prompts"];

/// A lock has no first use.
pub(super) const RIVALS: (&str, &str) = ("lock", "first-use");

impl Options {
    /// The parser of a command line, on words that are all options.
    pub(super) fn parse(words: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        Self::from_arg_matches(&Self::augment_args(bare_command()).try_get_matches_from(words)?)
    }

    pub fn tool_scope(&self) -> ToolScope {
        ToolScope::of(&self.only_tools)
    }

    /// With a clean environment, the further variables that pass.
    pub fn kept_env(&self) -> Option<Vec<String>> {
        self.clean_env.then(|| self.env.clone())
    }

    /// `None` without a sandbox.
    pub fn grants(&self) -> Option<Grants> {
        let (read, write, hosts) = (&self.allow_read, &self.allow_write, &self.allow_net);
        self.sandbox.then(|| Grants { read: read.clone(), write: write.clone(), hosts: hosts.clone() })
    }
}

pub(super) fn bare_command() -> Command {
    Command::new("mcp-pin").no_binary_name(true).disable_help_flag(true)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    One,
    Many,
}

/// One field of [`Options`], as its parser sees it.
#[derive(Debug, PartialEq, Eq)]
pub struct Defined {
    pub id: String,
    /// Without the dashes, which is also its key in a policy.
    pub name: String,
    /// The switch that says no to it. An option with a default has none, since that can be named.
    pub opposite: Option<String>,
    pub takes: Takes,
    pub default: Option<OsString>,
}

pub(super) static DEFINED: LazyLock<Vec<Defined>> = LazyLock::new(|| {
    let describe = |argument: &clap::Arg| {
        let (name, default) = (argument.get_long()?, argument.get_default_values().first());
        let takes = match argument.get_action() {
            ArgAction::Append => Takes::Many,
            ArgAction::Set => Takes::One,
            _ => Takes::Nothing,
        };
        let opposite = || name.strip_prefix("no-").map_or_else(|| format!("no-{name}"), Into::into);
        Some(Defined {
            id: argument.get_id().to_string(),
            name: name.into(),
            opposite: default.is_none().then(opposite),
            takes,
            default: default.map(Into::into),
        })
    };
    Options::augment_args(bare_command()).get_arguments().filter_map(describe).collect()
});

impl Defined {
    /// The option with this name, or with this opposite. The flag is set for the latter.
    pub(super) fn find(name: &str) -> Option<(&'static Self, bool)> {
        let is_opposite = |it: &Self| it.opposite.as_deref() == Some(name);
        DEFINED.iter().find(|it| it.name == name || is_opposite(it)).map(|it| (it, is_opposite(it)))
    }

    /// The switch without which it means nothing.
    pub(super) fn needs(&self) -> Option<&'static str> {
        LOCAL_SWITCHES.iter().find(|(_, parts)| parts.contains(&self.name.as_str())).map(|(it, _)| *it)
    }

    pub(super) fn is_local(&self) -> bool {
        self.needs().is_some() || LOCAL_SWITCHES.iter().any(|(switch, _)| *switch == self.name)
    }
}

pub(super) fn option_names() -> Vec<&'static str> {
    DEFINED.iter().map(|it| it.name.as_str()).collect()
}

/// The name of an option, typed with its dashes or without.
pub fn option_name(typed: &str) -> Result<String, String> {
    let typed = typed.trim_start_matches('-');
    let unknown = || format!("give the name of a proxy option{}", did_you_mean(typed, &option_names()));
    Defined::find(typed).map(|(option, _)| option.name.clone()).ok_or_else(unknown)
}

pub fn seconds(typed: &str) -> Result<Duration, &'static str> {
    let seconds = typed.parse::<f64>().ok().filter(|seconds| *seconds > 0.0 && *seconds <= 86_400.0);
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds above 0 and at most 86400")
}

pub fn variable_name(typed: &str) -> Result<String, &'static str> {
    let valid =
        !typed.is_empty() && !typed.contains(|c: char| c == '=' || c.is_whitespace() || c.is_control());
    valid.then(|| typed.into()).ok_or("give only a variable's name, without `=` or a value")
}

/// A list in one value would match no tool, and hide them all without a word.
fn tool_glob(typed: &str) -> Result<String, &'static str> {
    let valid = !typed.is_empty() && !typed.contains(|c: char| ",|{[".contains(c) || c.is_whitespace());
    valid.then(|| typed.into()).ok_or("give one name at a time, with * for any text and ? for one character")
}
