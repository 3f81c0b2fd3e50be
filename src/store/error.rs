//! What can go wrong in the store, each with the file and the next step.

use std::io;
use std::path::{Path, PathBuf};

use crate::base::advice::{Advice, Commands};
use crate::base::text::position;
use crate::core::wire::members;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot tell where the store is, because the home folder is unknown")]
    NoHome,
    #[error("{} is a file, and the store is a folder", .0.display())]
    NotAFolder(PathBuf),
    #[error("{} is the store of the npm package called mcp-pin, which is another project", .0.display())]
    NamesakesStore(PathBuf),
    #[error("{} is a pin of the npm package called mcp-pin, which is another project", .0.display())]
    NamesakesPin(PathBuf),
    #[error("cannot {action} {}: {source}", .path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("{0}")]
    Damaged(Damage),
    #[error("{} has format version {version}, which this mcp-pin does not know", .path.display())]
    Newer { path: PathBuf, version: u64 },
    #[error("another process has held {} for {seconds} seconds", .path.display())]
    Busy { path: PathBuf, seconds: u64 },
    #[error("{} was pruned or repaired while it was being read", .0.display())]
    Rewritten(PathBuf),
    #[error("what waits for {0} has changed since it was shown")]
    Stale(String),
}

impl Advice for StoreError {
    fn next_step(&self, commands: &Commands) -> String {
        match self {
            Self::NoHome | Self::NotAFolder(_) => "name a folder with --home or MCP_PIN_HOME".into(),
            Self::NamesakesStore(_) => {
                "name another folder with --home; `mcp-pin wrap --home FOLDER` imports that package's pins"
                    .into()
            }
            Self::NamesakesPin(_) => {
                "move that file, and give that package an MCP_PIN_HOME of its own".into()
            }
            Self::Io { source, .. } => match source.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                    "free some space on that disk, and try again"
                }
                io::ErrorKind::ReadOnlyFilesystem => "make that disk writable, and try again",
                io::ErrorKind::PermissionDenied => {
                    "let this user read and write the store's folder and files, and try again"
                }
                _ => "check the disk and the file's permissions, and try again",
            }
            .into(),
            Self::Damaged(_) => commands.run("repair"),
            Self::Newer { .. } => "upgrade mcp-pin".into(),
            Self::Busy { .. } => "look for a stopped mcp-pin process, and resume or end it".into(),
            Self::Rewritten(_) => "run this again".into(),
            Self::Stale(handle) => commands.run_review(handle),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", position(.path, *.line))]
pub struct Damage {
    pub path: PathBuf,
    pub line: Option<u64>,
    /// In our own words: it reaches the client, and the file may hold a server's text.
    pub cause: String,
}

impl StoreError {
    pub fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { action, path: path.into(), source }
    }

    pub fn damaged(path: &Path, line: Option<u64>, cause: impl ToString) -> Self {
        Self::Damaged(Damage { path: path.into(), line, cause: cause.to_string() })
    }
}

/// Refuses a JSON file that says it is of a later format than `known`. Whatever else is wrong with it passes.
pub fn require_known_version(bytes: &[u8], known: u64, path: &Path) -> Result<()> {
    let stated = || members::find(str::from_utf8(bytes).ok()?, "version")?.parse().ok();
    match stated() {
        Some(version) if version > known => Err(StoreError::Newer { path: path.into(), version }),
        _ => Ok(()),
    }
}

pub type Result<T> = std::result::Result<T, StoreError>;

/// Keeps damage as a value, and passes every other error on.
pub fn split_damage<T>(result: Result<T>) -> Result<std::result::Result<T, Damage>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(StoreError::Damaged(damage)) => Ok(Err(damage)),
        Err(other) => Err(other),
    }
}
