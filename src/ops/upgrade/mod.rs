//! Moves a server under a person's own pin to other code: [forward](forward) to a newer tree, or [back](back).

mod back;
mod check;
mod choose;
mod forward;
mod no_secrets;
mod releases;
mod trial;

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

pub use self::check::UpgradeCheck;
pub use self::releases::{dated, warning};
use super::{Approver, Context, Error, InstallAsker, PinnedServer, Question};
use crate::base::advice::Problem;
use crate::core::surface::Surface;
use crate::packages::PackageError;
use crate::store::{Move, Pin, Server};
use crate::trust::Proposal;
use crate::trust::code_pin::{CodeError, PinnedPackages};
use crate::trust::review::Review;

#[derive(Clone, Copy)]
pub struct Upgrader<'a> {
    pub context: &'a Context,
    pub approver: &'a dyn Approver,
    /// Nothing published after this is taken.
    pub cooldown: Timestamp,
    /// Whether install scripts and builds may run with no question.
    pub allow_scripts: bool,
    /// The same for those that the server has been running, or its runner would have run.
    pub allow_known_scripts: bool,
    /// For a trial's greeting, and for one listing.
    pub timeout: Duration,
}

pub enum Upgraded {
    /// Its code cannot be pinned, as the approver was told.
    LeftToRunner,
    /// With what there is to say of the release that it has, and of any newer one.
    UpToDate {
        summary: String,
        warning: Option<String>,
    },
    Declined,
    /// With the configs whose entries ask for another version, and are held from now on.
    Moved {
        version: String,
        held: Vec<PathBuf>,
    },
}

impl<'a> Upgrader<'a> {
    fn pinned_code(&self, configured: &'a PinnedServer) -> PinnedPackages<'a> {
        PinnedPackages { store: &self.context.store, server: &configured.server }
    }

    fn asker(&self, server: &'a Server) -> InstallAsker<'a> {
        InstallAsker::about(self.approver, server.handle())
    }

    pub fn run(&self, configured: &PinnedServer, is_back: bool) -> Result<Upgraded, Error> {
        if is_back { self.back(configured) } else { self.forward(configured) }
    }

    /// Removes the trees that are no longer needed, whatever came of [`Self::run`].
    pub fn clean_up(&self, configured: &PinnedServer) -> Result<(), Error> {
        Ok(self.pinned_code(configured).clean_up()?)
    }

    /// Adds the definitions to the proposal, asks, and then approves them and the code in one entry of the log.
    fn approve(
        &self,
        from: &Pin,
        step: Move,
        mut proposal: Proposal,
        surfaces: &[&Surface],
        question: Question,
    ) -> Result<bool, Error> {
        let store = &self.context.store;
        proposal.definitions = Some(Vec::new());
        for surface in surfaces.iter().filter(|surface| !from.approved().matches(surface)) {
            let is_first = proposal.comparisons().next().is_none();
            let title = if is_first { "definitions: " } else { "for another client or entry also: " };
            proposal.compare(title, Some(from.approved()), surface);
        }
        let waiting = store.read(|now| now.waiting(from.server()))?.filter(|it| it.seen.is_some());
        let waiting = waiting.as_ref().map(|it| Review::with_history(it, store)).transpose()?;
        self.approver.review(&proposal, waiting.as_ref())?;
        if !self.approver.agrees(question)? {
            return Ok(false);
        }
        match store.lock()?.move_code(from, step)? {
            Some(_) => Ok(true),
            None => {
                Err(Error::new("its pin has changed meanwhile, so nothing was approved", "run this again"))
            }
        }
    }

    pub fn problem(&self, server: &Server, error: &Error) -> Problem {
        let commands = self.context.commands.about(server.handle());
        let Problem { cause, next } = Problem::of(error, &commands);
        let next = match error {
            Error::Code(CodeError::NeedsConsent(_) | CodeError::Install(PackageError::NeedsScripts(_))) => {
                format!(
                    "to allow that, {}",
                    commands.run(&format!("upgrade --allow-scripts {}", commands.server()))
                )
            }
            Error::Code(CodeError::Install(PackageError::Installer(failure))) => {
                format!("read its message above; {}", failure.hint())
            }
            _ => next,
        };
        Problem::new(format!("{server}: {cause}"), next)
    }
}
