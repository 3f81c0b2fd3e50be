//! Every server that a client on this machine is set up to start, and what is wrong. Nothing is run.

mod checks;
mod code;
mod coverage;
mod denials;
mod finding;
mod grants;
mod integrity;
mod overview;
mod server;
mod staleness;
mod starts;
mod state;
mod status;
mod tree;
mod unwrapped;
mod wait;

use std::collections::HashMap;
use std::path::Path;

use self::checks::Inspector;
pub use self::code::{CodeStatus, PinnedCode, WhyTreeUnused, known_configs};
pub use self::coverage::{Coverage, NOT_LOOKED_AT, unprotected_in};
pub use self::denials::{SandboxDenial, sandbox_denials};
pub use self::finding::{Finding, FindingKind};
pub use self::grants::{stale_grants, ways_out, writable};
pub use self::integrity::Integrity;
pub use self::overview::{Overview, Row};
pub use self::server::{EntryStatus, ServerEntry, Waiting};
pub use self::starts::{EntryOptions, starts_of};
pub use self::state::{State, by_server};
use self::status::Shared;
pub use self::status::awaits_its_lock;
pub use self::tree::FETCHED_CODE;
pub use self::wait::Step;
use crate::base::advice::{Commands, Problem};
use crate::base::paths::is_same_file;
use crate::clients::history::WrapHistory;
use crate::clients::repository::{Repository, base_of_lock};
use crate::clients::{ConfigSet, Location, all_locations};
use crate::options::ProjectPolicy;
use crate::store::{Chain, Snapshot, Store};
use crate::trust::lock::LOCK_FILE;

/// All that is known from here, with the configs anywhere in a project that has a lock.
pub fn locations_here() -> Vec<Location> {
    let (all, mut more) = (all_locations(), configs_for_lock("".as_ref()));
    more.retain(|it| !all.iter().any(|known| is_same_file(&known.path, &it.path)));
    [all, more].concat()
}

/// The shared configs of the project that `folder` is in, if that has a lock.
fn configs_for_lock(folder: &Path) -> Vec<Location> {
    let base = base_of_lock(LOCK_FILE.as_ref(), folder);
    if !base.join(LOCK_FILE).exists() {
        return Vec::new();
    }
    let policy = ProjectPolicy::read(&base).unwrap_or_default();
    Repository::at(&base, policy.exclude()).configs().into_iter().map(|(_, location)| location).collect()
}

pub struct Inventory {
    pub servers: Vec<ServerEntry>,
    pub findings: Vec<Finding>,
    pub coverage: Coverage,
    /// The error is why the store cannot be checked at all.
    pub integrity: Result<Integrity, Problem>,
}

impl Inventory {
    pub fn take(locations: &[Location], store: &Store, commands: &Commands) -> Self {
        let integrity = Integrity::check(store, &[], commands, |_, _| {});
        let damage = integrity.iter().flat_map(|integrity| &integrity.damage);
        let mut findings: Vec<_> =
            damage.map(|damage| Finding::new(FindingKind::StoreDamaged, damage.clone())).collect();
        let unwritable = store.require_writable(Chain::Log).err();
        if let Some(error) = integrity.as_ref().err().or(unwritable.as_ref()) {
            findings.push(Finding::new(FindingKind::of_store(error), Problem::of(error, commands)));
        }
        let integrity = integrity.map_err(|error| Problem::of(&error, commands));
        let Survey { servers, findings: of_configs, coverage } = Survey::take(locations, store, commands);
        // Where a server says the same of its store, that says more.
        findings.retain(|it| of_configs.iter().all(|other| other.message != it.message));
        findings.extend(of_configs);
        Self { servers, findings, coverage, integrity }
    }
}

/// An inventory without the check of the whole store, which takes far longer than the rest.
struct Survey {
    servers: Vec<ServerEntry>,
    findings: Vec<Finding>,
    coverage: Coverage,
}

impl Survey {
    fn take(locations: &[Location], store: &Store, commands: &Commands) -> Self {
        let mut related = all_locations();
        related.retain(|it| locations.iter().any(|chosen| chosen.client == it.client));
        let (config_set, history) =
            (&ConfigSet::take(locations, &related), WrapHistory::read(store).unwrap_or_default());
        let broken = |(location, error): &(Location, _)| {
            Finding::in_file(location, FindingKind::BrokenConfig, Problem::of(error, commands))
        };
        let inspect = |now: Option<&Snapshot>| {
            let shared = Shared { now: now.map(|now| (store, now)), ..Shared::default() };
            let (findings, wrap_steps) = (config_set.unreadable.iter().map(broken).collect(), HashMap::new());
            Inspector { store, commands, config_set, history: &history, shared, wrap_steps, findings }
                .inspect_all()
        };
        let (servers, findings) = store.read(|now| Ok(inspect(Some(now)))).unwrap_or_else(|_| inspect(None));
        Self { servers, findings, coverage: Coverage::of(config_set) }
    }
}
