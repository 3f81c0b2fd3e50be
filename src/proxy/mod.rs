//! The tokio shell that joins a session to stdio, a server and the store.

mod admission;
mod allowance;
mod deny_watch;
mod footing;
mod locked;
mod memory;
mod monitor;
pub mod notices;
mod notifier;
mod own_code;
mod pinned;
mod probe;
mod recorder;
mod server_store;
mod shell;
mod signals;
mod start;
mod stderr;
mod stdio;
mod witness;

use std::cell::RefCell;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::time::Duration;

use self::admission::{Admission, Starter};
pub use self::footing::Footing;
use self::monitor::{Monitor, Surroundings};
use self::notices::Notices;
use self::notifier::Notifier;
pub use self::probe::{Listed, Probe, Profile, Settle};
use self::recorder::Recorder;
use self::server_store::ServerStore;
use self::stderr::Stderr;
use crate::base::exit;
use crate::base::paths::in_user_home;
use crate::core::change::FirstUse;
use crate::core::gate::{self, Gate, PromptBodies, Reason, Refusal, Rules};
use crate::core::session::Session;
use crate::launch::upstream::Spec;
use crate::options::{Options, OptionsError};
use crate::store::{Server, Store, StoreError};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// Runs one session on stdin and stdout, and returns the exit status. With no store or no options, that session
/// only tells the client why.
pub fn run(
    store: Result<Store, StoreError>,
    server: Server,
    spec: Spec,
    footing: Result<Footing, OptionsError>,
) -> io::Result<i32> {
    #[cfg(unix)]
    crate::base::sys::keep_freed_memory();
    let (footing, flaw) = footing.map_or_else(|flaw| (Footing::default(), Some(flaw)), |it| (it, None));
    let options = &footing.options;
    let mut store = ServerStore::new(
        store,
        server,
        Notifier::new(options.notify.clone().map(in_user_home), footing.notifier),
    );
    if options.desktop_notices {
        store.notices = Notices::on();
    }
    block_on(serve(&store, &spec, &footing, flaw))?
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
    spec: &Spec,
    footing: &Footing,
    flaw: Option<OptionsError>,
) -> io::Result<i32> {
    let (stderr, secrets) = (&Stderr::default(), &RefCell::default());
    let options = &footing.options;
    footing.overruled.iter().for_each(|it| stderr.report(&it.to_string()));
    let mut starter = Starter {
        store,
        stderr,
        spec,
        options,
        footing,
        secrets,
        code: Default::default(),
        sandbox: None,
        claim: None,
    };
    let admitted = match flaw {
        Some(flaw) => store.with(Store::prepare).and(Err(store.refusal(Reason::Policy, &flaw))),
        None => starter.admit(),
    };
    let (admission, recorder) = admitted
        .and_then(|admission| Ok((admission, recorder(store, options)?)))
        .unwrap_or_else(|refusal| (Admission::refused(refusal), None));
    let gate = Gate::new(rules(&starter, &admission), admission.approvals.approved());
    let Admission { mut approvals, start, .. } = admission;
    let signals = signals::Signals::listen()?;
    // The server boots while the rest is set up.
    let mut first = Some(start.and_then(|admitted| starter.start(admitted)));
    let start = || first.take().unwrap_or_else(|| starter.start(starter.admit()?.start?));

    let around = Surroundings { recorder, secrets, deny_watch: &footing.deny_watch };
    let mut monitor = Monitor::new(store.clone(), stderr.clone(), around);
    let (client, _restore_modes) = stdio::open();
    let session = Session::new(gate, approvals.as_mut(), &mut monitor);
    let status = shell::run(session, client, start, signals).await;
    Ok(if monitor.finish() || status != exit::OK { status } else { exit::FAILURE })
}

fn recorder(store: &ServerStore, options: &Options) -> Result<Option<Recorder>, Refusal> {
    let record_calls = || store.with(|home| Recorder::new(home.clone(), store.server.clone()));
    (!options.no_call_log).then(record_calls).transpose()
}

fn rules(starter: &Starter, admission: &Admission) -> Rules {
    let Starter { store, options, .. } = *starter;
    let was_stateless = || store.read(|now| Ok(now.about(&store.server.id).stateless)).unwrap_or(false);
    let is_approved = admission.approvals.approved().is_some();
    Rules {
        label: store.server.handle().into(),
        first_use: admission.first_use,
        on_drift: options.on_drift,
        on_block: options.on_block,
        scope: options.tool_scope(),
        // Only the lock could approve what was held, and that has had its own look.
        first_sight: if options.lock.is_some() { FirstUse::Pin } else { options.first_use },
        // A lock has no first use, and what it holds is not for an entry to turn off.
        prompt_bodies: match (options.lock.is_some(), options.pin_prompts) {
            (true, _) => PromptBodies::Checked,
            (false, true) => PromptBodies::Pinned,
            (false, false) => PromptBodies::Ignored,
        },
        expects_stateless: is_approved && admission.start.is_err() && was_stateless(),
        review_step: if options.lock.is_some() {
            locked::LOCK_STEP.into()
        } else {
            pinned::review_step(store)
        },
        exit_step: starter.exit_step(),
        listing_timeout: options.timeout.unwrap_or(DEFAULT_TIMEOUT),
        // Installing a server or logging in to it can take minutes, so by default that limit is the client's.
        strict_timeout: options.timeout.is_some(),
        first_silence: if is_approved { gate::SILENCE } else { gate::FIRST_USE_SILENCE },
        seed: seed(),
    }
}
