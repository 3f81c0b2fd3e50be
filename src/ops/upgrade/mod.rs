//! Moves a server under a person's own pin to other code: [forward](forward) to a newer tree, or [back](back).

mod back;
mod candidate;
mod check;
mod choose;
mod exact;
mod forward;
mod no_secrets;
mod offer;
mod releases;
mod trial;

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

pub use self::check::{Depth, UpgradeCheck};
pub use self::choose::Choice;
use self::exact::VersionEdit;
pub use self::releases::{dated, warning};
use super::watch::NewsOfServer;
use super::{Approver, Context, Error, InstallAsker, PinnedServer, for_servers_at_once};
use crate::base::advice::Problem;
use crate::core::surface::{PackageTree, Surface};
use crate::launch::upstream::Spec;
use crate::packages::PackageError;
use crate::store::{Move, Pin, Server};
use crate::trust::code_pin::{CodeError, PinnedPackages};
use crate::trust::news::{NewsFile, TreeCheck};
use crate::trust::review::Review;
use crate::trust::{Proposal, Rerun, ResolvedServer, resolve_entry};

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
    /// Whether `--accept` was given. It allows the scripts that its proposal named.
    pub is_accepting: bool,
    /// For a trial's greeting, and for one listing.
    pub timeout: Duration,
    /// The options of this run that decide what is proposed, as they were typed.
    pub options: &'a str,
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
    /// It waits for a person, or for this command.
    Left {
        accept: String,
    },
    Moved {
        /// With a word on its dependencies, if only those have moved.
        version: String,
        /// The configs that name that version now.
        edited: Vec<PathBuf>,
        /// The configs whose entries ask for another version, and are held from now on.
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

    fn rerun(&self, server: &Server) -> Rerun {
        let commands = self.context.commands.about(server.handle());
        Rerun { words: format!("upgrade {}{}", commands.server(), self.options), commands }
    }

    fn side_by_side<T: Sync, R: Send>(
        &self,
        servers: &[T],
        may_ask: bool,
        work: impl Fn(&Upgrader, &T) -> R + Sync,
    ) -> Vec<R> {
        for_servers_at_once(self.approver, servers, may_ask, |approver, server| {
            work(&Upgrader { approver, ..*self }, server)
        })
    }

    /// Removes the trees that are no longer needed, whatever came of the upgrade.
    pub fn clean_up(&self, configured: &PinnedServer) -> Result<(), Error> {
        Ok(self.pinned_code(configured).clean_up()?)
    }

    /// What speaks against the trees that these servers have now. A tree whose weekly check is due gets it.
    pub fn warnings(&self, servers: &[PinnedServer]) -> Vec<String> {
        let Context { store, commands, .. } = self.context;
        let warning = |_: &Upgrader, configured: &PinnedServer| {
            let start = configured.starts.first().filter(|it| it.wanted().is_ok())?;
            let resolved = resolve_entry(store, start.locations.first()?, &start.entry).ok()?;
            let resolved = ResolvedServer { spec: Spec::Command(start.spec.clone()), ..resolved };
            let news = TreeCheck::of(store, &resolved)?.renew_if_due().ok()?;
            let advisories = NewsOfServer { server: resolved.server, news }.advisories(commands)?;
            Some(format!("{}: {}", configured.server, advisories.cause))
        };
        self.side_by_side(servers, false, warning).into_iter().flatten().collect()
    }

    fn note_offer(&self, server: &Server, current: &PackageTree, offered: Option<&str>) {
        let newer = offered.filter(|version| current.installer.is_lower(&current.version, version));
        NewsFile::of(&self.context.store, server, current).note_newer(newer);
    }

    fn add_definitions<'s>(
        &self,
        proposal: &mut Proposal,
        from: &Pin,
        surfaces: impl Iterator<Item = &'s Surface>,
    ) -> Result<(), Error> {
        let store = &self.context.store;
        proposal.definitions = Some(Vec::new());
        for surface in surfaces.filter(|surface| !from.approved().matches(surface)) {
            let is_first = proposal.comparisons().next().is_none();
            let title = if is_first { "definitions: " } else { "for another client or entry also: " };
            proposal.compare(title, Some(from.approved()), surface);
        }
        let waiting = store.read(|now| now.waiting(from.server()))?.filter(|it| it.seen.is_some());
        let history =
            waiting.as_ref().map(|it| Review::with_history(it, store)).transpose()?.map(|it| it.history);
        proposal.waiting = waiting.zip(history);
        Ok(())
    }

    /// Approves the code and the definitions in one entry of the log.
    fn approve(&self, from: &Pin, step: Move) -> Result<(), Error> {
        let changed =
            || Error::new("its pin has changed meanwhile, so nothing was approved", "run this again");
        self.context.store.lock()?.move_code(from, step)?.map(drop).ok_or_else(changed)
    }

    /// The configs are edited in memory before `approve`, and saved after it. One that cannot be saved holds its server.
    fn move_with(
        &self,
        edit: Option<&VersionEdit>,
        version: &str,
        approve: impl FnOnce() -> Result<(), Error>,
    ) -> Result<Upgraded, Error> {
        let configs = edit.map(VersionEdit::edited).transpose()?.unwrap_or_default();
        approve()?;
        let (mut edited, mut held) = (Vec::new(), Vec::new());
        for config in configs {
            match config.save(&self.context.store) {
                Ok(()) => edited.push(config.location.path),
                Err(error) => {
                    self.approver.warn(&[Problem::of(&error, &self.context.commands)]);
                    held.push(config.location.path);
                }
            }
        }
        Ok(Upgraded::Moved { version: version.into(), edited, held })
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
