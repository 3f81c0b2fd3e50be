//! Which tree a start runs from.

use std::cell::Cell;
use std::ffi::OsString;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::first::{FirstTree, FirstTreeInputs};
use super::notes::{FailedTry, FirstTreeChoice};
use super::{Certainty, CodeError, CodeNotes, PinnedPackages, Result};
use crate::base::secrets::secrets_in_argument;
use crate::core::surface::{CodePin, Launch};
use crate::launch::runner::Source;
use crate::launch::upstream::CommandSpec;
use crate::options::Options;
use crate::packages::installed::BETWEEN_TRIES;
use crate::packages::{
    CommandLine, InstallNeed, InstallerCause, JobOwner, PackageError, PackageRequest, Person, StderrPerson,
    fits, run_in_background, serve, steers_installer,
};
use crate::store::Pin;

/// The first argument by which mcp-pin knows that it is to give a server its first tree.
pub const FIRST_TREE: &str = "__first-tree";

/// What an entry asks to run.
pub struct RequestedCode<'a> {
    pub spec: &'a CommandSpec,
    pub options: &'a Options,
    /// The end of the cooldown for a first tree, if it is not the usual one.
    pub cooldown: Option<Timestamp>,
}

impl RequestedCode<'_> {
    pub fn launch(&self) -> Launch {
        self.spec.target().launch()
    }

    /// `None` for a command that runs no npm or Python package.
    pub fn request(&self) -> Result<Option<PackageRequest>> {
        let Some(request) = PackageRequest::of(self.spec)? else { return Ok(None) };
        let unpinnable = |cause: String| Err(CodeError::Unpinnable(cause));
        request.require_known_options()?;
        if let Some(name) = self.options.secret.iter().find(|name| steers_installer(name)) {
            return unpinnable(format!("{name} comes from the keychain, which its installer is not given"));
        }
        // A pin repeats the words that name the package.
        if request.packages().iter().any(|it| it.source() == Source::Archive) {
            return unpinnable("its package is named by a download link".into());
        }
        if request.packages().iter().any(|it| !secrets_in_argument("", &it.spec).is_empty()) {
            return unpinnable("its package is named with a secret".into());
        }
        Ok(Some(request))
    }
}

/// The tree that a start runs from.
pub struct ChosenTree {
    pub request: PackageRequest,
    pub code: CodePin,
    /// `Certain` if the pin has it, or there is no pin yet. While a change waits it is `Unknown`.
    pub certainty: Certainty,
}

/// A tree that is not in a pin.
type First = (CodePin, Certainty);

impl ChosenTree {
    /// Fails if the entry asks for another version than this tree has.
    fn of(wanted: &RequestedCode, code: CodePin, certainty: Certainty) -> Result<Self> {
        let request = wanted.request()?.filter(|request| fits(request, &code.package));
        let request = request.ok_or(CodeError::OtherVersion)?.with_main(&code.package.name);
        Ok(Self { request, code, certainty })
    }

    /// `None` if the pin has no tree for this launch.
    pub fn in_pin(wanted: &RequestedCode, pin: Option<&Pin>) -> Result<Option<Self>> {
        let code = pin.and_then(|pin| pin.code_for(&wanted.launch()));
        code.map(|code| Self::of(wanted, code.clone(), Certainty::Certain)).transpose()
    }
}

