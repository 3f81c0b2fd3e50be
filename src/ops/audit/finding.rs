//! What can be wrong with a setup. `doctor` lists the faults, and `report` also the controls that are off.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::ServerEntry;
use crate::base::advice::Problem;
use crate::clients::Location;
use crate::store::StoreError;

/// Their names are public. A report lists its gaps in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FindingKind {
    Advisory,
    BadOptions,
    BrokenConfig,
    BrokenPolicy,
    Denied,
    DidNotStart,
    MissingBinary,
    MissingPath,
    NoSandboxHere,
    NoServers,
    NoTools,
    NotAsLocked,
    NotInstalled,
    OtherBinary,
    OverruledOption,
    ProjectHasOtherVersion,
    SandboxWayOut,
    StaleBinary,
    StaleCode,
    StaleCopy,
    StoreDamaged,
    StoreUnusable,
    TwoCopies,
    UnknownPlace,
    UnusedPolicy,
    Withdrawn,
    WithheldVariable,
    Unwrapped,
    PlaintextSecret,
    SharedSecret,
    Held,
    Rejected,
    NotPinnedYet,
    Unnamed,
    FloatingVersion,
    CodeNotPinned,
    TextNotPinned,
    NoSandbox,
    FullEnvironment,
    NoCallLog,
}

impl FindingKind {
    pub fn name(self) -> String {
        json!(self).as_str().unwrap_or_default().into()
    }

    /// As people read it. Two of the public names are not the words that the rest of the output uses.
    pub fn heading(self) -> String {
        match self {
            Self::Unwrapped => "unprotected".into(),
            Self::Held => "needs-approval".into(),
            kind => kind.name(),
        }
    }

    /// A store that the system does not let us at may be perfectly whole.
    pub(super) fn of_store(error: &StoreError) -> Self {
        if matches!(error, StoreError::Io { .. }) { Self::StoreUnusable } else { Self::StoreDamaged }
    }
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub server: Option<String>,
    pub file: Option<String>,
    pub message: String,
    pub fix: String,
}

impl Finding {
    pub fn new(kind: FindingKind, Problem { cause, next }: Problem) -> Self {
        Self { kind, server: None, file: None, message: cause, fix: next }
    }

    pub(super) fn in_file(location: &Location, kind: FindingKind, problem: Problem) -> Self {
        Self { file: Some(location.path.display().to_string()), ..Self::new(kind, problem) }
    }

    pub(super) fn about(it: &ServerEntry, kind: FindingKind, problem: Problem) -> Self {
        Self { server: Some(it.name().into()), ..Self::in_file(&it.location, kind, problem) }
    }
}
