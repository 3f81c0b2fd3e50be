//! How much one session may add to the log, so that no server or confused model can fill the disk.

use std::collections::{BTreeMap, BTreeSet};

use crate::core::change::Label;
use crate::core::surface::Kind;
use crate::store::LogEvent;

/// Entries that share a quota.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum QuotaKind {
    Match,
    Drift,
    Refusal,
    Announcement(Kind),
    Egress { allowed: bool },
    SandboxDenied,
}

impl QuotaKind {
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
pub enum QuotaResult {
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
pub struct LogQuota {
    tallies: BTreeMap<QuotaKind, Tally>,
    labels_logged: BTreeSet<Label>,
}

impl LogQuota {
    pub fn take(&mut self, sort: QuotaKind) -> QuotaResult {
        let tally = self.tallies.entry(sort).or_default();
        if tally.logged < sort.limit() {
            tally.logged += 1;
            return QuotaResult::Entry;
        }
        tally.omitted += 1;
        QuotaResult::Omitted { report_due: tally.omitted >= tally.reported * 10 }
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
        let (mut quota, mut logged, mut omissions) = (LogQuota::default(), 0, Vec::new());
        for _ in 0..1234 {
            match quota.take(QuotaKind::Drift) {
                QuotaResult::Entry => logged += 1,
                QuotaResult::Omitted { report_due: true } => omissions.extend(quota.unreported()),
                QuotaResult::Omitted { report_due: false } => {}
            }
        }
        omissions.extend(quota.unreported());
        assert_eq!((logged, quota.take(QuotaKind::Match)), (20, QuotaResult::Entry));
        assert_eq!(omissions, [1, 9, 90, 900, 214].map(|count| QuotaKind::Drift.omission(count)));
    }
}
