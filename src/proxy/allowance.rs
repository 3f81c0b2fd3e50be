//! How much one session may add to the log, so that no server or confused model can fill the disk.

use std::collections::{BTreeMap, BTreeSet};

use crate::change::Label;
use crate::store::LogEvent;
use crate::surface::Kind;

/// Entries that share an allowance.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sort {
    Match,
    Drift,
    Refusal,
    Announcement(Kind),
    Egress { allowed: bool },
}

impl Sort {
    fn limit(self) -> u64 {
        if matches!(self, Self::Egress { .. }) { 1000 } else { 20 }
    }

    fn omission(self, count: u64) -> LogEvent {
        let what = match self {
            Self::Match => "match",
            Self::Drift => "drift",
            Self::Refusal => "refuse",
            Self::Announcement(_) => "list-changed",
            Self::Egress { .. } => "egress",
        };
        LogEvent::Omitted { what: what.into(), count }
    }
}

#[derive(Default)]
struct Tally {
    logged: u64,
    omitted: u64,
    /// How many of those the log has been told of.
    reported: u64,
}

#[derive(Default)]
pub struct Allowance {
    tallies: BTreeMap<Sort, Tally>,
    labels_logged: BTreeSet<Label>,
}

impl Allowance {
    /// `Err` if this one is to be left out, with the entry that says so if one is due. Those come at the 1st,
    /// the 10th, the 100th and so on, so that a killed session has left the order of magnitude.
    pub fn take(&mut self, sort: Sort) -> Result<(), Option<LogEvent>> {
        let tally = self.tallies.entry(sort).or_default();
        if tally.logged < sort.limit() {
            tally.logged += 1;
            return Ok(());
        }
        tally.omitted += 1;
        Err((tally.omitted >= tally.reported * 10).then(|| tally.report(sort)))
    }

    /// Whether a change brings a label that this session has not logged. No flood of others may hide that.
    pub fn is_news(&mut self, labels: &BTreeSet<Label>) -> bool {
        let is_news = !labels.is_subset(&self.labels_logged);
        self.labels_logged.extend(labels);
        is_news
    }

    /// At the end of the session, what the log has not been told of yet.
    pub fn unreported(&mut self) -> Vec<LogEvent> {
        let owing = self.tallies.iter_mut().filter(|(_, tally)| tally.omitted > tally.reported);
        owing.map(|(sort, tally)| tally.report(*sort)).collect()
    }
}

impl Tally {
    fn report(&mut self, sort: Sort) -> LogEvent {
        sort.omission(self.omitted - std::mem::replace(&mut self.reported, self.omitted))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_event_is_logged_or_counted_in_few_entries() {
        let mut allowance = Allowance::default();
        let taken: Vec<_> = (0..1234).map(|_| allowance.take(Sort::Drift)).collect();
        assert_eq!(taken.iter().filter(|it| it.is_ok()).count(), 20);
        assert!(allowance.take(Sort::Match).is_ok());
        let omissions: Vec<_> =
            taken.into_iter().filter_map(|it| it.err()?).chain(allowance.unreported()).collect();
        assert_eq!(omissions, [1, 9, 90, 900, 214].map(|count| Sort::Drift.omission(count)));
    }
}
