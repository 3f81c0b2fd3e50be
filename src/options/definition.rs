//! Every option that says how a server is run.
//!
//! To add one, add a field to [`Options`]. clap reads it from a command line, serde from a policy or a lock, and
//! `wrap`, `show` and `report` list it by themselves. A field that is no switch names its reader in [`values`].
//! The lists below the struct say which switches are on by default, and which options need another.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use clap::{ArgAction, Args, Command};
use serde::Deserialize;
use serde_json::{Value, json};

use super::layer::Choice;
use super::values::{self, tool_glob};
use super::{seconds, variable_name};
use crate::base::text::did_you_mean;
use crate::core::change::{FirstUse, OnDrift};
use crate::core::gate::OnBlock;
use crate::core::surface::ToolScope;
use crate::launch::sandbox::{Grants, HostRule};

#[derive(Args, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[command(next_help_heading = "Proxy options", about = None, long_about = None)]
pub struct Options {
    /// Allow only what this lock allows, in place of your own pins
    #[arg(long, value_name = "FILE")]
    #[serde(deserialize_with = "values::path")]
    pub lock: Option<PathBuf>,
    /// Whether a new server is approved unread: always, unless its text is alarming, or never
    #[arg(long, value_name = "POLICY", default_value = "graded")]
    #[serde(deserialize_with = "values::choice")]
    pub first_use: FirstUse,
    /// Which changes pause a server: all, all but rewordings and removals, or only another program
    #[arg(long, value_name = "MODE", default_value = "block")]
    #[serde(deserialize_with = "values::choice")]
    pub on_drift: OnDrift,
    /// Whether a paused server needs a restart once you approve, or resumes by itself
    #[arg(long, value_name = "MODE", default_value = "pause")]
    #[serde(deserialize_with = "values::choice")]
    pub on_block: OnBlock,
    /// Run an npx or uvx server from one installed tree, until `mcp-pin upgrade` moves it [default: on]
    #[arg(long)]
    pub pin_code: bool,
    /// Pin what each prompt answers, unless that has live data in it [default: on, but not under a lock]
    #[arg(long)]
    pub pin_prompts: bool,
    /// Show the client only the tools that match; can be repeated
    #[arg(long, value_name = "GLOB", value_parser = tool_glob)]
    #[serde(deserialize_with = "values::tool_globs")]
    pub only_tools: Vec<String>,
    /// The time for one listing, and if given also for the greeting [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    #[serde(deserialize_with = "values::duration")]
    pub timeout: Option<Duration>,
    /// Pass the server only the variables that programs need to run
    #[arg(long)]
    pub clean_env: bool,
    /// Pass this variable too; can be repeated
    #[arg(long, value_name = "NAME", value_parser = variable_name)]
    #[serde(deserialize_with = "values::variable_names")]
    pub env: Vec<String>,
    /// Set this variable from the keychain; can be repeated
    #[arg(long, value_name = "NAME", value_parser = variable_name)]
    #[serde(deserialize_with = "values::variable_names")]
    pub secret: Vec<String>,
    /// Keep the server from your files and the network (Linux)
    #[arg(long)]
    pub sandbox: bool,
    /// Let the sandboxed server read this; can be repeated
    #[arg(long, value_name = "PATH")]
    #[serde(deserialize_with = "values::paths")]
    pub allow_read: Vec<PathBuf>,
    /// Let it read and write this; can be repeated
    #[arg(long, value_name = "PATH")]
    #[serde(deserialize_with = "values::paths")]
    pub allow_write: Vec<PathBuf>,
    /// Let it reach this HOST or HOST:PORT; can be repeated
    #[arg(long, value_name = "HOST")]
    #[serde(deserialize_with = "values::hosts")]
    pub allow_net: Vec<HostRule>,
    /// Let a process that the server has detached outlive the session
    #[arg(long)]
    pub allow_daemon: bool,
    /// Do not record tool calls
    #[arg(long)]
    pub no_call_log: bool,
    /// Tell you by a desktop notification when something needs you [default: on]
    #[arg(long)]
    pub desktop_notices: bool,
    /// Look in the background for unwrapped servers, and weekly for advisories and upgrades [default: on]
    #[arg(long)]
    pub watch: bool,
    /// Run this with the log entry on stdin for a change, an unknown tool or a new host
    #[arg(long, value_name = "PROGRAM")]
    #[serde(deserialize_with = "values::path")]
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
pub(super) const ON_BY_DEFAULT: [&str; 4] = ["pin-code", "pin-prompts", "desktop-notices", "watch"];
/// Under a lock these are not. The lock has the code, and is committed, so a prompt's answer goes in only by choice.
pub(super) const OFF_UNDER_A_LOCK: [&str; 2] = ["pin-code", "pin-prompts"];

/// These two exclude each other, since a server that its lock does not list is refused, and never pinned.
pub(super) const LOCK: &str = "lock";
pub(super) const FIRST_USE: &str = "first-use";

impl Options {
    /// The error is the rule that a value breaks.
    pub(super) fn of<'a>(choices: impl IntoIterator<Item = (&'a str, &'a Choice)>) -> Result<Self, String> {
        let member = |(name, choice): (&str, &Choice)| match choice {
            Choice::Switch(false) => None,
            Choice::Switch(true) => Some((name.to_owned(), json!(true))),
            Choice::Values(words) => Some((name.to_owned(), json!(words))),
        };
        Self::deserialize(Value::from_iter(choices.into_iter().filter_map(member)))
            .map_err(|it| it.to_string())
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
pub enum Arity {
    Nothing,
    One,
    Many,
}

/// One field of [`Options`], as its parser sees it.
#[derive(Debug, PartialEq, Eq)]
pub struct OptionInfo {
    pub id: String,
    /// Without the dashes, which is also its key in a policy.
    pub name: String,
    /// The switch that says no to it. An option with a default has none, since that can be named.
    pub opposite: Option<String>,
    pub takes: Arity,
    pub default: Option<OsString>,
}

pub(super) static DEFINED: LazyLock<Vec<OptionInfo>> = LazyLock::new(|| {
    let describe = |argument: &clap::Arg| {
        let (name, default) = (argument.get_long()?, argument.get_default_values().first());
        let takes = match argument.get_action() {
            ArgAction::Append => Arity::Many,
            ArgAction::Set => Arity::One,
            _ => Arity::Nothing,
        };
        let opposite = || name.strip_prefix("no-").map_or_else(|| format!("no-{name}"), Into::into);
        Some(OptionInfo {
            id: argument.get_id().to_string(),
            name: name.into(),
            opposite: default.is_none().then(opposite),
            takes,
            default: default.map(Into::into),
        })
    };
    Options::augment_args(bare_command()).get_arguments().filter_map(describe).collect()
});

impl OptionInfo {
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
    OptionInfo::find(typed).map(|(option, _)| option.name.clone()).ok_or_else(unknown)
}