impl PinnedPackages<'_> {
    /// The pin's tree, or else [a first one](Self::first_tree).
    pub fn tree_for(
        &self,
        wanted: &RequestedCode,
        pin: &mut Option<Pin>,
        person: &dyn Person,
    ) -> Result<Option<ChosenTree>> {
        ChosenTree::in_pin(wanted, pin.as_ref())?
            .map_or_else(|| self.first_tree(wanted, pin, person), |it| Ok(Some(it)))
    }

    /// For a launch that has no tree in its pin. The pin gets this one, if it is certainly the code that was approved.
    /// `None` leaves the start to the runner.
    pub fn first_tree(
        &self,
        wanted: &RequestedCode,
        pin: &mut Option<Pin>,
        person: &dyn Person,
    ) -> Result<Option<ChosenTree>> {
        let Some((first, mut certainty)) = self.first_or_obstacle(wanted, pin.as_ref(), person)? else {
            return Ok(None);
        };
        let approved = pin.as_ref().filter(|pin| pin.trust().launches.contains(&wanted.launch()));
        if let (Some(old), Certainty::Certain) = (approved, certainty) {
            *pin = self.store.lock()?.pin_code(old, &first)?;
            if let Some(pinned) = ChosenTree::in_pin(wanted, pin.as_ref())? {
                return Ok(Some(pinned));
            }
            certainty = Certainty::Unknown;
        }
        ChosenTree::of(wanted, first, certainty).map(Some)
    }

    fn first_or_obstacle(
        &self,
        wanted: &RequestedCode,
        pin: Option<&Pin>,
        person: &dyn Person,
    ) -> Result<Option<First>> {
        let obstacle = match self.first(wanted, pin, person) {
            Err(error) => error.obstacle().ok_or(error)?,
            first => return first,
        };
        person.tell(&format!("its code is not pinned, because {obstacle}"));
        if self.notes()?.obstacle.as_ref() != Some(&obstacle) {
            self.note(|notes| notes.obstacle = Some(obstacle))?;
        }
        Ok(None)
    }

    fn first(&self, wanted: &RequestedCode, pin: Option<&Pin>, person: &dyn Person) -> Result<Option<First>> {
        let Some(request) = wanted.request()? else { return Ok(None) };
        if pin.is_some_and(|pin| pin.trust().code.is_some()) {
            return Err(CodeError::Unpinnable(
                "its pin has the code of another launch under the same name".into(),
            ));
        }
        let mut inputs = FirstTreeInputs {
            cooldown: wanted.cooldown,
            is_a_start: person.is_a_client(),
            ..Default::default()
        };
        // A server that is left to its runner comes here at every start, and must not read the whole log each time.
        let notes = self.notes()?;
        if notes.first.is_none()
            && let Some(Err(failure)) = self.earlier_outcome(&notes, &request, &inputs)
        {
            return Err(failure);
        }
        let mut is_in_review = false;
        if pin.is_some_and(|pin| pin.trust().launches.contains(&wanted.launch())) {
            let id = &self.server.id;
            let (waiting, approved) =
                self.store.read(|now| Ok((now.waiting(self.server)?, now.about(id))))?;
            let waiting = waiting.filter(|it| it.is_of_pinned_launch());
            is_in_review = waiting.is_some();
            (inputs.last_run, inputs.last_version) = match waiting {
                Some(change) => (Some(change.time), change.seen.and_then(|it| it.about.server_version)),
                None => {
                    let last = self.store.last_shown_as_approved(id)?;
                    is_in_review = last.is_in_doubt;
                    (last.time, approved.server_version)
                }
            };
        }
        let (code, certainty) = match self.earlier_outcome(&notes, &request, &inputs) {
            Some(outcome) => outcome,
            None if inputs.is_a_start => {
                // Its install scripts get no more of the environment than they would have under its runner.
                let spec = CommandSpec { kept_env: wanted.options.kept_env(), ..wanted.spec.clone() };
                let (addressee, command) = (JobOwner::of(self.owner()), CommandLine::of(&spec));
                let allows_scripts = !wanted.options.sandbox && !notes.scripts_declined;
                let job = FirstTreeJob { addressee, command, inputs, allows_scripts };
                run_in_background(FIRST_TREE, &job)?
            }
            None => self.make_first(&request, &inputs, person),
        }?;
        Ok(Some((code, if is_in_review { Certainty::Unknown } else { certainty })))
    }

    fn make_first(
        &self,
        request: &PackageRequest,
        inputs: &FirstTreeInputs,
        person: &dyn Person,
    ) -> Result<First> {
        let (_lock, mut notes) = (self.lock_notes()?, self.notes()?);
        // Another start may have been at it meanwhile.
        if let Some(outcome) = self.earlier_outcome(&notes, request, inputs) {
            return outcome;
        }
        // This is what `doctor` finds if the process is killed.
        (notes.obstacle, notes.failure) = (None, Some("it is still running, or was interrupted".into()));
        self.save_notes(&notes)?;
        let asked = AnswerRecorder { person, answer: Cell::new(None) };
        let outcome = FirstTree::make(*self, request, inputs, &asked).map(|(code, certainty)| {
            notes.first = Some(code.clone());
            notes.first_choice = inputs.last_run.map(|time| FirstTreeChoice { time, certainty });
            (code, notes.certainty())
        });
        notes.scripts_declined = asked.answer.get().map_or(notes.scripts_declined, |yes| !yes);
        let error = outcome.as_ref().err();
        notes.obstacle = error.and_then(CodeError::obstacle);
        notes.failure = error.filter(|_| notes.obstacle.is_none()).map(ToString::to_string);
        let lasting_failure = match error {
            Some(CodeError::LeftToRunner(failure)) if failure.cause == InstallerCause::Other => {
                Some(Some(failure.clone()))
            }
            Some(CodeError::RunnerPicksScripts) => Some(None),
            _ => None,
        };
        notes.failed_try = match lasting_failure {
            Some(failure) => {
                let (requested, denied) = (request.requested(), self.denied()?.texts());
                Some(FailedTry { requested, denied, time: Timestamp::now(), failure })
            }
            None => None,
        };
        self.save_notes(&notes).and(outcome)
    }

    /// What an earlier try at a first tree came to, if that stands. Only a new try can hold its tree to a new `deny`.
    fn earlier_outcome(
        &self,
        notes: &CodeNotes,
        request: &PackageRequest,
        inputs: &FirstTreeInputs,
    ) -> Option<Result<First>> {
        // A tree that was chosen for a later run is that of a change which has been rejected since.
        let is_rejected =
            notes.first_choice.zip(inputs.last_run).is_some_and(|(choice, run)| choice.time > run);
        let first = notes.code_for(None, &request.target.launch());
        if let Some(first) = first.filter(|it| fits(request, &it.package) && !is_rejected) {
            return Some(Ok((first.clone(), notes.certainty())));
        }
        let stands = |it: &&FailedTry| {
            let is_recent = Timestamp::now().duration_since(it.time).unsigned_abs() < BETWEEN_TRIES;
            is_recent
                && it.requested == request.requested()
                && self.denied().is_ok_and(|now| now.texts() == it.denied)
        };
        let failed = notes.failed_try.as_ref().filter(|_| inputs.is_a_start).filter(stands)?;
        Some(Err(failed.failure.clone().map_or(CodeError::RunnerPicksScripts, CodeError::LeftToRunner)))
    }
}

