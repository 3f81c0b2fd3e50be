//! Why a command failed, and what to do next.

use std::io;

use super::saved::SavedError;
use crate::base::advice::{Advice, Commands, Problem};
use crate::clients::ConfigError;
use crate::launch::keychain::KeychainError;
use crate::options::OptionsError;
use crate::packages::PackageError;
use crate::proxy::LaunchError;
use crate::store::StoreError;
use crate::trust::code_pin::CodeError;
use crate::trust::lock::LockError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Saved(#[from] SavedError),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Lock(#[from] LockError),
    #[error(transparent)]
    Package(#[from] PackageError),
    #[error(transparent)]
    Code(#[from] CodeError),
    #[error(transparent)]
    Keychain(#[from] KeychainError),
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error(transparent)]
    Options(#[from] OptionsError),
    #[cfg(feature = "remote")]
    #[error(transparent)]
    Remote(#[from] crate::launch::remote::RemoteError),
    #[error(transparent)]
    Other(#[from] Problem),
    #[error("cannot write the output: {0}")]
    Output(io::Error),
    /// Arguments that clap takes and the command cannot.
    #[error("{0}")]
    Usage(&'static str),
}

impl Error {
    pub fn new(cause: impl Into<String>, next: impl Into<String>) -> Self {
        Problem::new(cause, next).into()
    }

    pub fn cannot(action: &'static str, next: &'static str) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::new(format!("cannot {action}: {source}"), next)
    }

    /// For what fails only when the system is out of files, memory or processes.
    pub fn no_resources(source: io::Error) -> Self {
        Self::cannot("set up its input and output", "check the limits on open files and processes")(source)
    }

    /// As after `| head`, which is nothing to report.
    pub fn is_closed_pipe(&self) -> bool {
        matches!(self, Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe)
    }
}

impl Advice for Error {
    fn next_step(&self, commands: &Commands) -> String {
        match self {
            Self::Store(error) => error.next_step(commands),
            Self::Saved(error) => error.next_step(commands),
            Self::Config(error) => error.next_step(commands),
            Self::Lock(error) => error.next_step(commands),
            Self::Package(error) => error.next_step(commands),
            Self::Code(error) => error.next_step(commands),
            Self::Keychain(error) => error.next_step(commands),
            Self::Launch(error) => error.next_step(commands),
            Self::Options(error) => error.next_step(commands),
            #[cfg(feature = "remote")]
            Self::Remote(error) => error.next_step(commands),
            Self::Other(problem) => problem.next_step(commands),
            Self::Output(_) => "check the file or the pipe that it goes to".into(),
            Self::Usage(_) => "run `mcp-pin --help`".into(),
        }
    }
}
