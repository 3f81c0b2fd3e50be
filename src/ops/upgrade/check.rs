//! What is pinned and what is available. No package's code runs.

use serde_json::{Value, json};

use super::Upgrader;
use super::releases::held_back;
use crate::base::advice::Problem;
use crate::base::text::rfc3339;
use crate::core::surface::CodePin;
use crate::ops::{Error, PinnedServer};
use crate::packages::Release;
use crate::store::Server;
use crate::trust::code_pin::{CodeError, RegistryStatus, ResolvedTree};

/// As far as it could be told.
pub struct UpgradeCheck<'a> {
    pub server: &'a Server,
    pub code: Option<CodePin>,
    pub registry: RegistryStatus,
    /// The inner `None` is for a tree that is up to date.
    pub offer: Option<Option<ResolvedTree>>,
    pub why_held_back: Option<String>,
    pub problem: Option<Problem>,
}

impl<'a> UpgradeCheck<'a> {
    pub fn of(upgrader: &Upgrader, configured: &'a PinnedServer) -> Self {
        let server = &configured.server;
        let mut checked = Self {
            server,
            code: None,
            registry: RegistryStatus::default(),
            offer: None,
            why_held_back: None,
            problem: None,
        };
        checked.problem = checked.fill(upgrader, configured).err().map(|it| upgrader.problem(server, &it));
        checked
    }

    fn fill(&mut self, upgrader: &Upgrader, configured: &PinnedServer) -> Result<(), Error> {
        let pinned_code = upgrader.pinned_code(configured);
        let (pin, notes) = (pinned_code.store.read(|now| now.pin(&self.server.id))?, pinned_code.notes()?);
        let start = configured.leading(|launch| notes.code_for(pin.as_ref(), launch).is_some());
        self.code = notes.code_for(pin.as_ref(), &start.launch()).cloned();
        let Some(code) = &self.code else { return Ok(()) };
        let request =
            start.wanted()?.request()?.ok_or(CodeError::OtherVersion)?.with_main(&code.package.name);
        let cooldown = request.cooldown(upgrader.cooldown).map_err(CodeError::from)?;
        self.registry = RegistryStatus::of(&request, code)?;
        let asker = upgrader.asker(self.server);
        self.offer = match self.registry.offer(pinned_code, &request, code, cooldown, &asker) {
            // It has said why. What is available cannot be told without a build.
            Err(CodeError::NeedsConsent(_)) => None,
            outcome => Some(outcome?),
        };
        self.why_held_back =
            self.held_back().map(|newest| held_back(newest, cooldown, request.main(), &start.config));
        Ok(pinned_code.note_check(&self.registry)?)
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

    pub fn to_json(&self) -> Value {
        let published = |release: Option<&Release>| release?.published.map(rfc3339);
        let (package, current) =
            (self.code.as_ref().map(|code| &code.package), self.registry.current.as_ref());
        let (available, newest) = (self.available(), self.registry.newest.as_ref());
        json!({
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
        })
    }
}
