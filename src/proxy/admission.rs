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
use crate::runner::{launch_of, may_hold_arguments, origin, remote_command, remote_url, words};
use crate::sandbox::Sandbox;
use crate::surface::Launch;
use crate::upstream::Spec;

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
    spec.kept_env = settings.kept_env.clone();
    let matched_origin = url(spec).as_deref().map(origin);
    for name in &settings.secrets {
        let value =
            keychain::get(&journal.server, name).map_err(|error| journal.refusal(Reason::Secret, &error))?;
        spec.env.push((name.into(), value.into()));
    }
    if url(spec).as_deref().map(origin) != matched_origin {
        return Err(no_origin(journal));
    }
    let prepare = |policy| Sandbox::prepare(policy, spec, store.home(), journal.egress_recorder());
    let sandbox = settings
        .sandbox
        .as_ref()
        .map(prepare)
        .transpose()
        .map_err(|error| journal.refusal(Reason::Sandbox, &error))?;
    Ok(Admission { authority, recorder, sandbox })
}

/// What will really be reached or run, which is what a pin records.
fn launch(journal: &Journal, spec: &Spec) -> Result<Launch, Refusal> {
    match (url(spec), words(&spec.command).first()) {
        (Some(url), _) if origin(&url).is_none_or(|origin| origin.contains(UNSET)) => Err(no_origin(journal)),
        (Some(url), _) => Ok(launch_of(&remote_command(&url))),
        (None, Some(program)) if may_hold_arguments(program) => Err(cannot_start(
            journal,
            &spec.launch().program,
            &"its path has a space or `=`, and there is no such file",
        )),
        (None, _) => Ok(spec.launch()),
    }
}

/// Stands for a variable that has no value yet. No origin can hold it.
const UNSET: &str = "\0";

fn url(spec: &Spec) -> Option<String> {
    let command = words(&spec.command);
    let (url, mut unset) = (remote_url(&command)?, Vec::<String>::new());
    // One at a time, so that a variable with a default keeps it.
    loop {
        match expand(url, |name| {
            spec.variable(name).or(unset.iter().any(|it| it == name).then(|| UNSET.into()))
        }) {
            Ok(url) => return Some(url),
            Err(name) => unset.push(name),
        }
    }
}

fn no_origin(journal: &Journal) -> Refusal {
    let next =
        "start the URL with https:// and its host, or with variables that are set and are not from --secret";
    journal.refusal(Reason::Remote, &Problem::new("its URL has no origin that can be pinned", next))
}
