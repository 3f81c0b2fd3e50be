//! Which tree a start runs from.

use std::ffi::OsString;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::first::FirstTree;
use super::notes::FailedTry;
use super::{CodeError, Notes, OwnCode, Result};
use crate::clients::secrets::secrets_in_argument;
use crate::lockfile::installed::BETWEEN_TRIES;
use crate::lockfile::{
    Addressee, Cause, CommandLine, Listener, LockError, Person, Request, fits, run_in_background, serve,
    steers_installer,
};
use crate::runner::{Source, Target, words};
use crate::store::Pin;
use crate::surface::{CodePin, Launch};
use crate::upstream::CommandSpec;

/// The first argument by which mcp-pin knows that it is to give a server its first tree.
pub const FIRST_TREE: &str = "__first-tree";

/// What an entry asks to run.
pub struct Wanted<'a> {
    pub spec: &'a CommandSpec,
    /// The variables that it gets from the keychain.
    pub secrets: &'a [String],
    /// The end of the cooldown for a first tree, if it is not the usual one.
    pub cooldown: Option<Timestamp>,
}

impl Wanted<'_> {
    pub fn launch(&self) -> Launch {
        Target::Command(words(&self.spec.command)).launch()
    }

    /// `None` for a command that runs no npm or Python package.
    pub fn request(&self) -> Result<Option<Request>> {
        let Some(request) = Request::of(self.spec)? else { return Ok(None) };
        let unpinnable = |cause: String| Err(CodeError::Unpinnable(cause));
        request.require_known_options()?;
        if let Some(name) = self.secrets.iter().find(|name| steers_installer(name)) {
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

impl OwnCode<'_> {
    /// The tree that the entry runs from. A pin that has none gets it here. `None` leaves the start to the runner,
    /// which never happens once the pin has a tree for this launch.
    pub fn tree_for(
        &self,
        wanted: &Wanted,
        pin: &mut Option<Pin>,
        person: &dyn Person,
    ) -> Result<Option<(Request, CodePin)>> {
        let launch = wanted.launch();
        let in_pin = |pin: &Option<Pin>| pin.as_ref().and_then(|pin| pin.code_for(&launch)).cloned();
        let code = match in_pin(pin) {
            Some(code) => code,
            None => {
                let Some(first) = self.first_or_obstacle(wanted, pin.as_ref(), person)? else {
                    return Ok(None);
                };
                if let Some(old) = pin.as_ref().filter(|pin| pin.trust().launches.contains(&launch)) {
                    *pin = self.store.lock()?.pin_code(old, &first)?;
                }
                in_pin(pin).unwrap_or(first)
            }
        };
        let request = wanted.request()?.filter(|request| fits(request, &code.package));
        Ok(Some((request.ok_or(CodeError::OtherVersion)?.with_main(&code.package.name), code)))
    }

    fn first_or_obstacle(
        &self,
        wanted: &Wanted,
        pin: Option<&Pin>,
        person: &dyn Person,
    ) -> Result<Option<CodePin>> {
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

    fn first(&self, wanted: &Wanted, pin: Option<&Pin>, person: &dyn Person) -> Result<Option<CodePin>> {
        let Some(request) = wanted.request()? else { return Ok(None) };
        if pin.is_some_and(|pin| pin.trust().code.is_some()) {
            return Err(CodeError::Unpinnable(
                "its pin has the code of another launch under the same name".into(),
            ));
        }
        let is_a_start = person.is_a_client();
        let outcome = match self.earlier_outcome(&self.notes()?, &request, is_a_start) {
            Some(outcome) => outcome,
            None if is_a_start => {
                let job = FirstTreeJob {
                    addressee: Addressee::of(self.owner()),
                    command: CommandLine::of(wanted.spec),
                };
                run_in_background(FIRST_TREE, &job)?
            }
            None => self.make_first(&request, wanted.cooldown, false, person),
        };
        outcome.map(Some)
    }

    fn make_first(
        &self,
        request: &Request,
        cooldown: Option<Timestamp>,
        is_a_start: bool,
        person: &dyn Person,
    ) -> Result<CodePin> {
        let (_lock, mut notes) = (self.lock_notes()?, self.notes()?);
        // Another start may have been at it meanwhile.
        if let Some(outcome) = self.earlier_outcome(&notes, request, is_a_start) {
            return outcome;
        }
        // This is what `doctor` finds if the process is killed.
        (notes.obstacle, notes.failure) = (None, Some("it is still running, or was interrupted".into()));
        self.save_notes(&notes)?;
        let outcome = FirstTree::make(*self, request, cooldown, person);
        let error = outcome.as_ref().err();
        notes.first = outcome.as_ref().ok().cloned().or(notes.first);
        notes.obstacle = error.and_then(CodeError::obstacle);
        notes.failure = error.filter(|_| notes.obstacle.is_none()).map(ToString::to_string);
        notes.failed_try = match error {
            Some(CodeError::LeftToRunner(failure)) if failure.cause == Cause::Other => Some(FailedTry {
                requested: request.requested(),
                denied: self.denied()?.texts(),
                time: Timestamp::now(),
                failure: failure.clone(),
            }),
            _ => None,
        };
        self.save_notes(&notes).and(outcome)
    }

    /// What an earlier try at a first tree came to, if that stands. Only a new try can hold its tree to a new `deny`.
    fn earlier_outcome(&self, notes: &Notes, request: &Request, is_a_start: bool) -> Option<Result<CodePin>> {
        let first = notes.code_for(None, &request.target().launch()).filter(|it| fits(request, &it.package));
        let stands = |it: &&FailedTry| {
            let is_recent = Timestamp::now().duration_since(it.time).unsigned_abs() < BETWEEN_TRIES;
            is_recent
                && it.requested == request.requested()
                && self.denied().is_ok_and(|now| now.texts() == it.denied)
        };
        let failed = || notes.failed_try.as_ref().filter(|_| is_a_start).filter(stands);
        first.cloned().map(Ok).or_else(|| Some(Err(CodeError::LeftToRunner(failed()?.failure.clone()))))
    }
}

#[derive(Serialize, Deserialize)]
struct FirstTreeJob {
    addressee: Addressee,
    command: CommandLine,
}

/// The helper's `main`.
pub fn first_tree_in_background(arguments: &[OsString]) -> i32 {
    serve(FIRST_TREE, arguments, |FirstTreeJob { addressee, command }| -> Result<CodePin> {
        let (store, server) = addressee.open();
        let request = Request::of(&command.into_spec())?.ok_or(LockError::NoCode)?;
        OwnCode { store: &store, server: &server }.make_first(&request, None, true, &Listener)
    })
}
