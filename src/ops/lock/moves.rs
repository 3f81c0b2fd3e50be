//! The review of new code, before `lock` runs it to list its definitions, and of those definitions afterwards.

use super::resolve::ResolvedLaunch;
use super::{Assessment, Locker};
use crate::core::surface::{Digest, PackageTree};
use crate::launch::upstream::CommandSpec;
use crate::ops::{
    Answer, Error, InstallAsker, Question, accept_command, answer_to, nobody_to_ask, questions_about,
};
use crate::packages::inspect::{CodeReview, Systems, TreeAdvisories, TreeSide};
use crate::packages::installed::TreeOwner;
use crate::packages::{PackageDiff, PackageRequest, Person, TreeStart};
use crate::store::Server;
use crate::trust::{CodeMove, Proposal, Rerun, TrialState};

/// A server's move to another tree, for all its launches that run from that.
pub struct LockMove {
    pub proposal: Proposal,
    pub answer: Answer,
    /// While this is held, no other command cleans the tree up.
    _as_read: Option<TreeSide>,
}

/// A server whose new code was not taken, with the command that takes it if nobody was asked.
#[derive(Clone)]
pub struct NotMoved {
    pub name: String,
    pub accept: Option<String>,
}

impl LockMove {
    pub fn is_for(&self, name: &str, package: Option<&PackageTree>) -> bool {
        self.proposal
            .code
            .as_ref()
            .zip(package)
            .is_some_and(|(it, package)| it.server == name && it.to.tree == package.tree)
    }

    pub fn not_moved(&self) -> Option<NotMoved> {
        let name = self.proposal.code.as_ref().filter(|_| self.answer != Answer::Taken)?.server.clone();
        Some(NotMoved {
            name,
            accept: accept_command(&self.proposal).filter(|_| self.answer == Answer::Left),
        })
    }

    /// Takes over what the listings showed, so that it is put to a person once.
    fn take_definitions(&mut self, assessments: &mut [Assessment]) {
        let mut listed = String::new();
        self.proposal.definitions = Some(Vec::new());
        for assessment in assessments.iter_mut() {
            let Some(new) =
                assessment.new.as_ref().filter(|it| self.is_for(&assessment.name, it.code.package.as_ref()))
            else {
                continue;
            };
            listed.extend(new.shown.surfaces().iter().map(|it| it.unordered_digest().to_string()));
            assessment.proposal.packages = None;
            for (title, mut comparison) in assessment.proposal.definitions.take().into_iter().flatten() {
                self.proposal.comparisons().for_each(|earlier| comparison.leave_out(earlier));
                let title = if title.is_empty() { "definitions: " } else { title };
                self.proposal
                    .definitions
                    .get_or_insert_default()
                    .extend((!comparison.is_empty()).then_some((title, comparison)));
            }
        }
        if let Some(code) = &mut self.proposal.code {
            code.accept();
            code.trial = TrialState::Listed(Digest::of(listed));
        }
    }
}

impl Locker<'_> {
    /// `old` is the locked tree, with its text unless that is lost. `None` for a first tree that has no malware.
    pub(super) fn read_move(
        &self,
        name: &str,
        (command, launch): (&CommandSpec, &ResolvedLaunch),
        old: Option<(&PackageTree, Option<String>)>,
    ) -> Result<Option<LockMove>, Error> {
        let Some((package, request)) = launch.new.code.package.as_ref().zip(PackageRequest::of(command)?)
        else {
            return Ok(None);
        };
        let (server, person) = (&Server::named(name), &InstallAsker::about(self.approver, name));
        let (owner, mut proposal) = (TreeOwner::under_lock(&self.context.store, server), Proposal::default());
        let (review, as_read) = match &old {
            None => {
                let check = TreeAdvisories::of(&request, package, &launch.tree);
                if check.malware().is_none() {
                    check.remark().iter().for_each(|it| person.tell(it));
                    return Ok(None);
                }
                (check.into_review(&package.name), None)
            }
            Some((_, None)) => (CodeReview::of_failure("the locked tree's file is missing"), None),
            Some((old, Some(text))) => {
                let packages =
                    PackageDiff::between(package, &old.contents(text), &package.contents(&launch.tree));
                (proposal.lowered, proposal.packages) =
                    (request.why_lowered(&packages, self.settings.cooldown, &launch.denied), Some(packages));
                package.require_allowed(&launch.denied, &request.target, || Ok(launch.tree.clone()))?;
                let start = TreeStart { owner, request: &request, package, person };
                let new = TreeSide::without_scripts(start, &launch.tree)?;
                let old = TreeSide::approved(TreeStart { package: old, ..start }, text);
                (CodeReview::between(&request, &old, &new, Systems::All), Some(new))
            }
        };
        let commands = self.context.commands.about(name);
        let scripts = if self.settings.allow_scripts.iter().any(|it| it == name) {
            format!(" --allow-scripts {}", commands.server())
        } else {
            String::new()
        };
        // An upgrade that names its server forgets what was allowed for that, so the command keeps the form that it had.
        let upgrade = match &self.settings.upgrade {
            Some(Some(_)) => format!(" --upgrade {}", commands.server()),
            Some(None) => " --upgrade".into(),
            None => String::new(),
        };
        let code = CodeMove {
            server: name.into(),
            from: old.map(|(it, _)| it.clone()),
            to: package.clone(),
            review,
            trial: if package.install_scripts {
                TrialState::NeedsInstall(package.scripted(&launch.tree))
            } else {
                TrialState::AsItsSessions
            },
            agreed: None,
            configs: Vec::new(),
            again: Some(Rerun {
                words: format!("lock{upgrade}{scripts}{}", self.settings.options),
                commands,
            }),
        };
        let proposal = Proposal { heading: code.heading(), code: Some(code), ..proposal };
        Ok(Some(LockMove { proposal, answer: Answer::Left, _as_read: as_read }))
    }

    pub(super) fn ask_about_code(&self, moves: &mut [LockMove]) -> Result<(), Error> {
        self.approver.verdicts(&Vec::from_iter(moves.iter().map(|it| &it.proposal)));
        self.ask_about(moves.iter_mut().collect())
    }

    pub(super) fn ask_about_definitions(
        &self,
        moves: &mut [LockMove],
        assessments: &mut [Assessment],
    ) -> Result<(), Error> {
        let mut taken = Vec::from_iter(moves.iter_mut().filter(|it| it.answer == Answer::Taken));
        taken.iter_mut().for_each(|it| it.take_definitions(assessments));
        taken.retain(|it| it.proposal.has_more_than_code());
        self.ask_about(taken)
    }

    fn ask_about(&self, mut moves: Vec<&mut LockMove>) -> Result<(), Error> {
        for places in questions_about(self.approver, &Vec::from_iter(moves.iter().map(|it| &it.proposal))) {
            let answer =
                answer_to(self.approver, &Vec::from_iter(places.iter().map(|it| &moves[*it].proposal)))?;
            if answer == Answer::Left && !self.approver.has_answers() {
                return Err(nobody_to_ask(Question::WriteLock));
            }
            places.into_iter().for_each(|place| moves[place].answer = answer);
        }
        Ok(())
    }
}
