//! Decides whether a server may be started at all, and prepares its start.

use super::Settings;
use super::authority::Authority;
use super::journal::Journal;
use super::recorder::Recorder;
use super::start::cannot_start;
use super::stderr::Stderr;
use crate::advice::Problem;
use crate::clients::variables::expand;
use crate::gate::{Reason, Refusal};
use crate::keychain;
use crate::runner::{Target, may_hold_arguments, origin};
use crate::sandbox::Sandbox;
use crate::surface::Launch;
use crate::upstream::{Spec, UrlSpec};

/// What a session holds for as long as its server runs.
pub struct Admission {
    pub authority: Authority,
    pub recorder: Option<Recorder>,
    pub sandbox: Option<Sandbox>,
}

/// Makes `spec` the start that is allowed. It gets its secrets only once its launch has matched.
pub fn admit(
    journal: &Journal,
    stderr: &mut Stderr,
    spec: &mut Spec,
    settings: &Settings,
) -> Result<Admission, Refusal> {
    let launch = launch(journal, spec)?;
    let authority = match &settings.lock {
        Some(path) => Authority::by_lock(journal, stderr, path.clone(), spec)?,
        None => Authority::by_pin(journal, stderr, launch, settings.first_use)?,
    };
    let store = journal.store()?;
    let recorder = settings.call_log.then(|| Recorder::new(store.clone(), journal.server.clone()));
    let recorder = recorder.transpose().map_err(|error| journal.refusal(Reason::Store, &error))?;
    let matched_origin = origin_of(spec);
    for name in &settings.secrets {
        let value =
            keychain::get(&journal.server, name).map_err(|error| journal.refusal(Reason::Secret, &error))?;
        spec.set_variable(name, &value);
    }
    if origin_of(spec) != matched_origin {
        return Err(no_origin(journal));
    }
    let Spec::Command(spec) = spec else { return Ok(Admission { authority, recorder, sandbox: None }) };
    (spec.kept_env, spec.allow_daemon) = (settings.kept_env.clone(), settings.allow_daemon);
    let prepare = |policy| Sandbox::prepare(policy, spec, store.home(), journal.egress_recorder());
    let sandbox = settings.sandbox.as_ref().map(prepare).transpose();
    let sandbox = sandbox.map_err(|error| journal.refusal(Reason::Sandbox, &error))?;
    Ok(Admission { authority, recorder, sandbox })
}

/// What will really be reached or run, which is what a pin records.
fn launch(journal: &Journal, spec: &Spec) -> Result<Launch, Refusal> {
    let target = match spec {
        Spec::Url(_) if origin_of(spec).is_none_or(|origin| origin.contains(UNSET)) => {
            return Err(no_origin(journal));
        }
        Spec::Url(spec) => Target::Url(filled_url(spec)),
        Spec::Command(_) => spec.target(),
    };
    if target.command().first().is_some_and(|program| may_hold_arguments(program)) {
        let cause = "its path has a space or `=`, and there is no such file";
        return Err(cannot_start(journal, &target.launch().program, &cause));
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

fn no_origin(journal: &Journal) -> Refusal {
    let next =
        "start the URL with https:// and its host, or with variables that are set and are not from --secret";
    journal.refusal(Reason::Remote, &Problem::new("its URL has no origin that can be pinned", next))
}