/// A person, and their last answer.
struct AnswerRecorder<'a> {
    person: &'a dyn Person,
    answer: Cell<Option<bool>>,
}

impl Person for AnswerRecorder<'_> {
    fn tell(&self, news: &str) {
        self.person.tell(news);
    }

    fn allows(&self, need: &InstallNeed) -> Option<bool> {
        self.person.allows(need).inspect(|yes| self.answer.set(Some(*yes)))
    }

    fn accepts_malware(&self, warning: &str) -> bool {
        self.person.accepts_malware(warning)
    }

    fn is_a_client(&self) -> bool {
        self.person.is_a_client()
    }
}

#[derive(Serialize, Deserialize)]
struct FirstTreeJob {
    addressee: JobOwner,
    command: CommandLine,
    inputs: FirstTreeInputs,
    allows_scripts: bool,
}

/// The helper's `main`.
pub fn first_tree_in_background(arguments: &[OsString]) -> i32 {
    serve(
        FIRST_TREE,
        arguments,
        |FirstTreeJob { addressee, command, inputs, allows_scripts }| -> Result<First> {
            let (store, server) = addressee.open();
            let request = PackageRequest::of(&command.into_spec())?
                .ok_or_else(|| PackageError::in_helper("its command names no package"))?;
            PinnedPackages { store: &store, server: &server }.make_first(
                &request,
                &inputs,
                &StderrPerson { allows_scripts },
            )
        },
    )
}
