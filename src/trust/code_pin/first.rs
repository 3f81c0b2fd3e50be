//! How a server gets its first tree.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::registry::{describe, resolve};
use super::{Certainty, CodeError, PinnedPackages, ResolvedTree, Result};
use crate::core::surface::CodePin;
use crate::launch::runner::Source;
use crate::packages::inspect::TreeAdvisories;
use crate::packages::{
    Avoiding, CachedRelease, DenyList, InfoSource, InstallNeed, InstallerCause, PackageError, PackageRequest,
    Person, ResolveLimits, has_program, usual_cooldown,
};
use crate::trust::news::NewsFile;

/// What decides a first tree, beside the entry.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct FirstTreeInputs {
    /// The end of the cooldown, if it is not the usual one.
    pub cooldown: Option<Timestamp>,
    /// When it last ran, if it has a pin: as approved, or else with the change that waits.
    pub last_run: Option<Timestamp>,
    /// The version that it had then, as far as the log can tell.
    pub last_version: Option<String>,
    /// Whether a client waits. Install scripts are then run as its runner would have.
    pub is_a_start: bool,
}

pub(super) struct FirstTree<'a> {
    pinned_code: PinnedPackages<'a>,
    request: PackageRequest,
    inputs: &'a FirstTreeInputs,
    person: &'a dyn Person,
    cached: Option<CachedRelease>,
    cooldown: Timestamp,
    /// Why the runner must not be started in this tree's place.
    objection: Option<PackageError>,
}

impl<'a> FirstTree<'a> {
    pub fn make(
        pinned_code: PinnedPackages<'a>,
        request: &PackageRequest,
        inputs: &'a FirstTreeInputs,
        person: &'a dyn Person,
    ) -> Result<(CodePin, Certainty)> {
        pinned_code.denied()?.check_with_any_tree(&request.target).map_err(PackageError::Denied)?;
        let request = request.with_main_from_registry();
        let (cached, cooldown) =
            (request.cached()?, request.cooldown(inputs.cooldown.unwrap_or_else(usual_cooldown))?);
        // A git source's commit says which code it is.
        let cached = cached.filter(|_| request.main().source() == Source::Registry);
        let mut first = Self { pinned_code, request, inputs, person, cached, cooldown, objection: None };
        first.resolve_and_install().map_err(|error| first.outcome_of(error))
    }

    /// Where our installer fails, the runner may not. It is left to try, unless that would run what was ruled out.
    fn outcome_of(self, error: CodeError) -> CodeError {
        let is_left_to_runner = match &error {
            CodeError::Unpinnable(_) | CodeError::RunnerPicksScripts => true,
            CodeError::Install(PackageError::Installer(failure)) => match failure.cause {
                InstallerCause::Hash => false,
                InstallerCause::Registry => self.cached.is_some() || self.inputs.last_run.is_some(),
                InstallerCause::Other => true,
            },
            _ => false,
        };
        match (error, self.objection) {
            (error, _) if !is_left_to_runner => error,
            (_, Some(objection)) => objection.into(),
            (CodeError::Install(PackageError::Installer(failure)), None) => CodeError::LeftToRunner(failure),
            (error, None) => error,
        }
    }

    fn resolve_and_install(&mut self) -> Result<(CodePin, Certainty)> {
        let (ResolvedTree { mut code, tree, .. }, certainty) = self.resolve_without_malware()?;
        if !code.skipped_scripts().is_empty() && !self.request.forbids_scripts()? {
            code.package.install_scripts = self.runs_scripts(&code.scripted)?;
        }
        self.pinned_code.keep_tree_text(&code.package, &tree)?;
        let spec = self.pinned_code.install_new(&self.request, &mut code, self.person)?;
        match spec.code.is_some_and(|folder| has_program(&folder, &code.package)) {
            true => Ok((code, certainty)),
            false => Err(CodeError::Unpinnable("its package has no program of the name that is run".into())),
        }
    }

    /// A first tree has nothing to be compared with, so its advisories are all that can speak against it.
    fn resolve_without_malware(&mut self) -> Result<(ResolvedTree, Certainty)> {
        let (mut resolved, mut certainty) = self.resolve()?;
        let ResolvedTree { code, tree, .. } = &resolved;
        let denied = self.pinned_code.denied()?;
        // Only `upgrade` has a cooldown of its own, and only it is meant to move a server to other code.
        if self.inputs.cooldown.is_some()
            && code.package.is_denied(&denied, &self.request.target, || Ok(tree.clone()))
        {
            let (origin, dates) = (code.origin.clone(), Dates { published: None, are_given: true });
            (resolved, certainty) =
                (self.resolve_past(&denied, self.cooldown, None, dates)?, Certainty::Unknown);
            resolved.code.origin = origin;
        }
        let check_of = |it: &ResolvedTree| TreeAdvisories::of(&self.request, &it.code.package, &it.tree);
        let mut check = check_of(&resolved);
        if let Some(warning) = check.malware().filter(|_| self.inputs.cooldown.is_some()) {
            let newest = self
                .resolve_past(&denied, self.cooldown, None, Dates { published: None, are_given: true })
                .ok();
            if let Some(mut newest) = newest.filter(|it| it.tree != resolved.tree) {
                self.person.tell(&format!("{warning}; trying its newest packages"));
                newest.code.origin = resolved.code.origin;
                (check, resolved, certainty) = (check_of(&newest), newest, Certainty::Unknown);
            }
        }
        if check.malware().is_some_and(|warning| !self.person.accepts_malware(&warning)) {
            return Err(CodeError::Malware);
        }
        check.remark().iter().for_each(|it| self.person.tell(it));
        // At a start nobody reads that remark.
        let PinnedPackages { store, server } = self.pinned_code;
        NewsFile::of(store, server, &resolved.code.package).note_known(
            check.found().iter().filter(|_| !self.inputs.is_a_start),
            !check.is_complete() && check.failure().is_none(),
        );
        Ok((resolved, certainty))
    }

