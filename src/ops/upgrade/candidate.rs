//! One server's new tree on its way to an approval: read, tried, and taken.

use super::exact::VersionEdit;
use super::offer::{Offer, Running};
use super::releases::warnings;
use super::trial::{Trial, Tried};
use super::{Upgraded, Upgrader};
use crate::core::surface::{CodePin, Digest, Observation, PackageTree};
use crate::launch::upstream::CommandSpec;
use crate::ops::{Error, InstallAsker, PinnedServer, Question};
use crate::packages::inspect::{CodeReview, Systems, TreeSide};
use crate::packages::{InstallNeed, PackageDiff, PackageRequest, Person, TreeStart, fits};
use crate::store::{Move, Pin, Server};
use crate::trust::code_pin::{CodeError, ResolvedTree};
use crate::trust::news::NewsFile;
use crate::trust::{CodeMove, Proposal, TrialState};

pub struct Candidate {
    /// With its entries as they would be afterwards.
    pub configured: PinnedServer,
    pub proposal: Proposal,
    pub edit: Option<VersionEdit>,
    request: PackageRequest,
    pin: Option<Pin>,
    current: CodePin,
    code: CodePin,
    /// While these two are held, no other command cleans the tree up.
    as_read: TreeSide,
    as_run: Option<CommandSpec>,
    observations: Vec<Observation>,
}

impl Candidate {
    /// Installs the tree without its scripts, and reads it. None of its code runs.
    pub fn read(
        upgrader: &Upgrader,
        running: &Running,
        Offer { resolved, edit, is_second_choice }: Offer,
    ) -> Result<Self, Error> {
        let (ResolvedTree { code, tree, release }, current) = (resolved, running.code.clone());
        let configured = edit.as_ref().map_or(running.configured, |it| &it.server).clone();
        let (pinned_code, asker) = (upgrader.pinned_code(&configured), upgrader.asker(&configured.server));
        if code.package.differs_only_in_dependencies(&current.package) && !is_second_choice {
            asker.tell("it keeps its version, and has newer dependencies");
        }
        let start = configured.leading(|launch| current.is_for(launch));
        let request =
            start.wanted()?.request()?.ok_or(CodeError::OtherVersion)?.with_main(&code.package.name);
        let old_tree = pinned_code.tree_text(&current.package);
        let before = old_tree.as_ref().map(|it| current.package.contents(it));
        let packages =
            before.map(|it| PackageDiff::between(&code.package, &it, &code.package.contents(&tree)));
        require_same_origin(upgrader, &asker, &current, &code)?;
        if let Some(release) = packages.as_ref().and_then(|diff| diff.swapped.first()) {
            let cause = format!("the registry now serves other bytes for {release} than were pinned");
            return Err(Error::new(
                cause,
                "find out why; to accept it, forget the server with `mcp-pin forget`",
            ));
        }
        require_every_entry_to_fit(&configured, &code)?;
        code.package
            .require_allowed(&running.denied, &request.target, || Ok(tree.clone()))
            .map_err(CodeError::from)?;
        pinned_code.keep_tree_text(&code.package, &tree)?;
        let start = TreeStart {
            owner: pinned_code.owner(),
            request: &request,
            package: &code.package,
            person: &asker,
        };
        let new = TreeSide::without_scripts(start, &tree).map_err(CodeError::from)?;
        let mut review = match old_tree
            .map(|it| TreeSide::approved(TreeStart { package: &current.package, ..start }, &it))
        {
            Some(old) => CodeReview::between(&request, &old, &new, Systems::ThisOne),
            None => CodeReview::of_failure("the list of its pinned packages is lost"),
        };
        review.published =
            release.as_ref().filter(|it| it.version != current.package.version).and_then(|it| it.published);
        let moving = CodeMove {
            server: configured.server.handle().into(),
            from: Some(current.package.clone()),
            to: code.package.clone(),
            review,
            trial: TrialState::NotNeeded,
            agreed: None,
            configs: edit.iter().flat_map(|it| it.configs.clone()).collect(),
            // The same command would come to the release.
            again: (!is_second_choice || upgrader.approver.has_answers())
                .then(|| upgrader.rerun(&configured.server)),
        };
        let beyond = running.registry.beyond(&code.package).filter(|it| {
            let has_its_own_review = is_second_choice || (edit.is_none() && running.may_go_beyond_entries());
            it.published > Some(running.cooldown) || !has_its_own_review
        });
        let never_started = "It has never started under mcp-pin, so there are no definitions to compare, and --back cannot undo this.";
        let proposal = Proposal {
            heading: moving.heading(),
            warnings: warnings([running.registry.current.as_ref(), release.as_ref()]),
            notes: beyond
                .map(|it| running.held_back(it))
                .into_iter()
                .chain(running.pin.is_none().then(|| never_started.into()))
                .collect(),
            lowered: packages
                .iter()
                .flat_map(|diff| request.why_lowered(diff, running.cooldown, &running.denied))
                .collect(),
            packages,
            code: Some(moving),
            ..Proposal::default()
        };
        let (pin, observations) = (running.pin.clone(), Vec::new());
        Ok(Self {
            configured,
            proposal,
            edit,
            request,
            pin,
            current,
            code,
            as_read: new,
            as_run: None,
            observations,
        })
    }

