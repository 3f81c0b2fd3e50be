//! The tokio shell that joins a session to stdio, a server and the store.

mod deny_watch;
mod launcher;
mod lock_approvals;
mod log_quota;
mod memory;
mod monitor;
pub mod notices;
mod notifier;
mod pin_approvals;
mod probe;
mod rare_events;
mod recorder;
mod running_code;
mod sandbox_log;
mod second_look;
mod server_store;
mod shell;
mod signals;
mod starter;
mod stderr;
mod stdio;
pub mod watch;

use std::cell::RefCell;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::time::Duration;

use self::deny_watch::DenyWatch;
pub use self::launcher::{LaunchError, Launcher, ReadyLaunch};
use self::lock_approvals::LOCK_STEP;
use self::monitor::{Monitor, MonitorParts};
use self::notices::Notices;
use self::notifier::Notifier;
use self::pin_approvals::review_step;
pub use self::probe::{Listed, Probe, Profile, Settle};
use self::recorder::Recorder;
use self::server_store::ServerStore;
use self::starter::{StartPlan, Starter};
use self::stderr::Stderr;
use crate::base::exit;
use crate::base::paths::in_user_home;
use crate::core::change::FirstUse;
use crate::core::gate::{self, ContentMode, Gate, GateConfig, Reason, Refusal};
use crate::core::session::Session;
use crate::launch::upstream::Spec;
use crate::options::{OptionSource, Options, OptionsError, ProxyLine};
use crate::store::{Store, StoreError};
use crate::trust::{ResolvedServer, resolve};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// Runs one session on stdin and stdout, and returns the exit status. The outer error is a wrong command line.
///
/// A client has to hear of a broken store or policy in the protocol, so that session runs too, and only tells why.
pub fn run(
    store: Result<Store, StoreError>,
    line: ProxyLine,
    spec: Spec,
) -> Result<io::Result<i32>, OptionsError> {
    #[cfg(unix)]
    crate::base::sys::keep_freed_memory();
    let deny_watch = DenyWatch::new(store.as_ref().ok());
    let (resolved, flaw) = match resolve(store.as_ref().ok(), line.clone(), spec.clone()) {
        Ok(resolved) => (resolved, None),
        Err(error @ OptionsError::CommandLine(_)) => return Err(error),
        Err(flaw) => (ResolvedServer::without_options(line, spec), Some(flaw)),
    };
    let mut store = ServerStore::new(store, resolved.server.clone(), notifier(&resolved));
    if resolved.options().desktop_notices {
        store.notices = Notices::on();
    }
    let deny_watch = RefCell::new(deny_watch.with_lists_of(&resolved));
    Ok(block_on(serve(&store, resolved, &deny_watch, flaw)).flatten())
}

fn notifier(resolved: &ResolvedServer) -> Notifier {
    let is_locks = matches!(resolved.in_force.source_of("notify"), Some(OptionSource::Lock(_)));
    let locked = resolved.lock_entry().and_then(|entry| entry.locked.code.notifier).filter(|_| is_locks);
    Notifier::new(resolved.options().notify.clone().map(in_user_home), locked)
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

async fn serve(
    store: &ServerStore,
    resolved: ResolvedServer,
    deny_watch: &RefCell<DenyWatch>,
    flaw: Option<OptionsError>,
) -> io::Result<i32> {
    let (stderr, secrets) = (&Stderr::default(), &RefCell::default());
    resolved.in_force.overruled.iter().for_each(|it| stderr.report(&it.to_string()));
    let mut starter =
        Starter { store, stderr, resolved, deny_watch, secrets, code: Default::default(), running: None };
    let plan = match flaw {
        Some(flaw) => store.with(Store::prepare).and(Err(store.refusal(Reason::Policy, &flaw))),
        None => starter.plan(),
    };
    let (plan, recorder) = plan
        .and_then(|plan| Ok((plan, recorder(store, starter.resolved.options())?)))
        .unwrap_or_else(|refusal| (StartPlan::refused(refusal), None));
    let gate = Gate::new(config(&starter, &plan), plan.approvals.approved());
    let StartPlan { mut approvals, start, .. } = plan;
    let signals = signals::Signals::listen()?;
    // The server boots while the rest is set up.
    let mut first = Some(start.and_then(|runnable| starter.start(runnable)));
    if let Some(home) = store.get().ok().filter(|_| starter.resolved.options().watch) {
        watch::begin(home, &starter.resolved, stderr.while_open());
    }
    let start = || first.take().unwrap_or_else(|| starter.start_again());

    let parts = MonitorParts { recorder, secrets, deny_watch };
    let mut monitor = Monitor::new(store.clone(), stderr.clone(), parts);
    let (client, _restore_modes) = stdio::open();
    let session = Session::new(gate, approvals.as_mut(), &mut monitor);
    let status = shell::run(session, client, start, signals).await;
    Ok(if monitor.finish() || status != exit::OK { status } else { exit::FAILURE })
}

fn recorder(store: &ServerStore, options: &Options) -> Result<Option<Recorder>, Refusal> {
    let record_calls = || store.with(|home| Recorder::new(home.clone(), store.server.clone()));
    (!options.no_call_log).then(record_calls).transpose()
}

fn config(starter: &Starter, plan: &StartPlan) -> GateConfig {
    let (store, options) = (starter.store, starter.resolved.options());
    let was_stateless = || store.read(|now| Ok(now.about(&store.server.id).stateless)).unwrap_or(false);
    let is_approved = plan.approvals.approved().is_some();
    GateConfig {
        label: store.server.handle().into(),
        first_use: plan.first_use,
        on_drift: options.on_drift,
        on_block: options.on_block,
        scope: options.tool_scope(),
        // Only the lock could approve what was held, and that has had its own look.
        first_sight: if options.lock.is_some() { FirstUse::Pin } else { options.first_use },
        // A lock has no first use, and what it holds is not for an entry to turn off.
        prompt_bodies: match (options.lock.is_some(), options.pin_prompts) {
            (true, _) => ContentMode::Checked,
            (false, true) => ContentMode::Pinned,
            (false, false) => ContentMode::Ignored,
        },
        app_pages: if options.lock.is_some() { ContentMode::Checked } else { ContentMode::Pinned },
        read_page: crate::packages::inspect::read_page,
        expects_stateless: is_approved && plan.start.is_err() && was_stateless(),
        review_step: if options.lock.is_some() { LOCK_STEP.into() } else { review_step(store) },
        exit_step: starter.exit_step(),
        listing_timeout: options.timeout.unwrap_or(DEFAULT_TIMEOUT),
        // Installing a server or logging in to it can take minutes, so by default that limit is the client's.
        strict_timeout: options.timeout.is_some(),
        first_silence: if is_approved { gate::SILENCE } else { gate::FIRST_USE_SILENCE },
        seed: seed(),
    }
}
