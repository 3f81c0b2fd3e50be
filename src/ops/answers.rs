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

/// Shows each proposal and asks: alone for each that needs a look, and then once for all the quiet ones.
pub fn answers(approver: &dyn Approver, proposals: &[&Proposal]) -> Result<Vec<Answer>, Error> {
    let (quiet, others): (Vec<_>, Vec<_>) =
        (0..proposals.len()).partition(|place| proposals[*place].is_quiet());
    let together = if approver.has_answers() { 1 } else { quiet.len().max(1) };
    let mut answers = vec![Answer::Left; proposals.len()];
    for places in others.chunks(1).chain(quiet.chunks(together)) {
        let group = Vec::from_iter(places.iter().map(|place| proposals[*place]));
        let is_new_code = group.iter().any(|it| it.code.as_ref().is_some_and(|it| !it.is_accepted()));
        approver.review(&group)?;
        let answer = match approver.decide(if is_new_code {
            Question::Upgrade(&group)
        } else {
            Question::TakeDefinitions(&group)
        })? {
            Some(true) => Answer::Taken,
            Some(false) => Answer::Declined,
            None => Answer::Left,
        };
        places.iter().for_each(|place| answers[*place] = answer);
    }
    Ok(answers)
}

/// The command that takes a proposal which was left.
pub fn accept_command(proposal: &Proposal) -> Option<String> {
    Some(proposal.code.as_ref()?.again.as_ref()?.with(&format!("--accept {}", proposal.change()?)))
}
