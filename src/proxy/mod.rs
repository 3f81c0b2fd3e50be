//! The tokio shell that joins a session to stdio, a server and the store.

mod admission;
mod allowance;
mod locked;
mod memory;
mod monitor;
mod notifier;
mod pinned;
mod probe;
mod recorder;
mod server_store;
mod shell;
mod signals;
mod start;
mod stderr;
mod stdio;

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use self::admission::{Admission, admit};
use self::monitor::Monitor;
use self::notifier::Notifier;
pub use self::probe::{Probe, Profile};
use self::server_store::ServerStore;
use self::stderr::Stderr;
use crate::change::OnDrift;
use crate::exit;
use crate::gate::{self, Gate, Rules};
use crate::sandbox::Policy;
use crate::session::Session;
use crate::store::{FirstUse, Server};
use crate::upstream::Spec;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Settings {
    pub lock: Option<PathBuf>,
    pub first_use: FirstUse,
    pub on_drift: OnDrift,
    pub timeout: Option<Duration>,
    /// With a clean environment, the further variables that pass.
    pub kept_env: Option<Vec<String>>,
    pub secrets: Vec<String>,
    pub sandbox: Option<Policy>,
    pub allow_daemon: bool,
    pub call_log: bool,
    pub notify: Option<PathBuf>,
}

/// Runs one session on stdin and stdout, and returns the exit status.
pub fn run(home: Option<PathBuf>, server: Server, spec: Spec, settings: &Settings) -> io::Result<i32> {
    #[cfg(unix)]
    crate::sys::keep_freed_memory();
    block_on(serve(ServerStore::new(home, server, Notifier::new(settings.notify.clone())), spec, settings))?
}

pub fn block_on<T>(session: impl Future<Output = T>) -> io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(session);
    // A thread may still be blocked reading a terminal.
    runtime.shutdown_background();
    Ok(outcome)
}

fn seed() -> u64 {
    RandomState::new().hash_one(std::process::id())
}

async fn serve(store: ServerStore, mut spec: Spec, settings: &Settings) -> io::Result<i32> {
    let (program, stderr) = (spec.target().launch().program, Stderr::default());
    let admitted = admit(&store, &stderr, &mut spec, settings);
    let signals = signals::Signals::listen()?;
    let (Admission { mut approvals, first_use_approves, around }, upstream) = match admitted {
        Ok(admission) => (admission, start::start(&store, &spec, &program, settings.timeout)),
        Err(refusal) => (Admission::of_nothing(), Err(refusal)),
    };
    let approved = approvals.approved();
    let rules = Rules {
        label: store.server.handle().into(),
        first_use_approves,
        on_drift: settings.on_drift,
        review_step: if settings.lock.is_some() {
            locked::LOCK_STEP.into()
        } else {
            pinned::review_step(&store)
        },
        listing_timeout: settings.timeout.unwrap_or(DEFAULT_TIMEOUT),
        // Installing a server or logging in to it can take minutes, so by default that limit is the client's.
        strict_timeout: settings.timeout.is_some(),
        first_silence: if approved.is_some() { gate::SILENCE } else { gate::FIRST_USE_SILENCE },
        seed: seed(),
    };
    let mut monitor = Monitor::new(store, stderr, around);
    let (client, _restore_modes) = stdio::open();
    let session = Session::new(Gate::new(rules, approved), approvals.as_mut(), &mut monitor);
    let status = shell::run(session, client, upstream, signals).await;
    Ok(if monitor.finish() || status != exit::OK { status } else { exit::FAILURE })
}
