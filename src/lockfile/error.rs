//! Why a lock cannot be used, or a tree cannot be resolved or installed.

use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::advice::{Advice, CHECK_PATH, Commands, Problem};
use crate::store::StoreError;
use crate::surface::Installer;
use crate::text::{age, position};

pub const LOCK_AGAIN: &str = "run `mcp-pin lock` and review the change";

#[derive(Debug, thiserror::Error)]
pub enum LockError {
    /// In our own words: it reaches the client, and the file holds servers' text.
    #[error("{}: {cause}", position(.path, *.line))]
    File { path: PathBuf, line: Option<usize>, cause: String, next: &'static str },
    #[error("cannot {action} {}: {source}", .path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("{0}")]
    Unpinnable(String),
    #[error("it runs no package, image or script file, so its code cannot be pinned")]
    NoCode,
    #[error("its script {0} is not there")]
    NoScript(String),
    #[error("{}: this tree is missing", .0.display())]
    NoTree(PathBuf),
    #[error("no file matches {0}")]
    NoSources(String),
    #[error("{0}")]
    Denied(Problem),
    #[error("{0}")]
    Changed(String),
    #[error("its command asks for another package or version than the lock has")]
    NeedsUpgrade,
    #[error("the package's own code would have to run, because {0}")]
    NeedsScripts(String),
    /// With the time of the release that is asked for, if that is known.
    #[error("the version that its entry asks for is {}inside the cooldown", only_so_old(*.0))]
    TooYoung(Option<Timestamp>),
    #[error("the version that its entry asks for is younger than {}'s own settings allow", .0.program())]
    TooYoungForInstaller(Installer),
    #[error("`{}` cannot be started: {}", .0.program(), .1)]
    NoInstaller(Installer, String),
    #[error("`{}` failed ({})", .0.installer.program(), .0.status)]
    Installer(InstallerFailure),
    #[error("the process that installs it failed: {0}")]
    Helper(io::Error),
    #[error("{0}")]
    InHelper(Problem),
    #[error("what was installed is not what was pinned: {0}")]
    Altered(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

fn only_so_old(published: Option<Timestamp>) -> String {
    published.map(|time| format!("only {} old, and ", age(time))).unwrap_or_default()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InstallerFailure {
    pub installer: Installer,
    pub status: String,
    pub task: Task,
    pub cause: Cause,
}

/// What npm or uv was run for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Task {
    Resolve,
    Install,
}

/// As far as the installer's message tells.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    /// A download is not what its hash says.
    Hash,
    /// The registry is out of reach, or does not give the package.
    Registry,
    Other,
}

impl InstallerFailure {
    /// What a person should know beside the installer's own message.
    pub fn hint(&self) -> &'static str {
        match (self.cause, self.task) {
            (Cause::Hash, _) => "a hash mismatch means that the registry serves other bytes than were pinned",
            (Cause::Registry, _) => {
                "check the package's name, that its registry can be reached, and that npm or uv is not set to be offline"
            }
            (Cause::Other, Task::Resolve) => "a release inside the cooldown needs a shorter --cooldown",
            (Cause::Other, Task::Install) => "it may need a compiler, the network or a newer runtime",
        }
    }
}

impl Advice for LockError {
    fn next_step(&self, commands: &Commands) -> String {
        let (server, install) = (commands.server(), commands.spell("lock --install"));
        match self {
            Self::File { next, .. } => (*next).into(),
            Self::Io { .. } => CHECK_PATH.into(),
            Self::Unpinnable(_) => format!(
                "mend that in the config, or lock the definitions alone with `mcp-pin lock --definitions-only {server}`"
            ),
            Self::NoCode => format!(
                "if its code is in the repository, name its `files` in mcp-pin.toml; or lock the definitions alone with `mcp-pin lock --definitions-only {server}`"
            ),
            Self::NoScript(_) => "run this in the folder that the client starts the server in".into(),
            Self::NoTree(_) => "restore it, or have whoever wrote the lock commit that folder with it".into(),
            Self::NoSources(_) => {
                "correct its `files` in mcp-pin.toml, which start from that file's folder".into()
            }
            Self::Denied(problem) | Self::InHelper(problem) => problem.next.clone(),
            Self::Changed(_) => LOCK_AGAIN.into(),
            Self::NeedsUpgrade => format!("run `mcp-pin lock --upgrade {server}`"),
            Self::NeedsScripts(_) => format!("allow that with `mcp-pin lock --allow-scripts {server}`"),
            Self::TooYoung(_) => "take it now with --cooldown 0, or wait".into(),
            Self::TooYoungForInstaller(Installer::Npm) => {
                "wait, or change npm's `before` or `min-release-age`".into()
            }
            Self::TooYoungForInstaller(Installer::Uv) => "wait, or change uv's `exclude-newer`".into(),
            Self::NoInstaller(installer, _) => format!("install {}", installer.program()),
            Self::Installer(failure) => match failure.task {
                Task::Resolve => format!("read its message above; {}", failure.hint()),
                Task::Install => {
                    format!("read its message, which `{install}` shows in a terminal; {}", failure.hint())
                }
            },
            Self::Helper(_) => "restart the server".into(),
            Self::Altered(_) => format!("{}, after which it is installed afresh", commands.run("repair")),
            Self::Store(error) => error.next_step(commands),
        }
    }
}

impl LockError {
    pub fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { action, path: path.into(), source }
    }
}

/// An error on its way from a helper process. Those that nobody tells apart go as their words.
#[derive(Serialize, Deserialize)]
enum Relayed {
    Unpinnable(String),
    Denied(Problem),
    NeedsScripts(String),
    TooYoung(Option<Timestamp>),
    NoInstaller(Installer, String),
    Installer(InstallerFailure),
    Altered(String),
    Other(Problem),
}

impl Serialize for LockError {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let relayed = match self {
            Self::Unpinnable(cause) => Relayed::Unpinnable(cause.clone()),
            Self::Denied(problem) => Relayed::Denied(problem.clone()),
            Self::NeedsScripts(reason) => Relayed::NeedsScripts(reason.clone()),
            Self::TooYoung(published) => Relayed::TooYoung(*published),
            Self::NoInstaller(installer, cause) => Relayed::NoInstaller(*installer, cause.clone()),
            Self::Installer(failure) => Relayed::Installer(failure.clone()),
            Self::Altered(cause) => Relayed::Altered(cause.clone()),
            other => Relayed::Other(Problem::of(other, &Commands::default())),
        };
        relayed.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for LockError {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match Relayed::deserialize(deserializer)? {
            Relayed::Unpinnable(cause) => Self::Unpinnable(cause),
            Relayed::Denied(problem) => Self::Denied(problem),
            Relayed::NeedsScripts(reason) => Self::NeedsScripts(reason),
            Relayed::TooYoung(published) => Self::TooYoung(published),
            Relayed::NoInstaller(installer, cause) => Self::NoInstaller(installer, cause),
            Relayed::Installer(failure) => Self::Installer(failure),
            Relayed::Altered(cause) => Self::Altered(cause),
            Relayed::Other(problem) => Self::InHelper(problem),
        })
    }
}
