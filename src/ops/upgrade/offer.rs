//! The tree that an upgrade would take. No package's code runs here unless a person allows a build.

use jiff::Timestamp;

use super::exact::{VersionEdit, without_version};
use super::releases::held_back;
use super::{Upgraded, Upgrader, dated, warning};
use crate::core::surface::{CodePin, Installer};
use crate::launch::runner::Source;
use crate::ops::{Error, PinnedEntry, PinnedServer};
use crate::packages::{DenyList, PackageRequest, Person, Release, ReleaseWarning, fits};
use crate::store::{OTHER_LAUNCH, Pin};
use crate::trust::code_pin::{CodeError, PinnedPackages, RegistryStatus, RequestedCode, ResolvedTree};

/// The tree that a server runs from.
pub struct CurrentTree<'a> {
    start: &'a PinnedEntry,
    pin: Option<Pin>,
    pub code: CodePin,
}

impl<'a> CurrentTree<'a> {
    /// `None` if it has no tree. This changes nothing.
    pub fn of(upgrader: &Upgrader, configured: &'a PinnedServer) -> Result<Option<Self>, Error> {
        let pinned_code = upgrader.pinned_code(configured);
        let (pin, notes) =
            (pinned_code.store.read(|now| now.pin(&configured.server.id))?, pinned_code.notes()?);
        let start = configured.leading(|launch| notes.code_for(pin.as_ref(), launch).is_some());
        let code = notes.code_for(pin.as_ref(), &start.launch()).cloned();
        Ok(code.map(|code| Self { start, pin, code }))
    }
}

/// The same, with what its registry says of it.
pub struct Running<'a> {
    pub configured: &'a PinnedServer,
    /// The entry that bounds the upgrade.
    pub start: &'a PinnedEntry,
    pub request: PackageRequest,
    pub pin: Option<Pin>,
    pub code: CodePin,
    /// Its end, by the stricter of --cooldown and the installer's own settings.
    pub cooldown: Timestamp,
    pub registry: RegistryStatus,
    pub denied: DenyList,
    /// Whether that rules out the tree that it has.
    is_denied: bool,
}

pub struct Offer {
    pub resolved: ResolvedTree,
    /// For a release beyond the exact version that the entries name.
    pub edit: Option<VersionEdit>,
    /// Whether it is offered in place of a release that was not taken.
    pub is_second_choice: bool,
}

impl Offer {
    fn of(resolved: ResolvedTree) -> Self {
        Self { resolved, edit: None, is_second_choice: false }
    }
}

impl<'a> Running<'a> {
    /// A server that has no tree gets its first one. `None` leaves it to its runner.
    pub fn with_first_tree(upgrader: &Upgrader, configured: &'a PinnedServer) -> Result<Option<Self>, Error> {
        let (pinned_code @ PinnedPackages { store, server }, context) =
            (upgrader.pinned_code(configured), upgrader.context);
        let mut pin = store.read(|now| now.pin(&server.id))?;
        let is_approved = |launch: &_| pin.as_ref().is_none_or(|pin| pin.trust().launches.contains(launch));
        let has_code = |launch: &_| {
            pin.as_ref().is_none_or(|pin| pin.trust().code.is_none() || pin.code_for(launch).is_some())
        };
        let start = configured.leading(|launch| is_approved(launch) && has_code(launch));
        if !is_approved(&start.launch()) {
            let next =
                format!("start it in its client, then {}", context.commands.run_review(server.handle()));
            return Err(Error::new(OTHER_LAUNCH, next));
        }
        let wanted = RequestedCode { cooldown: Some(upgrader.cooldown), ..start.wanted()? };
        let code = match pin.as_ref().and_then(|pin| pin.code_for(&start.launch())) {
            Some(code) => wanted.request()?.map(|_| code.clone()),
            // Its runner would have run a first tree's scripts.
            None => {
                let asker =
                    upgrader.asker(server).asking(upgrader.allow_scripts || upgrader.allow_known_scripts);
                pinned_code.tree_for(&wanted, &mut pin, &asker)?.map(|chosen| chosen.code)
            }
        };
        // Its trial could show other definitions, and the approval would end that review unseen.
        let waiting = store.read(|now| now.waiting(server))?.filter(|it| it.seen.is_some());
        if waiting.is_some() && pin.as_ref().is_some_and(|pin| pin.trust().code.is_none()) {
            return Err(Error::new(
                "a change waits, and its code is not pinned until that is settled",
                context.commands.run_review(server.handle()),
            ));
        }
        code.map(|code| Self::ask_registry(upgrader, configured, CurrentTree { start, pin, code }))
            .transpose()
    }

    pub fn ask_registry(
        upgrader: &Upgrader,
        configured: &'a PinnedServer,
        CurrentTree { start, pin, code }: CurrentTree<'a>,
    ) -> Result<Self, Error> {
        let request =
            start.wanted()?.request()?.ok_or(CodeError::OtherVersion)?.with_main(&code.package.name);
        let cooldown = request.cooldown(upgrader.cooldown).map_err(CodeError::from)?;
        let registry = RegistryStatus::of(&request, &code.package)?;
        let pinned_code = upgrader.pinned_code(configured);
        pinned_code.note_check(&registry, upgrader.context.audience)?;
        let (denied, is_denied) = (pinned_code.denied()?, pinned_code.is_denied(&request, &code.package)?);
        Ok(Self { configured, start, request, pin, code, cooldown, registry, denied, is_denied })
    }

