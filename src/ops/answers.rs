//! Puts the proposals that move code to a person, for `upgrade` and `lock` alike.

use super::{Approver, Error, Question};
use crate::trust::Proposal;

#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    Taken,
    Declined,
    /// No option covers it, so it waits for a person.
    Left,
}

/// The places of the proposals that each question is about: one for each that needs a look, and then all the quiet ones.
pub fn questions_about(approver: &dyn Approver, proposals: &[&Proposal]) -> Vec<Vec<usize>> {
    let (quiet, others): (Vec<_>, Vec<_>) =
        (0..proposals.len()).partition(|place| proposals[*place].is_quiet());
    let together = if approver.has_answers() { 1 } else { quiet.len().max(1) };
    others.chunks(1).chain(quiet.chunks(together)).map(Vec::from).collect()
}

/// Shows these proposals, and asks once.
pub fn answer_to(approver: &dyn Approver, group: &[&Proposal]) -> Result<Answer, Error> {
    let is_new_code = group.iter().any(|it| it.code.as_ref().is_some_and(|it| !it.is_accepted()));
    approver.review(group)?;
    let question = if is_new_code { Question::Upgrade(group) } else { Question::TakeDefinitions(group) };
    Ok(match approver.decide(question)? {
        Some(true) => Answer::Taken,
        Some(false) => Answer::Declined,
        None => Answer::Left,
    })
}

/// The command that takes a proposal which was left.
pub fn accept_command(proposal: &Proposal) -> Option<String> {
    Some(proposal.code.as_ref()?.again.as_ref()?.with(&format!("--accept {}", proposal.change()?)))
}
