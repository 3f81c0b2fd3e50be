//! Decides whether a server may be started at all, and prepares its start.

use std::cell::RefCell;
use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::Footing;
use super::deny_watch::Running;
use super::footing::UnderLock;
use super::locked::LockApprovals;
use super::own_code::{RunningCode, hand_data_back};
use super::pinned::PinApprovals;
use super::server_store::ServerStore;
use super::start::{cannot_start, start};
use super::stderr::Stderr;
use super::witness::SessionWitness;
use crate::base::advice::Problem;
use crate::base::variables::expand;
use crate::core::change::{FirstUse, OnDrift, Verdict};
use crate::core::gate::{Reason, Refusal};
use crate::core::session::Approvals;
use crate::core::surface::{Approved, Launch, PackageTree, Sighting};
use crate::launch::keychain;
use crate::launch::runner::{Invocation, Target, may_hold_arguments, origin};
use crate::launch::sandbox::{Sandbox, Setting};
use crate::launch::secrets::Given;
use crate::launch::upstream::{CommandSpec, Spec, Upstream, UrlSpec};
use crate::ops::audit::guarded_files;
use crate::options::Options;
use crate::store::Store;
use crate::trust::identity_of;

/// What a session is held to, and whether its server may run.
pub struct Admission {
    pub approvals: Box<dyn Approvals>,
    /// `Review` unless the server is new.
    pub first_use: FirstUse,
    /// What may be started, or why nothing may.
    pub start: Result<Admitted, Refusal>,
}

pub struct Admitted {
    pub spec: Spec,
    /// The one that it runs from, with the folder that has its tree file.
    pub tree: Option<(PackageTree, PathBuf)>,
}

impl Admission {
    /// For a session that is refused from its start, and so never asks for a verdict.
    pub fn refused(refusal: Refusal) -> Self {
        Self { approvals: Box::new(Nothing), first_use: FirstUse::Review, start: Err(refusal) }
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

/// Every start goes through here, the first and each one that ends a pause.
pub struct Starter<'a> {
    pub store: &'a ServerStore,
    pub stderr: &'a Stderr,
    /// As the command line has it.
    pub spec: &'a Spec,
    pub options: &'a Options,
    pub footing: &'a Footing,
    /// Those of the server that runs, for whoever repeats its words.
    pub secrets: &'a RefCell<Given>,
    pub code: RunningCode,
    /// These two must live as long as the server.
    pub sandbox: Option<Sandbox>,
    pub claim: Option<Arc<File>>,
}

impl Starter<'_> {
    pub fn admit(&self) -> Result<Admission, Refusal> {
        let Self { store, spec, footing, .. } = *self;
        let launch = launch(store, spec)?;
        store.with(Store::prepare)?;
        let denied = footing.deny_watch.borrow().denied();
        denied.admit_with_any_tree(&reached(spec)).map_err(|it| store.refusal(Reason::Denied, &it))?;
        match &footing.lock {
            Some(lock) => LockApprovals::admit(self, lock, &denied),
            None => PinApprovals::admit(self, launch, identity_of(spec, &reached(spec))),
        }
    }

    /// Starts what was admitted. Only that gets any secret.
    pub fn start(&mut self, Admitted { spec: mut admitted, tree }: Admitted) -> Result<Upstream, Refusal> {
        let allowed =
            self.footing.deny_watch.borrow_mut().admit(Running { target: reached(self.spec), tree });
        allowed.map_err(|error| self.store.refusal(Reason::Denied, &error))?;
        self.add_secrets(&mut admitted)?;
        self.secrets.replace(Given::to(&admitted));
        if let Spec::Command(command) = &mut admitted {
            (command.kept_env, command.allow_daemon) = (self.options.kept_env(), self.options.allow_daemon);
            // In the sandbox a runner has another home, and must not be run outside it.
            if command.code.is_none() && !self.options.sandbox {
                hand_data_back(self.store, self.stderr, command, self.footing.lock.is_some());
            }
            (self.sandbox, self.claim) = (self.confine(command)?, command.claim.take());
        }
        start(self.store, &admitted, &self.spec.target().launch().program, self.options.timeout)
    }

    fn add_secrets(&self, spec: &mut Spec) -> Result<(), Refusal> {
        let (store, matched_origin) = (self.store, origin_of(spec));
        for name in &self.options.secret {
            let value =
                keychain::get(&store.server, name).map_err(|error| store.refusal(Reason::Secret, &error))?;
            spec.set_variable(name, &value);
        }
        if origin_of(spec) != matched_origin {
            return Err(no_origin(store));
        }
        Ok(())
    }

    fn confine(&self, spec: &mut CommandSpec) -> Result<Option<Sandbox>, Refusal> {
        let Self { store, stderr, options, footing, .. } = *self;
        let Some(grants) = options.grants() else { return Ok(None) };
        let (home, lock) = (store.get()?, footing.lock.as_deref());
        let project = lock.map(|lock| lock.project.join(lock.setup.folder.as_deref().unwrap_or_default()));
        let witness = SessionWitness {
            store: store.clone(),
            stderr: stderr.while_open(),
            project,
            told: Mutex::default(),
        };
        let setting = Setting {
            store: home.home(),
            home: Some(home.home_for(&store.server.id, lock.map(|lock| lock.project.as_path()))),
            guarded: &|| guarded_files(options, lock.map(UnderLock::path)),
            witness: Arc::new(witness),
        };
        Sandbox::prepare(&grants, spec, setting)
            .map(Some)
            .map_err(|error| store.refusal(Reason::Sandbox, &error))
    }

    /// What is likely to help if the server exits, where there is more to say than usual.
    pub fn exit_step(&self) -> Option<String> {
        let Self { store, options, .. } = *self;
        let (commands, server) = (&store.commands, store.commands.server());
        let has_runner =
            Invocation::of(self.spec.target().command()).is_some_and(|it| it.runs_npm_or_python_package());
        match options.sandbox {
            true if has_runner && !options.pin_code && options.lock.is_none() => Some(format!(
                "{}, since no package can be fetched in the sandbox",
                commands.run(&format!("wrap --server {server} --pin-code"))
            )),
            true => Some(format!("{}, which says what its sandbox denied", commands.run_review(server))),
            false => self.code.exit_step(store),
        }
    }
}

/// What will really be reached or run.
fn reached(spec: &Spec) -> Target {
    if let Spec::Url(spec) = spec { Target::Url(filled_url(spec)) } else { spec.target() }
}

/// What a pin records of that.
fn launch(store: &ServerStore, spec: &Spec) -> Result<Launch, Refusal> {
    let target = reached(spec);
    if target.url().is_some() && origin_of(spec).is_none_or(|origin| origin.contains(UNSET)) {
        return Err(no_origin(store));
    }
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