    /// `None` if the tree that it has is the one to keep.
    pub fn within_entries(&self, upgrader: &Upgrader) -> Result<Option<Offer>, Error> {
        // Every tree of that version is denied, so only another release can be offered.
        if self.may_go_beyond_entries() && self.denied.check_with_any_tree(&self.request.target).is_err() {
            return Ok(None);
        }
        Ok(self.resolve(upgrader, &self.request, false)?.map(Offer::of))
    }

    /// Newer dependencies for the release that it has, so that a no to a release does not keep their fixes away too.
    pub fn same_release(&self, upgrader: &Upgrader) -> Result<Option<Offer>, Error> {
        let warning = self.registry.current.as_ref().and_then(|it| it.warning.as_ref());
        // Only in a registry does a version name one release.
        let may_stay = self.request.main().source() == Source::Registry
            && fits(&self.request, &self.code.package)
            && !matches!(warning, Some(ReleaseWarning::Withdrawn(_)))
            && self.denied_by(&self.code.package.version).is_none();
        let resolved = may_stay.then(|| self.resolve(upgrader, &self.request, true)).transpose()?.flatten();
        Ok(resolved.map(|it| Offer { is_second_choice: true, ..Offer::of(it) }))
    }

    /// What `then` makes of the release beyond its entries' exact version. Nobody has asked for that release, so if it
    /// cannot be had, that is only a remark.
    pub fn beyond_entries<T>(
        &self,
        upgrader: &Upgrader,
        then: impl FnOnce(Offer) -> Result<T, Error>,
    ) -> Option<T> {
        let outcome = self.newer_release(upgrader).and_then(|it| it.map(then).transpose());
        let tell = |error: &Error| {
            upgrader
                .asker(&self.configured.server)
                .tell(&format!("its newer release is not offered: {error}"))
        };
        outcome.inspect_err(tell).ok()?
    }

    /// Whether its entries' exact version may be all that keeps it from a newer release, or on a denied one.
    pub fn may_go_beyond_entries(&self) -> bool {
        (self.is_denied || self.registry.beyond(&self.code.package).is_some())
            && without_version(self.start, &self.code).is_some()
    }

    fn newer_release(&self, upgrader: &Upgrader) -> Result<Option<Offer>, Error> {
        let open = without_version(self.start, &self.code).filter(|_| self.may_go_beyond_entries());
        let Some(mut resolved) = open.map(|it| self.resolve(upgrader, &it, false)).transpose()?.flatten()
        else {
            return Ok(None);
        };
        let (old, new) = (&self.code.package, &mut resolved.code.package);
        let is_wanted = old.installer.is_lower(&old.version, &new.version)
            || (self.is_denied && old.version != new.version);
        let Some(edit) = VersionEdit::of(self.configured, &self.code, &new.version).filter(|_| is_wanted)
        else {
            return Ok(None);
        };
        let asked = edit
            .server
            .leading(|launch| self.code.is_for(launch))
            .request()
            .ok_or(CodeError::OtherVersion)?;
        new.requested = asked.requested();
        Ok(Some(Offer { edit: Some(edit), ..Offer::of(resolved) }))
    }

    fn resolve(
        &self,
        upgrader: &Upgrader,
        request: &PackageRequest,
        keeps_release: bool,
    ) -> Result<Option<ResolvedTree>, Error> {
        // To resolve, uv may build a new release before anything has read it. npm runs nothing yet.
        let is_known = upgrader.allow_known_scripts
            && self.code.package.install_scripts
            && request.installer == Installer::Npm;
        let asker = upgrader.asker(&self.configured.server).asking(upgrader.allow_scripts || is_known);
        Ok(self.registry.offer(
            upgrader.pinned_code(self.configured),
            request,
            &self.code,
            self.cooldown,
            keeps_release,
            &asker,
        )?)
    }

    /// The tree that runs, if the pin lacks it, or for a person who now allows the scripts that were declined.
    pub fn same_tree(&self, upgrader: &Upgrader) -> Option<Offer> {
        let is_unpinned = self.pin.as_ref().is_some_and(|pin| pin.trust().code.is_none());
        let is_wanted = is_unpinned || (upgrader.allow_scripts && !self.code.skipped_scripts().is_empty());
        let tree =
            upgrader.pinned_code(self.configured).tree_text(&self.code.package).filter(|_| is_wanted)?;
        let resolved = ResolvedTree { code: self.code.clone(), tree, release: self.registry.current.clone() };
        Some(Offer::of(resolved))
    }

    pub fn up_to_date(&self) -> Upgraded {
        let (server, current) = (&self.configured.server, self.registry.current.as_ref());
        let dated = dated(&self.code.package.version, current);
        let summary = match self.registry.beyond(&self.code.package) {
            None => format!("{server} is up to date at {dated}."),
            Some(newest) if newest.published > Some(self.cooldown) => {
                format!("{server} is up to date at {dated}. {}", self.held_back(newest))
            }
            Some(newest) => format!("{server} stays at {dated}. {}", self.held_back(newest)),
        };
        Upgraded::UpToDate { summary, warning: warning(current) }
    }

    /// The file that denies this release of the server's own package.
    fn denied_by(&self, version: &str) -> Option<String> {
        let (installer, name) = (self.request.installer, self.request.main().published_name());
        Some(self.denied.rule_against(installer.into(), name, version)?.source().to_string())
    }

    pub fn held_back(&self, newest: &Release) -> String {
        match self.denied_by(&newest.version) {
            Some(source) => format!("{} is denied by {source}.", newest.version),
            None => held_back(newest, self.cooldown, self.request.main(), self.start.config()),
        }
    }
}
