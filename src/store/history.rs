//! What the log knows around a waiting change or a refusal. It only words a review, and decides nothing.

use jiff::Timestamp;

use super::decide::moved_digest;
use super::error::Result;
use super::event::Bulk;
use super::{Chain, Change, Drift, Explanation, LastFailure, LogEvent, Pin, Server, Store, WholeEntry};
use crate::core::change::Comparison;
use crate::core::surface::{Digest, Surface};

#[derive(Clone, Debug, Default)]
pub struct ChangeHistory {
    /// The version that was approved.
    pub approved_version: Option<String>,
    /// Whether a session has been shown an approved variant since the change first came.
    pub approved_is_still_seen: bool,
    /// Whether the client that last saw the change has been shown an approved variant since.
    has_gone_back: bool,
    /// Whether the approval before, or another change since, moved the same fields.
    pub moved_again: bool,
    /// Whether the last session that saw the change went on.
    pub went_on: bool,
    /// When a person last rejected this very change.
    pub rejected: Option<Timestamp>,
    /// Oldest first.
    pub replaced: Vec<Replaced>,
}

/// A change with an alarming signal, whose place another took before anybody had decided on it.
#[derive(Clone, Debug)]
pub struct Replaced {
    pub change: Digest,
    pub time: Timestamp,
    pub labels: Vec<String>,
    /// `None` if its server had used up its share of the log.
    pub seen: Option<Surface>,
}

impl Store {
    pub fn history_of(&self, change: &Change, comparison: Option<&Comparison>) -> Result<ChangeHistory> {
        let id = &change.server.id;
        let (decision, start) = self.read(|now| {
            let first_change = now.known(id).and_then(|known| Some(known.changes.first()?.1));
            let decided = now.index.standing(id).map(|it| it.at);
            let start = first_change.into_iter().chain(decided).min_by_key(|place| place.seq);
            Ok((now.last_decision(id), start.map(|place| now.whole_entry_at(place)).transpose()?))
        })?;
        let moved = comparison.and_then(moved_digest);
        let trusted = decision.as_ref().and_then(LogEvent::trusted);
        let mut history = ChangeHistory {
            approved_version: trusted.and_then(|it| it.about.server_version.clone()),
            moved_again: matches!(decision, Some(LogEvent::Approve { moved: before @ Some(_), .. }) if before == moved),
            rejected: self.rejections(id)?.iter().find(|it| it.is_of(change)).map(|it| it.time),
            ..ChangeHistory::default()
        };
        let approved = change.pin.as_ref().map(Pin::approved);
        let variants: Vec<_> = approved.iter().flat_map(|it| it.surfaces()).map(Surface::digest).collect();
        let moves_the_same = |entry: &WholeEntry| {
            let other = entry.bulk(Bulk::Seen).map(|seen| Comparison::new(approved, &seen));
            moved.is_some() && other.as_ref().and_then(moved_digest) == moved
        };
        let (later, mut has_come) = (self.entries(Chain::Log, start.as_deref())?, false);
        for entry in start.into_iter().map(Ok).chain(later) {
            let entry = entry?;
            match &entry.event {
                _ if entry.server_id() != Some(id) => {}
                LogEvent::Drift(
                    Drift::Held { change: seen, finding, .. } | Drift::Latest { latest: seen, finding, .. },
                ) => {
                    if *seen == change.digest {
                        (has_come, history.went_on, history.has_gone_back) = (true, finding.went_on, false);
                        continue;
                    }
                    history.moved_again |= moves_the_same(&entry);
                    if finding.is_alarming() && !history.replaced.iter().any(|it| it.change == *seen) {
                        let (labels, surface) = (finding.labels.clone(), entry.bulk(Bulk::Seen));
                        history.replaced.push(Replaced {
                            change: *seen,
                            time: entry.time,
                            labels,
                            seen: surface,
                        });
                    }
                }
                LogEvent::Match { definitions, client, .. } => {
                    history.has_gone_back |=
                        change.seen.as_ref().is_some_and(|it| it.client.name == client.name);
                    history.approved_is_still_seen |= has_come && variants.contains(definitions);
                }
                LogEvent::Reject { .. } => history.replaced.clear(),
                _ => {}
            }
        }
        Ok(history)
    }

    /// Whether its server runs while this change waits. False if that cannot be read.
    pub fn runs_beside(&self, change: &Change) -> bool {
        self.history_of(change, None).is_ok_and(|it| it.went_on || it.has_gone_back)
    }

    /// The words of each refusal, where its entry has them.
    pub fn explanations(&self, troubles: &[(Server, LastFailure)]) -> Result<Vec<Option<Explanation>>> {
        let mut explanations = vec![None; troubles.len()];
        if troubles.is_empty() {
            return Ok(explanations);
        }
        // The index keeps no place for a refusal. It lies after the server's last decision, if there was one.
        let start = self.read(|now| {
            let places = troubles.iter().map(|(server, _)| now.index.standing(&server.id).map(|it| it.at));
            places.min_by_key(|place| place.map(|it| it.seq)).flatten().map(|it| now.entry_at(it)).transpose()
        })?;
        for entry in self.entries(Chain::Log, start.as_ref())? {
            let entry = entry?;
            let at = troubles.iter().position(|(server, _)| entry.server_id() == Some(&server.id));
            if let (Some(at), LogEvent::Refuse { tool: None, explained, .. }) = (at, &entry.event) {
                explanations[at] = explained.clone();
            }
        }
        Ok(explanations)
    }
}
