//! One entry of one config, and how it is protected.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{CodeStatus, Finding};
use crate::clients::{Entry, Location};
use crate::core::surface::{Disabled, Launch};
use crate::launch::runner::{Package, Target, invocations_in, may_hold_arguments};
use crate::options::{EffectiveOptions, Options};
use crate::store::Server;
use crate::trust::lock::{LockEntry, LockedLaunch};
use crate::trust::server_of;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EntryStatus {
    Unwrapped,
    /// It has not been started since.
    Wrapped,
    Pinned,
    Locked,
    Held,
    /// It last showed a change that a person has rejected, and refuses every call.
    Rejected,
    /// Its options, its store or its lock cannot be read from here, or it may not be mcp-pin that runs.
    Unknown,
    /// Its client does not start it, and `wrap` leaves it.
    Off,
}

impl EntryStatus {
    pub fn name(self) -> &'static str {
        ["unwrapped", "wrapped", "pinned", "locked", "held", "rejected", "unknown", "off"][self as usize]
    }
}

/// What a person has to approve.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Waiting {
    Change,
    /// Sessions go on with the approved text, by `--on-drift`, or because the server has gone back or only one answer has changed.
    ChangeBesideSessions,
    /// Another version, or a first tree that needs an answer.
    Code,
}

pub struct ServerEntry {
    pub location: Location,
    pub entry: Entry,
    /// The name that its entry gives the proxy.
    pub pinned_name: Option<String>,
    /// `None` if it is not wrapped, or the proxy would not start with its options.
    pub in_force: Option<EffectiveOptions>,
    /// `None` if the entry cannot be read as a command or a URL.
    pub target: Option<Target>,
    pub status: EntryStatus,
    pub waiting: Option<Waiting>,
    /// What the kill switch has turned off.
    pub disabled: Disabled,
    /// What `upgrade` would offer, as of the last check.
    pub newer_release: Option<String>,
    /// Whether its registry cannot tell of advisories.
    pub lacks_advisories: bool,
    /// One that is paused can have none yet.
    pub has_pin: bool,
    /// What its lock has for it.
    pub lock_entry: Option<LockEntry>,
    pub code: CodeStatus,
    /// Text of its that stands as instructions and passes unchecked, with the reasons, and any code that it fetches.
    pub not_pinned: BTreeSet<String>,
    /// What else a person should know of it, and is no fault.
    pub notes: BTreeSet<String>,
    /// The inventory's findings that are about this entry.
    pub findings: Vec<Finding>,
}

impl ServerEntry {
    /// The name that it is pinned under, or else the entry's.
    pub fn name(&self) -> &str {
        self.pinned_name.as_ref().unwrap_or(&self.entry.name)
    }

    pub fn locked(&self) -> Option<&LockedLaunch> {
        self.lock_entry.as_ref().map(|lock_entry| &lock_entry.locked)
    }

    /// A path as every machine has it: from its lock's project, or from the home folder.
    pub fn portable(&self, path: &Path) -> String {
        let starts =
            [(self.lock_entry.as_ref().map(|it| it.project.clone()), "PROJECT"), (std::env::home_dir(), "~")];
        let from = |(start, name): &(Option<PathBuf>, &str)| {
            Some(Path::new(name).join(path.strip_prefix(start.as_ref()?).ok()?))
        };
        let path = starts.iter().find_map(from).unwrap_or(path.into());
        path.components().as_path().display().to_string()
    }

    pub fn launch(&self) -> Option<Launch> {
        self.target.as_ref().map(Target::launch)
    }

    /// The server's own program and arguments, if it is started by a command.
    pub fn command(&self) -> &[String] {
        self.target.as_ref().map_or(&[], Target::command)
    }

    pub fn options(&self) -> Option<&Options> {
        self.in_force.as_ref().map(|in_force| &in_force.options)
    }

    /// False if no options are in force.
    pub fn has(&self, control: impl FnOnce(&Options) -> bool) -> bool {
        self.options().is_some_and(control)
    }

    /// No tree holds a package that is behind a launcher.
    pub fn has_pinned_code(&self) -> bool {
        self.has_pinned_tree() && self.packages_behind().is_empty()
    }

    /// By a lock, or by the person's own pin.
    pub(super) fn has_pinned_tree(&self) -> bool {
        self.code.pinned().is_some() || self.locked().is_some_and(|locked| !locked.code.definitions_only)
    }

    pub fn server(&self) -> Server {
        server_of(&self.entry)
    }

    pub fn is_local(&self) -> bool {
        !matches!(self.target, Some(Target::Url(_)))
    }

    pub fn records_calls(&self) -> bool {
        self.has(|options| !options.no_call_log)
    }

    pub fn packages(&self) -> Vec<Package> {
        [self.own_packages(), &self.packages_behind()].concat()
    }

    /// Those of the runner that the entry starts itself.
    pub(super) fn own_packages(&self) -> &[Package] {
        self.target.as_ref().map_or(&[], Target::packages)
    }

    pub(super) fn packages_behind(&self) -> Vec<Package> {
        let invocations = match self.command() {
            [line, ..] if may_hold_arguments(line) && self.own_packages().is_empty() => {
                invocations_in(&self.command().join(" "))
            }
            _ => self.target.iter().flat_map(Target::behind).cloned().collect(),
        };
        invocations.into_iter().flat_map(|invocation| invocation.packages).collect()
    }
}
