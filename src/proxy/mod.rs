//! The tokio shell that joins stdio, a server, the gate and the store.

mod admission;
mod authority;
mod journal;
mod judge;
mod keeper;
mod locked;
mod memory;
mod notifier;
mod probe;
mod recorder;
mod session;
mod signals;
mod start;
mod stderr;
mod stdio;
mod streams;

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use self::journal::Journal;
use self::keeper::Keeper;
use self::notifier::Notifier;
pub use self::probe::{Probe, Profile};
use self::session::Session;
use crate::exit;
use crate::gate::{self, Gate, OnDrift};
use crate::sandbox::Policy;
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
    block_on(serve(Journal::new(home, server, Notifier::new(settings.notify.clone())), spec, settings))?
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

async fn serve(journal: Journal, spec: Spec, settings: &Settings) -> io::Result<i32> {
    let program = spec.target().launch().program;
    let mut keeper = Keeper::new(journal, settings.on_drift);
    let spec = keeper.admit(spec, settings);
    let signals = signals::Signals::listen()?;
    let upstream = spec.and_then(|spec| start::start(&keeper.journal, &spec, &program, settings.timeout));
    let gate = Gate::new(gate::Config {
        label: keeper.journal.server.handle().into(),
        pinned: keeper.authority.approved(),
        first_use_approves: keeper.authority.first_use_approves(),
        on_drift: settings.on_drift,
        review_step: keeper.authority.review_step(&keeper.journal),
        listing_timeout: settings.timeout.unwrap_or(DEFAULT_TIMEOUT),
        // Installing a server or logging in to it can take minutes, so by default that limit is the client's.
        strict_timeout: settings.timeout.is_some(),
        thorough: keeper.authority.approved().is_none(),
        seed: seed(),
    });
    let (input, output, _restore_modes) = stdio::open();
    let status = Session::new(gate, &mut keeper, input, output, upstream).run(signals).await;
    Ok(if keeper.finish() || status != exit::OK { status } else { exit::FAILURE })
}
