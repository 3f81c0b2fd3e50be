//! The store as one server's session uses it: it takes the lock, tells the notifier, and words failures for the client.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::notifier::Notifier;
use crate::advice::{Advice, Commands, Problem};
use crate::gate::{Reason, Refusal};
use crate::store::{Ledger, Server, Store, StoreError};

/// Keeps a server from filling the disk with denials.
const MAX_DENIALS: usize = 1000;

#[derive(Clone)]
pub struct ServerStore {
    /// The error is why there is none.
    store: Result<Store, Problem>,
    pub server: Server,
    pub commands: Commands,
    pub notifier: Notifier,
}

impl ServerStore {
    pub fn new(home: Option<PathBuf>, server: Server, notifier: Notifier) -> Self {
        let store = Store::locate(home).map_err(|error| Problem::of(&error, &Commands::default()));
        // A terminal may not have the variable that the client set.
        let unusual_home = store
            .as_ref()
            .ok()
            .map(Store::home)
            .filter(|home| Some(*home) != Store::default_home().as_deref());
        Self { commands: Commands::for_home(unusual_home).about(server.handle()), store, server, notifier }
    }

    pub fn get(&self) -> Result<&Store, Refusal> {
        self.store.as_ref().map_err(|problem| self.refusal(Reason::Store, problem))
    }

    pub fn with_ledger<T>(
        &self,
        work: impl FnOnce(&mut Ledger) -> Result<T, StoreError>,
    ) -> Result<T, Refusal> {
        let (done, written) = self
            .get()?
            .lock()
            .and_then(|mut ledger| Ok((work(&mut ledger)?, ledger.into_recorded())))
            .map_err(|error| self.refusal(Reason::Store, &error))?;
        written.iter().for_each(|entry| self.notifier.tell(entry));
        Ok(done)
    }

    pub fn refusal(&self, reason: Reason, error: &impl Advice) -> Refusal {
        let cause = format!("stopped the server {}: {error}", self.server.handle());
        Refusal::new(reason, cause, error.next_step(&self.commands))
    }

    /// Logs a sandboxed server's hosts, and says whether it could.
    pub fn egress_recorder(&self) -> impl Fn(&str, bool) -> bool + Send + Sync + use<> {
        let (store, denials) = (self.clone(), AtomicUsize::new(0));
        move |host, allowed| {
            (allowed || denials.fetch_add(1, Ordering::Relaxed) < MAX_DENIALS)
                && store.with_ledger(|ledger| ledger.egress(&store.server, host, allowed)).is_ok()
        }
    }
}
