//! How much one session may add to the log, so that no server or confused model can fill the disk.

use std::collections::{BTreeMap, BTreeSet};

use crate::core::change::Label;
use crate::core::surface::Kind;
use crate::store::LogEvent;

/// Entries that share an allowance.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sort {
    Match,
    Drift,
    Refusal,
    Announcement(Kind),
    Egress { allowed: bool },
    SandboxDenied,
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
            Self::SandboxDenied => "sandbox-denied",
        };
        LogEvent::Omitted { what: what.into(), count }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Granted {
    Entry,
    /// It is left out. The log is told of that at the 1st, the 10th, the 100th and so on, so that a session that
    /// is killed has left the order of magnitude.
    Omitted {
        report_due: bool,
    },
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
    pub fn take(&mut self, sort: Sort) -> Granted {
        let tally = self.tallies.entry(sort).or_default();
        if tally.logged < sort.limit() {
            tally.logged += 1;
            return Granted::Entry;
        }
        tally.omitted += 1;
        Granted::Omitted { report_due: tally.omitted >= tally.reported * 10 }
    }

    /// Whether a change brings a label that this session has not logged. No flood of others may hide that.
    pub fn is_news(&mut self, labels: &BTreeSet<Label>) -> bool {
        let is_news = !labels.is_subset(&self.labels_logged);
        self.labels_logged.extend(labels);
        is_news
    }

    /// The entries that tell the log what it has not been told of yet.
    pub fn unreported(&mut self) -> Vec<LogEvent> {
        let owing = self.tallies.iter_mut().filter(|(_, tally)| tally.omitted > tally.reported);
        owing
            .map(|(sort, it)| sort.omission(it.omitted - std::mem::replace(&mut it.reported, it.omitted)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_event_is_logged_or_counted_in_few_entries() {
        let (mut allowance, mut logged, mut omissions) = (Allowance::default(), 0, Vec::new());
        for _ in 0..1234 {
            match allowance.take(Sort::Drift) {
                Granted::Entry => logged += 1,
                Granted::Omitted { report_due: true } => omissions.extend(allowance.unreported()),
                Granted::Omitted { report_due: false } => {}
            }
        }
        omissions.extend(allowance.unreported());
        assert_eq!((logged, allowance.take(Sort::Match)), (20, Granted::Entry));
        assert_eq!(omissions, [1, 9, 90, 900, 214].map(|count| Sort::Drift.omission(count)));
    }
}
