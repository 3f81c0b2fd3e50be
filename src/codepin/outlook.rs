//! What the registry says of a pinned release, and the tree that an upgrade would take. No package's code runs
//! here unless a person allows a build.

use jiff::Timestamp;

use super::{CodeError, Person, Result, fits, require_build};
use crate::lockfile::{Asking, LockError, Release, Request, Terms, Warning};
use crate::runner::Source;
use crate::surface::CodePin;

/// A tree that has been resolved, and nothing more.
pub struct Offer {
    pub code: CodePin,
    pub tree: String,
    pub release: Option<Release>,
}

/// A release is `None` where the registry cannot be asked for it, as with a git source.
#[derive(Default)]
pub struct Outlook {
    pub current: Option<Release>,
    /// Whatever the cooldown and the entry's range.
    pub newest: Option<Release>,
}

impl Outlook {
    pub fn of(request: &Request, code: &CodePin) -> Result<Self> {
        let version = &code.package.version;
        let current = match request.describe(Some(version), Asking::OnlyTheRegistry) {
            Ok(None) if request.main().source() == Source::Registry => {
                let warning = Some(Warning::Withdrawn("the registry no longer lists it".into()));
                Some(Release { version: version.clone(), published: None, origin: None, warning })
            }
            Err(LockError::NeedsScripts(_)) => None,
            outcome => outcome?,
        };
        Ok(Self { current, newest: describe(request, None, Asking::OnlyTheRegistry)? })
    }

    /// The newest release, unless that is `version`.
    pub fn beyond(&self, version: &str) -> Option<&Release> {
        self.newest.as_ref().filter(|newest| newest.version != version)
    }

    /// `None` if the pinned tree is the one to keep.
    pub fn offer(
        &self,
        request: &Request,
        code: &CodePin,
        cooldown: Timestamp,
        person: &dyn Person,
    ) -> Result<Option<Offer>> {
        let still_fits = fits(request, &code.package);
        // What is past the cooldown is then older than what runs.
        let is_young = |it: &Release| it.published > Some(cooldown) && it.warning.is_none();
        if still_fits && self.current.as_ref().is_some_and(is_young) {
            return Ok(None);
        }
        if let Some(version) = request.main().exact_version().filter(|it| *it != code.package.version)
            && let Some(published) =
                describe(request, Some(version), Asking::OnlyTheRegistry)?.and_then(|it| it.published)
            && published > cooldown
        {
            return Err(CodeError::TooYoung(published));
        }
        // Without builds uv would pass over every release that needs one, and might offer an older tree.
        let builds = code.package.install_scripts && code.scripted.is_empty();
        if builds {
            require_build(person, "a package had to be built for the pinned version")?;
        }
        let has_dates = self.newest.as_ref().is_none_or(|it| it.published.is_some());
        let terms = Terms { before: has_dates.then_some(cooldown), scripts: builds, version: None };
        let mut offer = resolve(request, &code.launched, terms, person)?;
        let (old, new) = (&code.package, &offer.code.package);
        let is_no_step_forward =
            new.tree == old.tree || (new.version == old.version && code.as_of > offer.code.as_of);
        if still_fits && is_no_step_forward {
            return Ok(None);
        }
        let known = [&self.current, &self.newest].into_iter().flatten().find(|it| it.version == new.version);
        offer.release = known.map_or_else(
            || describe(request, Some(&new.version), Asking::OnlyTheRegistry),
            |it| Ok(Some(it.clone())),
        )?;
        offer.code.origin = offer.release.as_ref().and_then(|it| it.origin.clone());
        Ok(Some(offer))
    }
}

/// uv cannot describe a release that comes only as source without building it.
pub(super) fn describe(request: &Request, version: Option<&str>, asking: Asking) -> Result<Option<Release>> {
    match request.describe(version, asking) {
        Err(LockError::NeedsScripts(_)) => Ok(None),
        outcome => Ok(outcome?),
    }
}

pub(super) fn resolve(
    request: &Request,
    launched: &[String],
    terms: Terms,
    person: &dyn Person,
) -> Result<Offer> {
    let (package, tree) = match request.resolve(terms) {
        Err(LockError::NeedsScripts(reason)) => {
            require_build(person, reason)?;
            request.resolve(Terms { scripts: true, ..terms })?
        }
        outcome => outcome?,
    };
    let time = terms.before.unwrap_or_else(Timestamp::now);
    let as_of = Timestamp::from_second(time.as_second()).unwrap_or(time);
    let scripted = package.scripted(&tree);
    let code = CodePin { package, launched: launched.into(), as_of, origin: None, scripted };
    Ok(Offer { code, tree, release: None })
}
