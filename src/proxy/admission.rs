//! Decides whether a server may be started at all, and prepares its start.

use super::Settings;
use super::locked::LockApprovals;
use super::monitor::Surroundings;
use super::pinned::PinApprovals;
use super::recorder::Recorder;
use super::server_store::ServerStore;
use super::start::cannot_start;
use super::stderr::Stderr;
use crate::advice::Problem;
use crate::change::{OnDrift, Verdict};
use crate::clients::secrets::Given;
use crate::clients::variables::expand;
use crate::gate::{Reason, Refusal};
use crate::keychain;
use crate::runner::{Target, may_hold_arguments, origin};
use crate::sandbox::Sandbox;
use crate::session::Approvals;
use crate::store::Store;
use crate::surface::{Approved, Launch, Sighting};
use crate::upstream::{CommandSpec, Spec, UrlSpec};

/// What a session that may start is held to.
pub struct Admission {
    pub approvals: Box<dyn Approvals>,
    /// Whether the server is new, and is approved as it first appears.
    pub first_use_approves: bool,
    pub around: Surroundings,
}

impl Admission {
    /// For a session that is refused from its start, and so never asks for a verdict.
    pub fn of_nothing() -> Self {
        Self { approvals: Box::new(Nothing), first_use_approves: false, around: Surroundings::default() }
    }
}

struct Nothing;

impl Approvals for Nothing {
    fn approved(&self) -> Option<Approved> {
        None
    }

    fn judge(&mut self, sighting: &Sighting) -> Result<Verdict, Refusal> {
        Ok(Verdict::of(None, &sighting.surface, OnDrift::Block))
    }
}

/// Makes `spec` the start that is allowed. It gets its secrets only once its launch has matched.
pub fn admit(
    store: &ServerStore,
    stderr: &Stderr,
    spec: &mut Spec,
    settings: &Settings,
) -> Result<Admission, Refusal> {
    let launch = launch(store, spec)?;
    store.with(Store::prepare)?;
    let (approvals, first_use_approves): (Box<dyn Approvals>, _) = match &settings.lock {
        Some(path) => (Box::new(LockApprovals::open(store, stderr, path, spec, settings.on_drift)?), false),
        None => {
            let (pin, is_first_use) =
                PinApprovals::open(store, stderr, launch, settings.first_use, settings.on_drift)?;
            (Box::new(pin), is_first_use)
        }
    };
    let record_calls = || store.with(|home| Recorder::new(home.clone(), store.server.clone()));
    let recorder = settings.call_log.then(record_calls).transpose()?;
    add_secrets(store, spec, settings)?;
    let secrets = Given::to(spec);
    let sandbox = match spec {
        Spec::Command(spec) => confine(store, spec, settings)?,
        Spec::Url(_) => None,
    };
    Ok(Admission { approvals, first_use_approves, around: Surroundings { recorder, sandbox, secrets } })
}

fn add_secrets(store: &ServerStore, spec: &mut Spec, settings: &Settings) -> Result<(), Refusal> {
    let matched_origin = origin_of(spec);
    for name in &settings.secrets {
        let value =
            keychain::get(&store.server, name).map_err(|error| store.refusal(Reason::Secret, &error))?;
        spec.set_variable(name, &value);
    }
    if origin_of(spec) != matched_origin {
        return Err(no_origin(store));
    }
    Ok(())
}

fn confine(
    store: &ServerStore,
    spec: &mut CommandSpec,
    settings: &Settings,
) -> Result<Option<Sandbox>, Refusal> {
    (spec.kept_env, spec.allow_daemon) = (settings.kept_env.clone(), settings.allow_daemon);
    let home = store.get()?.home();
    let prepare = |policy| Sandbox::prepare(policy, spec, home, store.egress_recorder());
    settings.sandbox.as_ref().map(prepare).transpose().map_err(|error| store.refusal(Reason::Sandbox, &error))
}

/// What will really be reached or run, which is what a pin records.
fn launch(store: &ServerStore, spec: &Spec) -> Result<Launch, Refusal> {
    let target = match spec {
        Spec::Url(_) if origin_of(spec).is_none_or(|origin| origin.contains(UNSET)) => {
            return Err(no_origin(store));
        }
        Spec::Url(spec) => Target::Url(filled_url(spec)),
        Spec::Command(_) => spec.target(),
    };
    if target.command().first().is_some_and(|program| may_hold_arguments(program)) {
        let cause = "its path has a space or `=`, and there is no such file";
        return Err(cannot_start(store, &target.launch().program, &cause));
    }
    Ok(target.launch())
}

/// Stands for a variable that has no value yet. No origin can hold it.
const UNSET: &str = "\0";

fn origin_of(spec: &Spec) -> Option<String> {
    if let Spec::Url(spec) = spec { origin(&filled_url(spec)) } else { None }
}

fn filled_url(spec: &UrlSpec) -> String {
    let mut unset = Vec::<String>::new();
    // One at a time, so that a variable with a default keeps it.
    loop {
        match expand(&spec.url, |name| {
            spec.variable(name).or(unset.iter().any(|it| it == name).then(|| UNSET.into()))
        }) {
            Ok(url) => return url,
            Err(name) => unset.push(name),
        }
    }
}

fn no_origin(store: &ServerStore) -> Refusal {
    let next =
        "start the URL with https:// and its host, or with variables that are set and are not from --secret";
    store.refusal(Reason::Remote, &Problem::new("its URL has no origin that can be pinned", next))
}
