//! What is pinned and what is available, and if need be what its review would say. It approves nothing.

use serde_json::{Value, json};

use super::Upgrader;
use super::candidate::Candidate;
use super::offer::{CurrentTree, Offer, Running};
use crate::base::advice::Problem;
use crate::base::audience::Audience;
use crate::base::text::rfc3339;
use crate::core::surface::CodePin;
use crate::ops::{Error, PinnedServer};
use crate::packages::{Release, ReleaseWarning};
use crate::store::Server;
use crate::trust::Proposal;
use crate::trust::code_pin::{CodeError, RegistryStatus, ResolvedTree};

/// As far as it could be told.
pub struct UpgradeCheck {
    pub server: Server,
    pub code: Option<CodePin>,
    pub registry: RegistryStatus,
    /// The inner `None` is for a tree that is up to date.
    pub offer: Option<Option<ResolvedTree>>,
    pub why_held_back: Option<String>,
    pub problem: Option<Problem>,
    candidate: Option<Candidate>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Nothing is installed.
    Versions,
    /// The new tree is installed and read, and listed if there is a sandbox.
    Review,
}

impl Upgrader<'_> {
    pub fn check(&self, servers: &[PinnedServer], depth: Depth) -> Vec<UpgradeCheck> {
        // Nothing is asked, so `--yes` has nothing to answer.
        let silent = Upgrader { allow_known_scripts: false, ..*self };
        let mut all = silent.side_by_side(servers, false, |upgrader, configured| {
            let mut checked = UpgradeCheck {
                server: configured.server.clone(),
                code: None,
                registry: RegistryStatus::default(),
                offer: None,
                why_held_back: None,
                problem: None,
                candidate: None,
            };
            checked.problem = checked
                .fill(upgrader, configured, depth)
                .err()
                .map(|it| self.problem(&configured.server, &it));
            checked
        });
        for checked in &mut all {
            if let Some(Err(error)) = checked.candidate.as_mut().map(|it| it.try_in_sandbox(&silent)) {
                (checked.problem, checked.candidate) = (Some(self.problem(&checked.server, &error)), None);
            }
        }
        all
    }
}

impl UpgradeCheck {
    fn fill(&mut self, upgrader: &Upgrader, configured: &PinnedServer, depth: Depth) -> Result<(), Error> {
        let Some(found) = CurrentTree::of(upgrader, configured)? else { return Ok(()) };
        self.code = Some(found.code.clone());
        let running = Running::ask_registry(upgrader, configured, found)?;
        self.registry = running.registry.clone();
        if upgrader.context.audience == Audience::Agent {
            self.registry
                .current
                .iter_mut()
                .flat_map(|it| &mut it.warning)
                .for_each(ReleaseWarning::drop_reason);
        }
        let review = |offer: Offer| {
            let resolved = offer.resolved.clone();
            Ok((
                resolved,
                (depth == Depth::Review).then(|| Candidate::read(upgrader, &running, offer)).transpose()?,
            ))
        };
        let within = || running.within_entries(upgrader)?.map(review).transpose();
        match running.beyond_entries(upgrader, review).map_or_else(within, |it| Ok(Some(it))) {
            // It has said why. What is available cannot be told without a build.
            Err(Error::Code(CodeError::NeedsConsent(_))) => {}
            outcome => {
                let (resolved, candidate) = outcome?.unzip();
                (self.offer, self.candidate) = (Some(resolved), candidate.flatten());
                upgrader.note_offer(&self.server, &running.code.package, self.available().map(|it| it.0));
            }
        }
        self.why_held_back = self.held_back().map(|newest| running.held_back(newest));
        Ok(())
    }

    pub fn proposal(&self) -> Option<&Proposal> {
        self.candidate.as_ref().map(|it| &it.proposal)
    }

    /// The version that an upgrade would leave it at.
    pub fn available(&self) -> Option<(&str, Option<&Release>)> {
        Some(match self.offer.as_ref()? {
            Some(offer) => (&offer.code.package.version, offer.release.as_ref()),
            None => (&self.code.as_ref()?.package.version, self.registry.current.as_ref()),
        })
    }

    pub fn held_back(&self) -> Option<&Release> {
        let offered = self.offer.as_ref().and_then(Option::as_ref).map(|it| &it.code);
        self.registry.beyond(&offered.or(self.code.as_ref())?.package)
    }

    pub fn to_json(&self, with_review: bool, audience: Audience) -> Value {
        let published = |release: Option<&Release>| release?.published.map(rfc3339);
        let (package, current) =
            (self.code.as_ref().map(|code| &code.package), self.registry.current.as_ref());
        let (available, newest) = (self.available(), self.registry.newest.as_ref());
        let mut all = json!({
            "id": self.server.id,
            "name": self.server.name,
            "package": package.map(|it| &it.name),
            "current": package.map(|it| &it.version),
            "currentPublished": published(current),
            "warning": current.map(|it| &it.warning),
            "available": available.map(|(version, _)| version),
            "availablePublished": published(available.and_then(|(_, release)| release)),
            "upToDate": self.offer.as_ref().map(Option::is_none),
            "newest": newest.map(|it| &it.version),
            "newestPublished": published(newest),
            "error": self.problem.as_ref().map(|it| &it.cause),
        });
        if with_review {
            (all["verdict"], all["findings"]) = (Value::Null, json!([]));
            self.proposal().inspect(|it| it.add_verdict_to(&mut all, audience));
            all["change"] = self.proposal().and_then(Proposal::change).into();
        }
        all
    }
}
