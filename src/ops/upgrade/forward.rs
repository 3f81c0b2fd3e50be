//! An upgrade of several servers: all are resolved and read side by side, and then put to a person together.

use super::candidate::Candidate;
use super::offer::Running;
use super::{Upgraded, Upgrader};
use crate::base::text::{count, in_words};
use crate::ops::{Answer, Error, PinnedServer, accept_command, answer_to, questions_about};
use crate::trust::Proposal;

/// Takes what came of a server as soon as that is known.
pub type Outcomes<'a> = &'a mut dyn FnMut(&PinnedServer, Result<Upgraded, Error>) -> Result<(), Error>;

enum Prepared {
    Settled(Upgraded),
    Proposed(Box<Candidate>),
    /// It has been spoken of already, or will be.
    Nothing,
}

/// One go through the servers. Each can have two proposals: its newer release, and newer dependencies for the
/// release that it has.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    /// The newer release, or else the dependencies.
    Best,
    /// For `--yes`, which cannot take a release beyond an exact version. It goes first, so that the release's change stays valid.
    DependenciesFirst,
    ReleaseAfterwards,
    /// For a server whose release was not taken.
    DependenciesAfterwards,
}

impl Upgrader<'_> {
    pub fn forward(&self, servers: &[PinnedServer], outcomes: Outcomes) -> Result<(), Error> {
        let passes = match self.allow_known_scripts && !self.is_accepting {
            true => [Pass::DependenciesFirst, Pass::ReleaseAfterwards],
            false => [Pass::Best, Pass::DependenciesAfterwards],
        };
        if !servers.is_empty() {
            self.approver.tell(&format!(
                "looking for newer releases and dependencies of {}; what is found is installed aside, for you to review",
                count(servers.len(), "server")
            ));
        }
        let again = self.pass(Vec::from_iter(servers), passes[0], outcomes)?;
        if passes[1] == Pass::DependenciesAfterwards && !again.is_empty() {
            let names = in_words(again.iter().map(|it| it.server.handle()));
            self.approver.tell(&format!("looking for newer dependencies alone, for {names}"));
        }
        self.pass(again, passes[1], outcomes).map(drop)
    }

    /// Returns the servers that may have a second proposal.
    fn pass<'a>(
        &self,
        servers: Vec<&'a PinnedServer>,
        pass: Pass,
        outcomes: Outcomes,
    ) -> Result<Vec<&'a PinnedServer>, Error> {
        let prepared = self.side_by_side(&servers, true, |upgrader, server| upgrader.prepare(server, pass));
        let (mut candidates, mut settled, mut again) = (Vec::new(), Vec::new(), Vec::new());
        for (server, outcome) in servers.into_iter().zip(prepared) {
            match outcome {
                Ok((prepared, has_more)) => {
                    again.extend(has_more.then_some(server));
                    match prepared {
                        Prepared::Proposed(mut it) => match it.try_in_sandbox(self) {
                            Ok(()) => candidates.push((server, *it)),
                            Err(error) => settled.push((server, Err(error))),
                        },
                        Prepared::Settled(outcome) => settled.push((server, Ok(outcome))),
                        Prepared::Nothing => {}
                    }
                }
                Err(error) => settled.push((server, Err(error))),
            }
        }
        self.approver.verdicts(&proposals_of(&candidates));
        while !candidates.is_empty() {
            let questions = questions_about(self.approver, &proposals_of(&candidates));
            let mut waiting = Vec::from_iter(std::mem::take(&mut candidates).into_iter().map(Some));
            // Each answer is acted on at once, so that it counts if the person stops at a later question.
            for places in questions {
                let group = Vec::from_iter(places.into_iter().filter_map(|place| waiting[place].take()));
                let answer = answer_to(self.approver, &proposals_of(&group))?;
                for (server, mut candidate) in group {
                    let keeps_its_release = match answer {
                        Answer::Taken => false,
                        Answer::Declined => candidate.other_release().is_some(),
                        Answer::Left => candidate.edit.is_some(),
                    };
                    if keeps_its_release && pass == Pass::Best {
                        again.push(server);
                    }
                    match self.act_on(answer, &mut candidate).transpose() {
                        Some(outcome) => outcomes(server, outcome)?,
                        None => candidates.push((server, candidate)),
                    }
                }
            }
        }
        settled.into_iter().try_for_each(|(server, outcome)| outcomes(server, outcome))?;
        Ok(again)
    }

    /// `None` if its trial has now shown something that a person has to see too.
    fn act_on(&self, answer: Answer, candidate: &mut Candidate) -> Result<Option<Upgraded>, Error> {
        if let Some((from, version)) = candidate.other_release().filter(|_| answer != Answer::Taken) {
            self.note_offer(&candidate.configured.server, from, Some(version));
        }
        match answer {
            Answer::Declined => return Ok(Some(Upgraded::Declined)),
            Answer::Left => {
                return Ok(Some(Upgraded::Left {
                    accept: accept_command(&candidate.proposal).unwrap_or_default(),
                }));
            }
            Answer::Taken => {}
        }
        if candidate.trial().is_pending() {
            candidate.try_after_yes(self)?;
            if candidate.proposal.has_more_than_code() {
                return Ok(None);
            }
        }
        candidate.take(self).map(Some)
    }

    /// Also says whether a later pass may have more for it.
    fn prepare(&self, configured: &PinnedServer, pass: Pass) -> Result<(Prepared, bool), Error> {
        let Some(running) = Running::with_first_tree(self, configured)? else {
            return Ok((Prepared::Settled(Upgraded::LeftToRunner), false));
        };
        let has_more = pass == Pass::DependenciesFirst && running.may_go_beyond_entries();
        let read = |offer| Candidate::read(self, &running, offer);
        let goes_beyond = matches!(pass, Pass::Best | Pass::ReleaseAfterwards);
        let candidate = match goes_beyond.then(|| running.beyond_entries(self, read)).flatten() {
            None if pass == Pass::DependenciesAfterwards => {
                running.same_release(self)?.map(read).transpose()?
            }
            None if pass != Pass::ReleaseAfterwards => {
                running.within_entries(self)?.or_else(|| running.same_tree(self)).map(read).transpose()?
            }
            beyond => beyond,
        };
        let has_no_release = candidate.as_ref().and_then(Candidate::other_release).is_none();
        // Or `list` would go on naming a release that has been withdrawn.
        if has_no_release && !has_more && pass != Pass::DependenciesAfterwards {
            self.note_offer(&configured.server, &running.code.package, None);
        }
        let prepared = match candidate {
            Some(candidate) => Prepared::Proposed(Box::new(candidate)),
            None if has_more || pass == Pass::DependenciesAfterwards => Prepared::Nothing,
            None => {
                let asker = self.asker(&configured.server);
                self.pinned_code(configured).install(&running.request, &running.code, &asker)?;
                Prepared::Settled(running.up_to_date())
            }
        };
        Ok((prepared, has_more))
    }
}

fn proposals_of<'a>(candidates: &'a [(&PinnedServer, Candidate)]) -> Vec<&'a Proposal> {
    candidates.iter().map(|(_, it)| &it.proposal).collect()
}
