//! One server's upgrade: resolve, show, try, show again, and ask.

use std::path::Path;

use jiff::Timestamp;

use super::releases::{held_back, moving};
use super::trial::Trial;
use super::{Upgraded, Upgrader, dated, warning};
use crate::core::surface::CodePin;
use crate::ops::{Error, InstallAsker, PinnedServer, Question};
use crate::packages::{InstallNeed, PackageDiff, PackageRequest, Person, Release, fits};
use crate::store::{Move, OTHER_LAUNCH, Pin};
use crate::trust::Proposal;
use crate::trust::code_pin::{CodeError, PinnedPackages, RegistryStatus, RequestedCode, ResolvedTree};

struct Upgrade<'a> {
    upgrader: &'a Upgrader<'a>,
    configured: &'a PinnedServer,
    /// The file with the entry that bounds the upgrade.
    config: &'a Path,
    pinned_code: PinnedPackages<'a>,
    request: PackageRequest,
    current: CodePin,
    /// Its end, by the stricter of --cooldown and the installer's own settings.
    cooldown: Timestamp,
}

impl Upgrader<'_> {
    pub(super) fn forward(&self, configured: &PinnedServer) -> Result<Upgraded, Error> {
        let (pinned_code @ PinnedPackages { store, server }, context) =
            (self.pinned_code(configured), self.context);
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
        let wanted = RequestedCode { cooldown: Some(self.cooldown), ..start.wanted()? };
        let tree = match pin.as_ref().and_then(|pin| pin.code_for(&start.launch())) {
            Some(code) => {
                wanted.request()?.map(|request| (request.with_main(&code.package.name), code.clone()))
            }
            // Its runner would have run a first tree's scripts.
            None => {
                let asker = self.asker(server).asking(self.allow_scripts || self.allow_known_scripts);
                pinned_code.tree_for(&wanted, &mut pin, &asker)?.map(|chosen| (chosen.request, chosen.code))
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
        let Some((request, current)) = tree else { return Ok(Upgraded::LeftToRunner) };
        let cooldown = request.cooldown(self.cooldown).map_err(CodeError::from)?;
        Upgrade { upgrader: self, configured, config: &start.config, pinned_code, request, current, cooldown }
            .run(pin.as_ref())
    }
}

impl Upgrade<'_> {
    /// `--yes` stands for the answer that was given before. A release that brings new scripts is not covered by it.
    fn asker(&self, scripted: &[String]) -> InstallAsker<'_> {
        let was_allowed = self.current.package.install_scripts && !self.has_new(scripted);
        let Upgrader { allow_scripts, allow_known_scripts, .. } = *self.upgrader;
        self.upgrader
            .asker(self.pinned_code.server)
            .asking(allow_scripts || (allow_known_scripts && was_allowed))
    }

    fn has_new(&self, scripted: &[String]) -> bool {
        scripted.iter().any(|name| !self.current.scripted.contains(name))
    }

    fn run(&self, pin: Option<&Pin>) -> Result<Upgraded, Error> {
        let Self { pinned_code, request, current, .. } = self;
        let registry = RegistryStatus::of(request, current)?;
        let offer = registry.offer(*pinned_code, request, current, self.cooldown, &self.asker(&[]))?;
        pinned_code.note_check(&registry)?;
        let is_unpinned = pin.is_some_and(|pin| pin.trust().code.is_none());
        let Some(ResolvedTree { mut code, tree, release }) =
            offer.or_else(|| self.same_tree(&registry, is_unpinned))
        else {
            pinned_code.install(request, current, &self.asker(&[]))?;
            return Ok(self.up_to_date(&registry));
        };
        let before = pinned_code.tree_contents(&current.package);
        let packages =
            before.map(|it| PackageDiff::between(&code.package.name, &it, &code.package.contents(&tree)));
        let proposal = Proposal {
            notes: Vec::from_iter(registry.beyond(&code.package).map(|newest| self.held_back(newest))),
            lowered: packages.iter().flat_map(|diff| request.why_lowered(diff, self.cooldown)).collect(),
            packages,
            ..moving(pinned_code.server, (current, registry.current.as_ref()), (&code, release.as_ref()))
        };
        self.upgrader.approver.preview(&proposal)?;
        self.require_same_origin(&code)?;
        if let Some(release) = proposal.packages.as_ref().and_then(|diff| diff.swapped.first()) {
            let cause = format!("the registry now serves other bytes for {release} than were pinned");
            return Err(Error::new(
                cause,
                "find out why; to accept it, forget the server with `mcp-pin forget`",
            ));
        }
        self.require_every_entry_to_fit(&code)?;
        code.package.install_scripts = self.runs_scripts(&code)?;
        pinned_code.keep_tree_text(&code.package, &tree)?;
        // While this is held, no other command cleans the tree up.
        let installed = pinned_code.install_new(request, &mut code, &self.asker(&[]))?;
        let version = code.package.version.clone();
        let is_taken = match pin {
            Some(pin) => self.review(pin, code, &installed.code.clone().unwrap_or_default())?,
            None => self.replace_first(code)?,
        };
        Ok(if is_taken { Upgraded::Moved { version, held: Vec::new() } } else { Upgraded::Declined })
    }

    /// The tree that runs, if the pin lacks it, or for a person who now allows the scripts that were declined.
    fn same_tree(&self, registry: &RegistryStatus, is_unpinned: bool) -> Option<ResolvedTree> {
        let is_wanted =
            is_unpinned || (self.upgrader.allow_scripts && !self.current.skipped_scripts().is_empty());
        let tree = self.pinned_code.tree_text(&self.current.package).filter(|_| is_wanted)?;
        Some(ResolvedTree { code: self.current.clone(), tree, release: registry.current.clone() })
    }

    fn up_to_date(&self, registry: &RegistryStatus) -> Upgraded {
        let version = &self.current.package.version;
        let (server, dated) = (self.pinned_code.server, dated(version, registry.current.as_ref()));
        let summary = match registry.beyond(&self.current.package) {
            None => format!("{server} is up to date at {dated}."),
            Some(newest) if newest.published > Some(self.cooldown) && self.request.main().floats() => {
                format!("{server} is up to date at {dated}. {}", self.held_back(newest))
            }
            Some(newest) => format!("{server} stays at {dated}. {}", self.held_back(newest)),
        };
        Upgraded::UpToDate { summary, warning: warning(registry.current.as_ref()) }
    }

    fn held_back(&self, newest: &Release) -> String {
        held_back(newest, self.cooldown, self.request.main(), self.config)
    }

    /// A client can have registry settings in its environment that this terminal lacks.
    fn require_same_origin(&self, new: &CodePin) -> Result<(), Error> {
        let Some((old, new)) =
            self.current.origin.as_ref().zip(new.origin.as_ref()).filter(|(old, new)| old != new)
        else {
            return Ok(());
        };
        let cause = format!("it was pinned from {old}, and would now come from {new}");
        self.upgrader.approver.preview(&Proposal { warnings: vec![cause.clone()], ..Proposal::default() })?;
        if self.upgrader.approver.agrees(Question::UseOtherRegistry)? {
            return Ok(());
        }
        Err(Error::new(
            cause,
            "name its registry in its entry; if it has really moved, run this without --yes and agree",
        ))
    }

    fn require_every_entry_to_fit(&self, new: &CodePin) -> Result<(), Error> {
        let mut same_package = self.configured.starts.iter().filter(|start| new.is_for(&start.launch()));
        match same_package.find(|it| it.request().is_some_and(|it| !fits(&it, &new.package))) {
            Some(other) => Err(Error::new(
                format!(
                    "its entries ask for different versions; the one in {} would be held",
                    other.config.display()
                ),
                "make them agree, or give each a --name of its own",
            )),
            None => Ok(()),
        }
    }

    fn runs_scripts(&self, new: &CodePin) -> Result<bool, Error> {
        let were_declined = !self.current.package.install_scripts
            && !self.has_new(&new.scripted)
            && !self.upgrader.allow_scripts;
        if new.skipped_scripts().is_empty()
            || were_declined
            || self.request.forbids_scripts().map_err(CodeError::from)?
        {
            return Ok(new.package.install_scripts);
        }
        let answer = self.asker(&new.scripted).allows(&InstallNeed::Scripts(&new.scripted));
        Ok(answer.ok_or(CodeError::NeedsConsent("it has new install scripts".into()))?)
    }

    fn review(&self, pin: &Pin, code: CodePin, tree: &Path) -> Result<bool, Error> {
        let Self { upgrader, pinned_code, .. } = *self;
        let mut observations = Vec::new();
        let is_new_code = pin.trust().code.as_ref().is_none_or(|it| !it.package.installs_as(&code.package));
        for start in self.configured.starts.iter().filter(|it| is_new_code && code.is_for(&it.launch())) {
            observations.extend(Trial { upgrader, pinned_code, start, pin, code: &code }.list()?);
        }
        let proposal =
            Proposal { data: pinned_code.data(&code.package).preview(tree)?, ..Proposal::default() };
        let surfaces = Vec::from_iter(observations.iter().map(|it| &it.surface));
        upgrader.approve(
            pin,
            Move::forward(pin, code, &observations),
            proposal,
            &surfaces,
            Question::Upgrade(pinned_code.server),
        )
    }

    /// With no pin there is nothing to compare with. Its next start is a first use, as it would have been.
    fn replace_first(&self, code: CodePin) -> Result<bool, Error> {
        let note = "It has never started under mcp-pin, so there are no definitions to compare, and --back cannot undo this.";
        self.upgrader.approver.preview(&Proposal { notes: vec![note.into()], ..Proposal::default() })?;
        let is_taken = self.upgrader.approver.agrees(Question::Upgrade(self.pinned_code.server))?;
        if is_taken {
            self.pinned_code.note(|notes| notes.first = Some(code))?;
        }
        Ok(is_taken)
    }
}
