//! Why a server cannot run from a pinned tree. These reach the client, so they hold no text of a package's.

use serde::{Deserialize, Serialize};

use crate::base::advice::{Advice, Commands};
use crate::packages::{InstallerFailure, PackageError};
use crate::store::StoreError;

#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
pub enum CodeError {
    #[error("its entry asks for another version than the pinned one")]
    OtherVersion,
    #[error("installing it would run the package's own code, because {0}")]
    NeedsConsent(String),
    #[error("its registry lists one of its packages as malware")]
    Malware,
    #[error("its first install did not finish: {0}")]
    NotInstalled(String),
    #[error("the list of its pinned packages is lost, and the registry no longer gives the same one")]
    TreeLost,
    #[error("the list of its pinned packages is lost, so it cannot be checked against the deny list")]
    TreeUnchecked,
    #[error("its code cannot be pinned, because {0}")]
    Unpinnable(String),
    #[error("{}", PackageError::Installer(.0.clone()))]
    LeftToRunner(InstallerFailure),
    #[error("it has install scripts, and only a person can say whether to run them all, in `mcp-pin wrap`")]
    RunnerPicksScripts,
    #[error(transparent)]
    Install(PackageError),
}

impl From<PackageError> for CodeError {
    fn from(error: PackageError) -> Self {
        match error {
            PackageError::Unpinnable(cause) => Self::Unpinnable(cause),
            error => Self::Install(error),
        }
    }
}

impl From<StoreError> for CodeError {
    fn from(error: StoreError) -> Self {
        Self::Install(error.into())
    }
}

impl CodeError {
    /// Whether it waits for a person's answer in `upgrade`.
    pub fn is_hold(&self) -> bool {
        matches!(
            self,
            Self::OtherVersion
                | Self::NeedsConsent(_)
                | Self::Malware
                | Self::Install(PackageError::TooYoung(_) | PackageError::NeedsScripts(_))
        )
    }

    /// Why a server that has no tree is left to its runner, if this error does leave it so.
    pub(super) fn obstacle(&self) -> Option<String> {
        match self {
            Self::Unpinnable(cause) => Some(cause.clone()),
            Self::LeftToRunner(_)
            | Self::RunnerPicksScripts
            | Self::Install(PackageError::NoInstaller(..)) => Some(self.to_string()),
            _ => None,
        }
    }
}

impl Advice for CodeError {
    fn next_step(&self, commands: &Commands) -> String {
        let server = commands.server();
        let upgrade = commands.spell(&format!("upgrade {server}"));
        match self {
            Self::OtherVersion
            | Self::NeedsConsent(_)
            | Self::NotInstalled(_)
            | Self::RunnerPicksScripts
            | Self::Install(PackageError::NeedsScripts(_)) => {
                format!("run `{upgrade}` in a terminal")
            }
            Self::Malware => {
                format!(
                    "run `{upgrade}` in a terminal to look for a clean release, or take the server out of its config"
                )
            }
            Self::Install(PackageError::TooYoung(_)) => {
                format!("{} to take it now, or wait", commands.run(&format!("upgrade --cooldown 0 {server}")))
            }
            Self::TreeLost | Self::TreeUnchecked => {
                format!("{}, after which it is pinned afresh", commands.run(&format!("forget {server}")))
            }
            Self::Unpinnable(_) => "mend that in its entry, or wrap it with --no-pin-code".into(),
            Self::LeftToRunner(failure) | Self::Install(PackageError::Installer(failure)) => {
                format!("read its message, which `{upgrade}` shows in a terminal; {}", failure.hint())
            }
            Self::Install(error) => error.next_step(commands),
        }
    }
}
