//! What can wait for a person in a row of `list`, and the step that deals with it.

use super::{CodeStatus, Finding, FindingKind, ServerEntry, Waiting};
use crate::base::text::shorten;

/// A row names them in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Wait {
    Change,
    /// A recent one, whose cause `review` tells.
    FailedStart,
    Withdrawal,
    Advisory,
    Wrapping,
    /// It last showed a change that was rejected.
    ApprovedVersion,
    EarlyExit,
    FailedInstall,
    Problem(FindingKind),
    OtherCode,
    Restart,
    CheckForUpgrades,
    Release {
        version: String,
        is_under_lock: bool,
    },
    Advice,
}

/// The most urgent comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Review,
    Wrap,
    PutBack,
    Doctor,
    /// `upgrade`, for a server that is paused until then.
    ApproveCode,
    /// A session that is running still has the code from before an upgrade.
    Restart,
    Upgrade,
    UpgradeLock,
    /// `doctor` has a way to be safer, and nothing is broken.
    Advice,
}

impl Wait {
    pub(super) fn for_release(entry: &ServerEntry, version: &str) -> Self {
        Self::Release { version: version.into(), is_under_lock: entry.lock_entry.is_some() }
    }

    /// `plain_wrap` is the fix of an entry that needs nothing but `wrap`.
    pub(super) fn of_finding(entry: &ServerEntry, finding: &Finding, plain_wrap: &str) -> Self {
        use FindingKind::*;
        match (finding.kind, &entry.newer_release) {
            (Held, _) if entry.waiting == Some(Waiting::Code) => Self::OtherCode,
            (Held, _) if entry.waiting.is_some() => Self::Change,
            (Advisory, _) => Self::Advisory,
            (Withdrawn, _) => Self::Withdrawal,
            (Unwrapped, _) if finding.fix == plain_wrap => Self::Wrapping,
            (Rejected, _) if entry.has_pin => Self::ApprovedVersion,
            (DidNotStart, _) => Self::EarlyExit,
            // One that is left to its runner still starts. This one has no code to start from.
            (CodeNotPinned, _) if matches!(entry.code, CodeStatus::Pending) => Self::FailedInstall,
            (StaleCode, Some(version)) => Self::for_release(entry, version),
            (StaleCode, None) => Self::CheckForUpgrades,
            (PlaintextSecret | FloatingVersion | CodeNotPinned | Unnamed, _) => Self::Advice,
            (kind, _) => Self::Problem(kind),
        }
    }

    pub(super) fn step(&self) -> Step {
        match self {
            Self::Change | Self::FailedStart | Self::Withdrawal | Self::Advisory => Step::Review,
            Self::Wrapping => Step::Wrap,
            Self::ApprovedVersion => Step::PutBack,
            Self::EarlyExit | Self::FailedInstall | Self::Problem(_) => Step::Doctor,
            Self::OtherCode => Step::ApproveCode,
            Self::Restart => Step::Restart,
            Self::Release { is_under_lock: true, .. } => Step::UpgradeLock,
            Self::Release { .. } | Self::CheckForUpgrades => Step::Upgrade,
            Self::Advice => Step::Advice,
        }
    }

    /// `None` where the row's state, or its count of problems, says it all.
    pub(super) fn words(&self) -> Option<String> {
        Some(match self {
            Self::Wrapping | Self::Problem(_) => return None,
            Self::Change => "a change".into(),
            Self::FailedStart | Self::EarlyExit => "a failed start".into(),
            Self::FailedInstall => "a failed install".into(),
            Self::Withdrawal => "a withdrawal".into(),
            Self::Advisory => "an advisory".into(),
            Self::ApprovedVersion => "its approved version".into(),
            Self::OtherCode => "other code".into(),
            Self::Restart => "a restart".into(),
            Self::CheckForUpgrades => "a check for upgrades".into(),
            Self::Release { version, .. } => format!("release {}", shorten(version, 40)),
            Self::Advice => "advice".into(),
        })
    }
}
