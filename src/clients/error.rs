//! Why a config file cannot be read or replaced.

use std::io;
use std::path::{Path, PathBuf};

use crate::base::advice::{Advice, CHECK_PATH, Commands};
use crate::store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot {action} {}: {source}", .path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("{} does not exist", .0.display())]
    Missing(PathBuf),
    #[error("{}:{line}: {cause}", .path.display())]
    Broken { path: PathBuf, line: usize, cause: String },
    #[error("{} changed after it was read, and was left alone", .0.display())]
    ChangedMeanwhile(PathBuf),
    #[error("the version in {} cannot be edited, so nothing was changed", .0.display())]
    VersionNotEditable(PathBuf),
    #[error(transparent)]
    Backup(#[from] StoreError),
}

impl ConfigError {
    pub(super) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { action, path: path.into(), source }
    }
}

impl Advice for ConfigError {
    fn next_step(&self, commands: &Commands) -> String {
        match self {
            Self::Io { .. } => CHECK_PATH.into(),
            Self::Missing(_) => {
                "run this in the project's folder, or check the path that --config gives".into()
            }
            Self::Broken { .. } => "correct that line; the file was left untouched".into(),
            Self::ChangedMeanwhile(_) => "quit the app that writes it, and run this again".into(),
            Self::VersionNotEditable(_) => "write the new version there, and run this again".into(),
            Self::Backup(error) => error.next_step(commands),
        }
    }
}