    fn runs_scripts(&mut self, scripted: &[String]) -> Result<bool> {
        let answer = self.person.allows(&InstallNeed::Scripts(scripted));
        if self.inputs.is_a_start && answer == Some(true) {
            return self.request.runner_runs_scripts()?.ok_or(CodeError::RunnerPicksScripts);
        }
        if answer == Some(false) {
            self.objection =
                Some(PackageError::NeedsScripts("it cannot be installed without its scripts".into()));
        }
        answer.ok_or_else(|| CodeError::NeedsConsent("it has install scripts".into()))
    }

    fn resolve(&mut self) -> Result<(ResolvedTree, Certainty)> {
        let (request, person, inputs) = (&self.request, self.person, self.inputs);
        // A copy that the runner has fetched since is not the code that ran.
        let ran = self.cached.as_ref().filter(|it| inputs.last_run.is_none_or(|time| it.unpacked <= time));
        let in_use = ran.map(|it| format!(" {}, which this machine already runs", it.version));
        person.tell(&format!("resolving {}{}", request.main().name, in_use.unwrap_or_default()));
        let exact = request.main().exact_version();
        let known_version = ran.map(|it| it.version.as_str()).or(exact);
        let release = describe(request, known_version, InfoSource::TheCacheToo)?;
        let published = release.as_ref().and_then(|it| it.published);
        if known_version.is_none() && inputs.last_run.is_none() && published > Some(self.cooldown) {
            self.objection = Some(request.too_young(published));
        }
        let dates = Dates { published, are_given: release.is_none() || published.is_some() };
        let is_same_version = exact.is_some() && exact == inputs.last_version.as_deref();
        let (mut offer, certainty) = match (ran, inputs.last_run) {
            (Some(cached), _) => {
                let offer = self.as_the_runner_has_it(cached, dates)?;
                let is_same = offer.code.package.version == cached.version;
                (offer, if is_same { Certainty::Certain } else { Certainty::Unknown })
            }
            (None, Some(time)) if is_same_version || (exact.is_none() && dates.are_given) => {
                match self.resolve_at(time, None, dates) {
                    outcome if installer_failed(&outcome) => (self.as_things_are(dates)?, Certainty::Unknown),
                    outcome => {
                        (outcome?, if is_same_version { Certainty::Certain } else { Certainty::Likely })
                    }
                }
            }
            (None, _) => (self.as_things_are(dates)?, Certainty::Unknown),
        };
        offer.code.origin = release.and_then(|it| it.origin);
        Ok((offer, certainty))
    }

    fn resolve_at(&self, time: Timestamp, version: Option<&str>, dates: Dates) -> Result<ResolvedTree> {
        self.resolve_past(&DenyList::default(), time, version, dates)
    }

    fn resolve_past(
        &self,
        denied: &DenyList,
        time: Timestamp,
        version: Option<&str>,
        dates: Dates,
    ) -> Result<ResolvedTree> {
        let terms = ResolveLimits { before: dates.are_given.then_some(time), scripts: false, version };
        resolve(
            &self.request,
            &self.request.target.launch().packages,
            terms,
            Avoiding { denied, person: self.person },
        )
    }

    fn as_things_are(&self, dates: Dates) -> Result<ResolvedTree> {
        match &self.cached {
            Some(cached) => self.as_the_runner_has_it(cached, dates),
            None => self.afresh(dates),
        }
    }

    /// With the dependencies as they were when the runner took it, if the registry still has them all.
    fn as_the_runner_has_it(
        &self,
        CachedRelease { version, installed, .. }: &CachedRelease,
        dates: Dates,
    ) -> Result<ResolvedTree> {
        let time = *installed.max(&dates.published.unwrap_or_default()) + SignedDuration::from_secs(1);
        let mut outcome = self.resolve_at(time, Some(version), dates);
        if installer_failed(&outcome) && time < self.cooldown {
            self.person.tell(&format!(
                "trying again with later dependencies than its runner has; if {version} does not start with them, run \
                 `mcp-pin upgrade`"
            ));
            outcome = self.resolve_at(self.cooldown, Some(version), dates);
        }
        if installer_failed(&outcome) {
            self.person.tell(&format!("its runner has {version}, which does not resolve; trying the newest"));
            outcome = self.afresh(dates);
        }
        outcome
    }

    fn afresh(&self, dates: Dates) -> Result<ResolvedTree> {
        let (now, young) = (Timestamp::now(), dates.published.filter(|time| *time > self.cooldown));
        // A person who names a young release has chosen it.
        let is_chosen = self.request.main().exact_version().is_some() && young.is_some();
        let outcome = self.resolve_at(if is_chosen { now } else { self.cooldown }, None, dates);
        let resolves_now = || {
            self.request.resolve(ResolveLimits { before: Some(now), scripts: false, version: None }).is_ok()
        };
        match self.request.too_young(young) {
            error @ PackageError::TooYoungForInstaller(_) if installer_failed(&outcome) => Err(error.into()),
            error if installer_failed(&outcome) && !is_chosen && resolves_now() => Err(error.into()),
            _ => outcome,
        }
    }
}

#[derive(Clone, Copy)]
struct Dates {
    /// Of the release that the runner has, or else would take.
    published: Option<Timestamp>,
    /// Some registries give none.
    are_given: bool,
}

/// Other than by a wrong hash, which no second try may get past.
fn installer_failed(outcome: &Result<ResolvedTree>) -> bool {
    matches!(outcome, Err(CodeError::Install(PackageError::Installer(failure))) if failure.cause != InstallerCause::Hash)
}