    /// The approved tree and the proposed version, if the server's own package would move.
    pub fn other_release(&self) -> Option<(&PackageTree, &str)> {
        let (from, to) = (&self.current.package, &self.code.package.version);
        (from.version != *to).then_some((from, to))
    }

    fn set_trial(&mut self, state: TrialState) {
        self.proposal.code.iter_mut().for_each(|it| it.trial = state.clone());
    }

    pub fn trial(&self) -> TrialState {
        self.proposal.code.as_ref().map_or(TrialState::NotNeeded, |it| it.trial.clone())
    }

    /// Lists its definitions, if that needs no yes: with no install script, and in a sandbox.
    pub fn try_in_sandbox(&mut self, upgrader: &Upgrader) -> Result<(), Error> {
        let is_scripted = self.wants_scripts(upgrader)? || self.code.package.install_scripts;
        if is_scripted || !self.as_read.is_installed() {
            self.set_trial(TrialState::NeedsInstall(if is_scripted {
                self.code.scripted.clone()
            } else {
                Vec::new()
            }));
            return Ok(());
        }
        self.list(upgrader, |trial| trial.in_sandbox())
    }

    /// After a yes to its code: installs it with what that needs, and lists it with what that needs.
    pub fn try_after_yes(&mut self, upgrader: &Upgrader) -> Result<(), Error> {
        self.proposal.code.iter_mut().for_each(CodeMove::accept);
        let state = self.trial();
        if let TrialState::NeedsInstall(_) = state {
            let server = self.configured.server.clone();
            if self.wants_scripts(upgrader)? {
                let answer = self
                    .asker(upgrader, &server, &self.code.scripted)
                    .allows(&InstallNeed::Scripts(&self.code.scripted));
                self.code.package.install_scripts =
                    answer.ok_or(CodeError::NeedsConsent("it has new install scripts".into()))?;
            } else if self.code.package.install_scripts
                && self.asker(upgrader, &server, &[]).allows(&InstallNeed::Build("it has to be built"))
                    != Some(true)
            {
                return Err(CodeError::NeedsConsent("it has to be built".into()).into());
            }
            let asker = self.asker(upgrader, &server, &[]);
            self.as_run = Some(upgrader.pinned_code(&self.configured).install_new(
                &self.request,
                &mut self.code,
                &asker,
            )?);
        }
        self.list(upgrader, |trial| trial.after_yes(&state).map(Tried::Listed))
    }

    /// `how` tries one of its entries.
    fn list(
        &mut self,
        upgrader: &Upgrader,
        how: impl Fn(Trial) -> Result<Tried, Error>,
    ) -> Result<(), Error> {
        let (pinned_code, code) = (upgrader.pinned_code(&self.configured), &self.code);
        let Some(pin) = &self.pin else {
            self.set_trial(TrialState::NotNeeded);
            return Ok(());
        };
        let is_new_code = pin.trust().code.as_ref().is_none_or(|it| !it.package.installs_as(&code.package));
        let mut observations = Vec::new();
        for start in self.configured.starts.iter().filter(|it| is_new_code && code.is_for(&it.launch())) {
            match how(Trial { upgrader, pinned_code, start, pin, code })? {
                Tried::Listed(listed) => observations.extend(listed),
                Tried::NeedsYes(state) => {
                    self.set_trial(state);
                    return Ok(());
                }
            }
        }
        let tree = pinned_code.install(&self.request, code, &upgrader.asker(pinned_code.server))?.code;
        self.proposal.data = pinned_code.data(&code.package).preview(&tree.unwrap_or_default())?;
        upgrader.add_definitions(&mut self.proposal, pin, observations.iter().map(|it| &it.surface))?;
        let digests =
            String::from_iter(observations.iter().map(|it| it.surface.unordered_digest().to_string()));
        self.set_trial(TrialState::Listed(Digest::of(digests)));
        self.observations = observations;
        Ok(())
    }

