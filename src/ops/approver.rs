//! How an operation reaches the person who runs it.

use super::Error;
use crate::base::advice::Problem;
use crate::store::Server;
use crate::trust::Proposal;
use crate::trust::review::Review;

/// Everything that `lock`, `upgrade` and an install can ask.
#[derive(Clone, Copy)]
pub enum Question<'a> {
    RunInstallScripts,
    RunBuild,
    /// `lock` has new code to list, for a server that has no sandbox.
    RunNewCode,
    /// `lock` has a sandboxed server to list, on a system that has no sandbox.
    ListWithoutSandbox,
    /// An upgrade's trial, on such a system.
    TryWithoutSandbox,
    TryWithSecrets,
    UseOtherRegistry,
    Upgrade(&'a Server),
    GoBack,
    WriteLock,
    WriteDenyAlone,
}

impl Question<'_> {
    /// Whether `--yes` answers it. The others need a person, or an option of their own.
    pub fn is_covered_by_yes(self) -> bool {
        !matches!(self, Self::RunInstallScripts | Self::RunBuild | Self::UseOtherRegistry)
    }
}

pub trait Approver {
    /// A step that is under way, or a remark on it.
    fn tell(&self, news: &str);

    /// Problems that do not stop the operation.
    fn warn(&self, problems: &[Problem]);

    /// The last lines that a server wrote before it failed.
    fn quote(&self, lines: &[&str]);

    /// The part of a proposal that is known before any new code has run.
    fn preview(&self, proposal: &Proposal) -> Result<(), Error>;

    /// Shows a proposal, after any waiting change whose review it would end.
    fn review(&self, proposal: &Proposal, waiting: Option<&Review>) -> Result<(), Error>;

    /// `None` if there is nobody to answer it.
    fn decide(&self, question: Question) -> Result<Option<bool>, Error>;

    fn agrees(&self, question: Question) -> Result<bool, Error> {
        Ok(self.decide(question)? == Some(true))
    }
}

/// Fails on any answer but a yes.
pub fn require_yes(answer: Option<bool>) -> Result<(), Error> {
    match answer {
        Some(true) => Ok(()),
        Some(false) => Err(Error::new("nothing was changed", "run it again and answer y to go ahead")),
        None => Err(Error::new(
            "nothing was changed, because there is no terminal to ask at",
            "run it again with --yes",
        )),
    }
}
