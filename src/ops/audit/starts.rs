//! Every known config entry that starts one server, for `show` and for the sandbox's denials.

use std::path::PathBuf;

use crate::base::advice::{Commands, Problem};
use crate::clients::{Config, Entry, Location};
use crate::options::EffectiveOptions;
use crate::store::{Server, Store};
use crate::trust::lock::LockEntry;
use crate::trust::{options_for_name, resolve_entry, server_of, store_of};

/// The options of one server, in one place that starts it.
pub struct EntryOptions {
    /// `None` if no config that is known starts it, so that only the policies can be told.
    pub config: Option<PathBuf>,
    pub options: Result<EffectiveOptions, Problem>,
    /// Its place in the lock that it runs under.
    pub lock_entry: Option<LockEntry>,
}

/// A config that cannot be read is passed over; `doctor` reports that.
pub fn starts_of(server: &Server, locations: &[Location], store: &Store) -> Vec<EntryOptions> {
    let mut starts = Vec::new();
    let is_its = |entry: &&Entry| {
        entry.wrapper().is_some()
            && server_of(entry).id == server.id
            && store_of(entry, store).home() == store.home()
    };
    for (location, config) in locations.iter().filter_map(|it| Some((it, Config::read(it).ok()?))) {
        for entry in config.entries().iter().filter(is_its) {
            let resolved = resolve_entry(store, location, entry);
            let lock_entry = resolved.as_ref().ok().and_then(|it| it.lock_entry().cloned());
            let options = resolved.map(|it| it.in_force).map_err(|it| Problem::of(&it, &Commands::default()));
            starts.push(EntryOptions { config: Some(location.path.clone()), options, lock_entry });
        }
    }
    if starts.is_empty() {
        let options = options_for_name(store, server.name.clone());
        let options = options.map_err(|it| Problem::of(&it, &Commands::default()));
        starts.push(EntryOptions { config: None, lock_entry: None, options });
    }
    starts
}