    fn has_new(&self, scripted: &[String]) -> bool {
        scripted.iter().any(|name| !self.current.scripted.contains(name))
    }

    /// `--yes` stands for the answer that was given before. A release that brings new scripts is not covered by it.
    fn asker<'a>(
        &self,
        upgrader: &Upgrader<'a>,
        server: &'a Server,
        scripted: &[String],
    ) -> InstallAsker<'a> {
        let was_allowed = self.current.package.install_scripts && !self.has_new(scripted);
        upgrader.asker(server).asking(
            upgrader.allow_scripts || upgrader.is_accepting || (upgrader.allow_known_scripts && was_allowed),
        )
    }

    /// Whether it has install scripts that nobody has said no to.
    fn wants_scripts(&self, upgrader: &Upgrader) -> Result<bool, Error> {
        let were_declined = !self.current.package.install_scripts
            && !self.has_new(&self.code.scripted)
            && !upgrader.allow_scripts;
        Ok(!self.code.skipped_scripts().is_empty()
            && !were_declined
            && !self.request.forbids_scripts().map_err(CodeError::from)?)
    }

    /// With no pin its next start is a first use, as it would have been.
    pub fn take(&self, upgrader: &Upgrader) -> Result<Upgraded, Error> {
        let pinned_code = upgrader.pinned_code(&self.configured);
        let advisories = self.proposal.code.iter().flat_map(|it| &it.review.advisories);
        let news_of = |code: &CodePin| NewsFile::of(pinned_code.store, pinned_code.server, &code.package);
        news_of(&self.code).note_known(
            advisories,
            self.proposal.code.iter().any(|it| it.review.has_no_source_of_advisories()),
        );
        let mut version = self.code.package.version.clone();
        if self.proposal.code.as_ref().is_some_and(CodeMove::is_only_of_dependencies) {
            version += " with new dependencies";
            let waiting = news_of(&self.current).read().ok().and_then(|it| it.newer);
            news_of(&self.code).note_newer(waiting.as_deref());
        }
        upgrader.move_with(self.edit.as_ref(), &version, || match &self.pin {
            Some(pin) => upgrader.approve(pin, Move::forward(pin, self.code.clone(), &self.observations)),
            None => Ok(pinned_code.note(|notes| notes.first = Some(self.code.clone()))?),
        })
    }
}

/// A client can have registry settings in its environment that this terminal lacks.
fn require_same_origin(
    upgrader: &Upgrader,
    asker: &InstallAsker,
    old: &CodePin,
    new: &CodePin,
) -> Result<(), Error> {
    let Some((old, new)) = old.origin.as_ref().zip(new.origin.as_ref()).filter(|(old, new)| old != new)
    else {
        return Ok(());
    };
    let cause = format!("it was pinned from {old}, and would now come from {new}");
    asker.tell(&cause);
    if upgrader.approver.agrees(Question::UseOtherRegistry)? {
        return Ok(());
    }
    Err(Error::new(
        cause,
        "name its registry in its entry; if it has really moved, run this without --yes and agree",
    ))
}

fn require_every_entry_to_fit(configured: &PinnedServer, new: &CodePin) -> Result<(), Error> {
    let mut same_package = configured.starts.iter().filter(|start| new.is_for(&start.launch()));
    match same_package.find(|it| it.request().is_some_and(|it| !fits(&it, &new.package))) {
        Some(other) => Err(Error::new(
            format!(
                "its entries ask for different versions; the one in {} would be paused",
                other.config().display()
            ),
            "make them agree, or give each a --name of its own",
        )),
        None => Ok(()),
    }
}
