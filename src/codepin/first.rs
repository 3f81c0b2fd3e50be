//! Which tree a start runs from, and how a server gets its first.

use jiff::{SignedDuration, Timestamp};

use super::outlook::{Offer, describe, resolve};
use super::{CodeError, Need, Notes, OwnCode, Person, Result, fits};
use crate::clients::secrets::secrets_in_argument;
use crate::lockfile::USUAL_COOLDOWN_HOURS;
use crate::lockfile::{Asking, Cached, LockError, Request, Terms, has_program, steers_installer};
use crate::runner::{Source, Target, words};
use crate::store::Pin;
use crate::surface::{CodePin, Launch};
use crate::upstream::CommandSpec;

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
        if pin.as_ref().is_none_or(|pin| pin.code_for(&launch).is_none()) {
            let Some(first) = self.first_or_obstacle(wanted, pin.as_ref(), person)? else { return Ok(None) };
            let Some(old) = pin.as_ref().filter(|pin| pin.trust().launches.contains(&launch)) else {
                return Ok(Some(first));
            };
            *pin = self.store.lock()?.pin_code(old, &first.1)?;
            if pin.as_ref().is_none_or(|pin| pin.code_for(&launch).is_none()) {
                return Ok(Some(first));
            }
        }
        let code = pin.as_ref().and_then(|pin| pin.code_for(&launch)).cloned();
        let fitting = wanted.request()?.zip(code).filter(|(request, code)| fits(request, &code.package));
        fitting.map(Some).ok_or(CodeError::OtherVersion)
    }

    fn first_or_obstacle(
        &self,
        wanted: &Wanted,
        pin: Option<&Pin>,
        person: &dyn Person,
    ) -> Result<Option<(Request, CodePin)>> {
        let obstacle = match self.first(wanted, pin, person) {
            Err(CodeError::Unpinnable(cause)) => cause,
            Err(CodeError::Install(error @ LockError::NoInstaller { .. })) => error.to_string(),
            Err(error) => {
                // The error itself matters more than `doctor` hearing of it.
                let _ = self.note(|notes| notes.failure = Some(error.to_string()));
                return Err(error);
            }
            first => return first,
        };
        person.tell(&format!("its code is not pinned, because {obstacle}"));
        if self.notes()?.obstacle.as_ref() != Some(&obstacle) {
            self.note(|notes| notes.obstacle = Some(obstacle))?;
        }
        Ok(None)
    }

    fn first(
        &self,
        wanted: &Wanted,
        pin: Option<&Pin>,
        person: &dyn Person,
    ) -> Result<Option<(Request, CodePin)>> {
        let (Some(request), launch) = (wanted.request()?, wanted.launch()) else { return Ok(None) };
        if pin.is_some_and(|pin| pin.trust().code.is_some()) {
            return Err(CodeError::Unpinnable(
                "its pin has the code of another launch under the same name".into(),
            ));
        }
        let noted =
            |notes: &Notes| notes.code_for(None, &launch).filter(|it| fits(&request, &it.package)).cloned();
        let code = match noted(&self.notes()?) {
            Some(code) => code,
            // Another session may have been at it meanwhile.
            None => self.edit_notes(|notes| {
                noted(notes).map_or_else(|| self.make_first(wanted, &request, notes, person), Ok)
            })?,
        };
        Ok(Some((request, code)))
    }

    fn make_first(
        &self,
        wanted: &Wanted,
        request: &Request,
        notes: &mut Notes,
        person: &dyn Person,
    ) -> Result<CodePin> {
        self.denied()?.admit_with_any_tree(&request.target()).map_err(LockError::Denied)?;
        let cached = request.cached()?;
        let in_use = cached.as_ref().map(|it| format!(" {}, which this machine already runs", it.version));
        person.tell(&format!("resolving {}{}", request.main().name, in_use.unwrap_or_default()));
        let (now, launch) = (Timestamp::now(), wanted.launch());
        let exact = request.main().exact_version();
        let known_version = cached.as_ref().map(|it| it.version.as_str()).or(exact);
        let release = describe(request, known_version, Asking::TheCacheToo)?;
        let published = release.as_ref().and_then(|it| it.published);
        let resolve_at = |time: Timestamp, version| {
            let before = Some(time).filter(|_| release.is_none() || published.is_some());
            resolve(request, &launch.packages, Terms { before, scripts: false, version }, person)
        };
        let cooldown =
            wanted.cooldown.unwrap_or(now - SignedDuration::from_hours(USUAL_COOLDOWN_HOURS.into()));
        let afresh = || {
            let young = published.filter(|time| *time > cooldown);
            // A person who names a young release has chosen it.
            let outcome = resolve_at(if exact.is_some() && young.is_some() { now } else { cooldown }, None);
            let resolves_now =
                || request.resolve(Terms { before: Some(now), scripts: false, version: None }).is_ok();
            match (outcome, young) {
                (Err(CodeError::Install(LockError::Installer { .. })), Some(time)) if resolves_now() => {
                    Err(CodeError::TooYoung(time))
                }
                (outcome, _) => outcome,
            }
        };
        let Offer { mut code, tree, .. } = match &cached {
            // With the dependencies as they were when the runner took it, if the registry still has them all.
            Some(Cached { version, time, .. }) => {
                let time = *time.max(&published.unwrap_or_default()) + SignedDuration::from_secs(1);
                let failed =
                    |it: &Result<Offer>| matches!(it, Err(CodeError::Install(LockError::Installer { .. })));
                let mut outcome = resolve_at(time, Some(version.as_str()));
                if failed(&outcome) {
                    person.tell(&format!(
                        "trying again with later dependencies than its runner has; if {version} does not start with \
                         them, run `mcp-pin upgrade`"
                    ));
                    outcome = resolve_at(time.max(cooldown), Some(version.as_str()));
                }
                if failed(&outcome) {
                    person.tell(&format!(
                        "its runner has {version}, which does not resolve; trying the newest"
                    ));
                    outcome = afresh();
                }
                outcome?
            }
            None => afresh()?,
        };
        code.origin = release.and_then(|it| it.origin);
        if !code.skipped_scripts().is_empty() && !request.forbids_scripts()? {
            let answer = person.allows(&Need::Scripts(&code.scripted));
            code.package.install_scripts = answer.ok_or(CodeError::NeedsConsent("it has install scripts"))?;
        }
        self.keep_tree_text(&code.package, &tree)?;
        let spec = self.install_new(request, &mut code, person)?;
        if !spec.code.is_some_and(|folder| has_program(&folder, &code.package)) {
            return Err(CodeError::Unpinnable("its package has no program of the name that is run".into()));
        }
        if let Some(cached) = cached {
            self.expect_data_in(notes, &code.package, cached.folder);
        }
        (notes.first, notes.obstacle, notes.failure) = (Some(code.clone()), None, None);
        Ok(code)
    }
}
