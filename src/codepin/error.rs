//! Why a server cannot run from a pinned tree. These reach the client, so they hold no text of a package's.

use jiff::Timestamp;

use crate::advice::{Advice, Commands};
use crate::lockfile::{LockError, Task};
use crate::store::StoreError;
use crate::text::age;

#[derive(Debug, thiserror::Error)]
pub enum CodeError {
    #[error("its entry asks for another version than the pinned one")]
    OtherVersion,
    #[error("the version that its entry asks for is only {} old, and inside the cooldown", age(*.0))]
    TooYoung(Timestamp),
    #[error("installing it would run the package's own code, because {0}")]
    NeedsConsent(&'static str),
    #[error("its first install did not finish: {0}")]
    NotInstalled(String),
    #[error("the list of its pinned packages is lost, and the registry no longer gives the same one")]
    TreeLost,
    #[error("its code cannot be pinned, because {0}")]
    Unpinnable(String),
    #[error(transparent)]
    Install(LockError),
}

impl From<LockError> for CodeError {
    fn from(error: LockError) -> Self {
        match error {
            LockError::Unpinnable(cause) => Self::Unpinnable(cause),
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
        matches!(self, Self::OtherVersion | Self::TooYoung(_) | Self::NeedsConsent(_))
    }

    /// What a person should know about an installer's failure, beside its own message.
    pub fn usual_cause(task: Task) -> &'static str {
        match task {
            Task::Resolve => {
                "check the package's name, that its registry can be reached, and that npm or uv is not set to be offline"
            }
            Task::Install => "a hash mismatch means that the registry serves other bytes than were pinned",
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
            | Self::Install(LockError::NeedsScripts(_)) => {
                format!("run `{upgrade}` in a terminal")
            }
            Self::TooYoung(_) => {
                format!("{} to take it now, or wait", commands.run(&format!("upgrade --cooldown 0 {server}")))
            }
            Self::TreeLost => {
                format!("{}, after which it is pinned afresh", commands.run(&format!("forget {server}")))
            }
            Self::Unpinnable(_) => "mend that in its entry, or wrap it with --no-pin-code".into(),
            Self::Install(LockError::Installer { task, .. }) => {
                format!(
                    "read its message, which `{upgrade}` shows in a terminal; {}",
                    Self::usual_cause(*task)
                )
            }
            Self::Install(error) => error.next_step(commands),
        }
    }
}
