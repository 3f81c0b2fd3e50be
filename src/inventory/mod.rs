//! Every server that a client on this machine is set up to start, and what is wrong. Nothing is run.

mod checks;
mod code;
mod gaps;
mod in_force;
mod integrity;
mod server;
mod standing;

use serde::Serialize;

use self::checks::Inspector;
pub use self::code::{CodeStanding, PinnedCode, Unused};
pub use self::in_force::{Started, options_in_force, project_of, server_of, starts_of, store_of};
pub use self::integrity::Integrity;
pub use self::server::{ServerEntry, Status};
use crate::advice::{Commands, Problem};
use crate::clients::{Config, Location};
use crate::store::{Store, StoreError};

#[derive(Clone, Serialize)]
pub struct Finding {
    /// A public name.
    pub kind: &'static str,
    pub server: Option<String>,
    pub file: Option<String>,
    pub message: String,
    pub fix: String,
}

impl Finding {
    fn new(kind: &'static str, Problem { cause, next }: Problem) -> Self {
        Self { kind, server: None, file: None, message: cause, fix: next }
    }

    fn about(it: &ServerEntry, kind: &'static str, problem: Problem) -> Self {
        let (server, file) = (Some(it.name().into()), Some(it.location.path.display().to_string()));
        Self { server, file, ..Self::new(kind, problem) }
    }
}

/// A store that the system does not let us at may be perfectly whole.
fn store_finding(error: &StoreError) -> &'static str {
    if matches!(error, StoreError::Io { .. }) { "store-unusable" } else { "store-damaged" }
}

pub struct Inventory {
    pub servers: Vec<ServerEntry>,
    pub findings: Vec<Finding>,
    /// The error is why the store cannot be checked at all.
    pub integrity: Result<Integrity, Problem>,
}

impl Inventory {
    pub fn take(locations: &[Location], store: &Store, commands: &Commands) -> Self {
        let integrity = Integrity::check(store, None, commands, |_, _| {});
        let damage = integrity.iter().flat_map(|integrity| &integrity.damage);
        let mut findings: Vec<_> =
            damage.map(|damage| Finding::new("store-damaged", damage.clone())).collect();
        let unwritable = store.require_writable().err();
        if let Some(error) = integrity.as_ref().err().or(unwritable.as_ref()) {
            findings.push(Finding::new(store_finding(error), Problem::of(error, commands)));
        }
        let integrity = integrity.map_err(|error| Problem::of(&error, commands));
        let (mut inspector, mut servers) = (Inspector { store, commands, findings }, Vec::new());
        for location in locations {
            match Config::read(location) {
                Ok(config) => {
                    servers.extend(config.entries().iter().map(|entry| inspector.inspect(location, entry)))
                }
                Err(error) => {
                    inspector.findings.push(Finding::new("broken-config", Problem::of(&error, commands)))
                }
            }
        }
        inspector.find_shared_secrets(&servers);
        inspector.check_policies(&servers);
        Self { servers, findings: inspector.findings, integrity }
    }
}
