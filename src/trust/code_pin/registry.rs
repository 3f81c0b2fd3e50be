//! What the registry says of a pinned release, and the tree that an upgrade would take. No package's code runs
//! here unless a person allows a build.

use jiff::Timestamp;

use super::{PinnedPackages, Result, require_build};
use crate::core::surface::{CodePin, PackageTree};
use crate::launch::runner::Source;
use crate::packages::{
    Avoiding, InfoSource, PackageError, PackageRequest, Person, PreviousTree, Release, ReleaseWarning,
    ResolveLimits, fits,
};

/// A tree that has been resolved, and nothing more.
#[derive(Clone)]
pub struct ResolvedTree {
    pub code: CodePin,
    pub tree: String,
    pub release: Option<Release>,
}

/// A release is `None` where the registry cannot be asked for it, as with a git source.
#[derive(Clone, Default)]
pub struct RegistryStatus {
    pub current: Option<Release>,
    /// Whatever the cooldown and the entry's range.
    pub newest: Option<Release>,
}

impl RegistryStatus {
    pub fn of(request: &PackageRequest, package: &PackageTree) -> Result<Self> {
        let (version, newest) = (&package.version, describe(request, None, InfoSource::OnlyTheRegistry)?);
        if newest.as_ref().is_some_and(|it| it.version == *version) {
            return Ok(Self { current: newest.clone(), newest });
        }
        let current = match request.describe(Some(version), InfoSource::OnlyTheRegistry) {
            Ok(None) if request.main().source() == Source::Registry => {
                let warning = Some(ReleaseWarning::Withdrawn("the registry no longer lists it".into()));
                Some(Release { version: version.clone(), published: None, origin: None, warning })
            }
            Err(PackageError::NeedsScripts(_)) => None,
            outcome => outcome?,
        };
        Ok(Self { current, newest })
    }

    /// The newest release, unless that is this one or a lower one.
    pub fn beyond(&self, package: &PackageTree) -> Option<&Release> {
        self.newest.as_ref().filter(|newest| package.installer.is_lower(&package.version, &newest.version))
    }

    /// `None` if the pinned tree is the one to keep. With `keeps_release`, only its dependencies may move.
    pub fn offer(
        &self,
        pinned_code: PinnedPackages,
        request: &PackageRequest,
        code: &CodePin,
        cooldown: Timestamp,
        keeps_release: bool,
        person: &dyn Person,
    ) -> Result<Option<ResolvedTree>> {
        let old = PreviousTree {
            package: &code.package,
            is_ruled_out: pinned_code.is_denied(request, &code.package)?,
        };
        let may_stay = fits(request, old.package) && !old.is_ruled_out;
        // What is past the cooldown is then older than what runs.
        if may_stay && self.current.as_ref().is_some_and(|it| it.published > Some(cooldown)) {
            return Ok(None);
        }
        if let Some(version) = request.main().exact_version().filter(|it| *it != code.package.version)
            && let Some(published) =
                describe(request, Some(version), InfoSource::OnlyTheRegistry)?.and_then(|it| it.published)
            && published > cooldown
        {
            return Err(request.too_young(Some(published)).into());
        }
        // Without builds uv would pass over every release that needs one, and might offer an older tree.
        let builds = code.package.install_scripts && code.scripted.is_empty();
        if builds {
            require_build(person, "a package had to be built for the pinned version")?;
        }
        let has_dates = self.newest.as_ref().is_none_or(|it| it.published.is_some());
        let version = keeps_release.then_some(code.package.version.as_str());
        let terms = ResolveLimits { before: has_dates.then_some(cooldown), scripts: builds, version };
        let avoiding = Avoiding { denied: &pinned_code.denied()?, person };
        let Some(resolved) =
            with_builds_if_allowed(terms, person, |terms| request.resolve_after(old, terms, avoiding))?
        else {
            return Ok(None);
        };
        let mut offer = ResolvedTree::of(resolved, request, &code.launched, terms)?;
        let (old, new) = (&code.package, &offer.code.package);
        let is_no_step_forward =
            new.tree == old.tree || (new.version == old.version && code.as_of > offer.code.as_of);
        if may_stay && is_no_step_forward {
            return Ok(None);
        }
        let known = [&self.current, &self.newest].into_iter().flatten().find(|it| it.version == new.version);
        offer.release = known.map_or_else(
            || describe(request, Some(&new.version), InfoSource::OnlyTheRegistry),
            |it| Ok(Some(it.clone())),
        )?;
        offer.code.origin = offer.release.as_ref().and_then(|it| it.origin.clone());
        Ok(Some(offer))
    }
}

/// uv cannot describe a release that comes only as source without building it.
pub(super) fn describe(
    request: &PackageRequest,
    version: Option<&str>,
    asking: InfoSource,
) -> Result<Option<Release>> {
    match request.describe(version, asking) {
        Err(PackageError::NeedsScripts(_)) => Ok(None),
        outcome => Ok(outcome?),
    }
}

pub(super) fn resolve(
    request: &PackageRequest,
    launched: &[String],
    terms: ResolveLimits,
    avoiding: Avoiding,
) -> Result<ResolvedTree> {
    ResolvedTree::of(
        with_builds_if_allowed(terms, avoiding.person, |terms| request.resolve_avoiding(terms, avoiding))?,
        request,
        launched,
        terms,
    )
}

fn with_builds_if_allowed<T>(
    terms: ResolveLimits,
    person: &dyn Person,
    resolve: impl Fn(ResolveLimits) -> std::result::Result<T, PackageError>,
) -> Result<T> {
    match resolve(terms) {
        Err(PackageError::NeedsScripts(reason)) => {
            require_build(person, &reason)?;
            Ok(resolve(ResolveLimits { scripts: true, ..terms })?)
        }
        outcome => Ok(outcome?),
    }
}

impl ResolvedTree {
    fn of(
        (package, tree): (PackageTree, String),
        request: &PackageRequest,
        launched: &[String],
        terms: ResolveLimits,
    ) -> Result<Self> {
        let time = request.cooldown(terms.before.unwrap_or_else(Timestamp::now))?;
        let as_of = Timestamp::from_second(time.as_second()).unwrap_or(time);
        let scripted = package.scripted(&tree);
        let code = CodePin { package, launched: launched.into(), as_of, origin: None, scripted };
        Ok(Self { code, tree, release: None })
    }
}
