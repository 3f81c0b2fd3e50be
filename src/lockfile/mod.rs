//! The team's lock: what each server may tell the model, how it is launched, and which code that runs.

mod code;
mod file;
mod hidden;
pub mod installed;
mod local;
mod locked;
mod npm;
mod package;
mod python;
mod release;
mod request;
mod seat;
mod settings;
mod setup;
mod sources;
mod spelling;
mod stored;
mod tool;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

pub use self::code::{Code, Resolving, Site};
pub use self::file::{LOCK_FILE, Lock};
pub use self::hidden::require_visible_settings;
pub use self::locked::{Locked, Shown, marks_on};
pub use self::package::{is_tree_file, swapped, trees_folder};
pub use self::python::{shipped_files, site_packages};
pub use self::release::{Asking, Cached, Release, Warning, modified};
pub use self::request::{Request, Terms, has_program};
pub use self::seat::Seat;
pub use self::settings::steers_installer;
pub use self::setup::{InProject, Setup};
pub use self::spelling::{HIDDEN, Spelling};
pub use self::tool::Contents;
use crate::advice::{Advice, CHECK_PATH, Commands, Problem};
use crate::store::StoreError;

/// Most poisoned releases are found and withdrawn sooner.
pub const USUAL_COOLDOWN_HOURS: u32 = 72;
use crate::text::position;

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
    NeedsScripts(&'static str),
    #[error("`{program}` cannot be started: {source}")]
    NoInstaller { program: &'static str, source: io::Error },
    #[error("`{program}` failed ({status})")]
    Installer { program: &'static str, status: ExitStatus, task: Task },
    #[error("what was installed is not what was pinned: {0}")]
    Altered(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// What npm or uv was run for.
#[derive(Clone, Copy, Debug)]
pub enum Task {
    Resolve,
    Install,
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
            Self::Denied(problem) => problem.next.clone(),
            Self::Changed(_) => LOCK_AGAIN.into(),
            Self::NeedsUpgrade => format!("run `mcp-pin lock --upgrade {server}`"),
            Self::NeedsScripts(_) => format!("allow that with `mcp-pin lock --allow-scripts {server}`"),
            Self::NoInstaller { program, .. } => format!("install {program}"),
            Self::Installer { task: Task::Resolve, .. } => {
                "read its message above; a release inside the cooldown needs a shorter --cooldown".into()
            }
            Self::Installer { task: Task::Install, .. } => format!(
                "read its message, which `{install}` shows in a terminal; a hash mismatch means that the registry \
                 serves other bytes than were locked"
            ),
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

type Result<T> = std::result::Result<T, LockError>;
