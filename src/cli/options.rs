//! The proxy's options that `wrap` takes too, and writes into configs.

use std::path::PathBuf;
use std::time::Duration;

use super::error::Error;
use super::values::{require_variable_name, seconds};
use crate::change::OnDrift;
use crate::clients::Options;
use crate::proxy::Settings;
use crate::sandbox::{HostRule, Policy};
use crate::store::FirstUse;

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Proxy options", about = None, long_about = None)]
pub struct ProxyOptions {
    /// Allow only what this lock allows, in place of your own pins
    #[arg(long, value_name = "FILE", conflicts_with = "first_use")]
    lock: Option<PathBuf>,
    /// What happens to a server that has no pin [default: pin]
    #[arg(long, value_name = "POLICY")]
    first_use: Option<FirstUseOption>,
    /// What a session does about a change [default: block]
    #[arg(long, value_name = "MODE")]
    on_drift: Option<OnDriftOption>,
    /// The time for one listing, and if given also for the greeting [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Pass the server only the variables that programs need to run
    #[arg(long)]
    clean_env: bool,
    /// Pass this variable too; can be repeated
    #[arg(long, value_name = "NAME", requires = "clean_env")]
    env: Vec<String>,
    /// Set this variable from the keychain; can be repeated
    #[arg(long, value_name = "NAME")]
    secret: Vec<String>,
    /// Keep the server from your files and the network (Linux)
    #[arg(long)]
    sandbox: bool,
    /// Let the sandboxed server read this; can be repeated
    #[arg(long, value_name = "PATH", requires = "sandbox")]
    allow_read: Vec<PathBuf>,
    /// Let it read and write this; can be repeated
    #[arg(long, value_name = "PATH", requires = "sandbox")]
    allow_write: Vec<PathBuf>,
    /// Let it reach this HOST or HOST:PORT; can be repeated
    #[arg(long, value_name = "HOST", requires = "sandbox")]
    allow_net: Vec<HostRule>,
    /// Let a process that the server has detached outlive the session
    #[arg(long)]
    allow_daemon: bool,
    /// Do not record tool calls
    #[arg(long)]
    no_call_log: bool,
    /// Run this with the log entry on stdin for a change, an unknown tool or a new host
    #[arg(long, value_name = "PROGRAM")]
    notify: Option<PathBuf>,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum FirstUseOption {
    Pin,
    Review,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum OnDriftOption {
    Block,
    Graded,
    Withhold,
}

impl ProxyOptions {
    /// The options as a config file spells them.
    pub fn for_config(&self) -> Result<Options, Error> {
        self.require_names()?;
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        let values = [
            ("--lock", self.lock.as_ref().map(text)),
            ("--notify", self.notify.as_ref().map(text)),
            ("--first-use", self.first_use.and_then(spelling)),
            ("--on-drift", self.on_drift.and_then(spelling)),
            ("--timeout", self.timeout.map(|timeout| timeout.as_secs_f64().to_string())),
        ];
        let mut options = Options(
            values.into_iter().filter_map(|(option, value)| Some((option.into(), Some(value?)))).collect(),
        );
        let switches = [
            ("--no-call-log", self.no_call_log),
            ("--clean-env", self.clean_env),
            ("--sandbox", self.sandbox),
            ("--allow-daemon", self.allow_daemon),
        ];
        switches.iter().filter(|(_, on)| *on).for_each(|(switch, _)| options.add(switch, None::<String>));
        let lists: [(_, Vec<String>); 5] = [
            ("--env", self.env.clone()),
            ("--secret", self.secret.clone()),
            ("--allow-read", self.allow_read.iter().map(text).collect()),
            ("--allow-write", self.allow_write.iter().map(text).collect()),
            ("--allow-net", self.allow_net.iter().map(HostRule::to_string).collect()),
        ];
        for (option, values) in lists {
            values.into_iter().for_each(|value| options.add(option, Some(value)));
        }
        Ok(options)
    }

    pub fn into_settings(self) -> Result<Settings, Error> {
        self.require_names()?;
        let policy = Policy { read: self.allow_read, write: self.allow_write, hosts: self.allow_net };
        Ok(Settings {
            lock: self.lock,
            first_use: match self.first_use {
                Some(FirstUseOption::Review) => FirstUse::Review,
                Some(FirstUseOption::Pin) | None => FirstUse::Pin,
            },
            on_drift: match self.on_drift {
                Some(OnDriftOption::Graded) => OnDrift::Graded,
                Some(OnDriftOption::Withhold) => OnDrift::Withhold,
                Some(OnDriftOption::Block) | None => OnDrift::Block,
            },
            timeout: self.timeout,
            kept_env: self.clean_env.then_some(self.env),
            secrets: self.secret,
            sandbox: self.sandbox.then_some(policy),
            allow_daemon: self.allow_daemon,
            call_log: !self.no_call_log,
            notify: self.notify,
        })
    }

    fn require_names(&self) -> Result<(), Error> {
        self.env.iter().chain(&self.secret).try_for_each(|name| require_variable_name(name))
    }
}

fn spelling(choice: impl clap::ValueEnum) -> Option<String> {
    choice.to_possible_value().map(|value| value.get_name().into())
}
