//! Lists a version that nobody has approved yet. It gets no secret and, where the system has one, a sandbox.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Upgrader;
use super::no_secrets::without_secrets;
use crate::base::paths::{RealPath, in_user_home};
use crate::core::gate::ContentMode;
use crate::core::surface::{CodePin, Observation};
use crate::launch::runner::words;
use crate::launch::sandbox::NoObserver;
use crate::launch::secrets::KnownSecrets;
use crate::launch::upstream::{CommandSpec, Spec};
use crate::ops::{Error, InstallAsker, PinnedEntry, Question};
use crate::options::Options;
use crate::packages::{PackageRequest, Person};
use crate::proxy::{Launcher, Probe, Profile, ReadyLaunch, Settle};
use crate::store::{Pin, for_review};
use crate::trust::TrialState;
use crate::trust::code_pin::{CodeError, PinnedPackages};

const LAST_BYTES: i64 = 2000;
const LAST_LINES: usize = 8;

pub enum Tried {
    /// What each client that the pin knows is shown, as it is put to a person.
    Listed(Vec<Observation>),
    NeedsYes(TrialState),
}

pub struct Trial<'a> {
    pub upgrader: &'a Upgrader<'a>,
    pub pinned_code: PinnedPackages<'a>,
    pub start: &'a PinnedEntry,
    pub pin: &'a Pin,
    pub code: &'a CodePin,
}

impl Trial<'_> {
    pub fn in_sandbox(&self) -> Result<Tried, Error> {
        let asker = self.upgrader.asker(self.pinned_code.server);
        match self.prepare(&self.strict_options(), self.in_tree(&without_secrets(self.start), &asker)?) {
            Ok(launch) => {
                asker.tell("asking the new code for its tools, in a sandbox with no secrets");
                self.run_without_secrets(&launch, &asker)
            }
            Err(error) => {
                asker.tell(&format!("the new version has to run to be listed, and has no sandbox: {error}"));
                Ok(Tried::NeedsYes(TrialState::NoSandbox))
            }
        }
    }

    /// After a yes to what `agreed` says. A person is asked before it gets any more than that.
    pub fn after_yes(&self, agreed: &TrialState) -> Result<Vec<Observation>, Error> {
        let (approver, asker) = (self.upgrader.approver, self.upgrader.asker(self.pinned_code.server));
        // Its install has then had no sandbox, and its entry's variables.
        let has_run = self.code.package.install_scripts;
        let mut outcome = if let TrialState::NeedsInstall(_) = agreed {
            self.in_sandbox()?
        } else {
            Tried::NeedsYes(agreed.clone())
        };
        if let Tried::NeedsYes(TrialState::NoSandbox) = outcome {
            if *agreed != TrialState::NoSandbox
                && !has_run
                && !approver.agrees(Question::TryWithoutSandbox)?
            {
                return Err(Error::new(
                    "it stays as it is, because the new version was not run",
                    "if you trust that release, run this again and answer y",
                ));
            }
            let spec = self.in_tree(&without_secrets(self.start), &asker)?;
            self.log();
            outcome = self.run_without_secrets(
                &self.prepare(&Options { sandbox: false, ..self.strict_options() }, spec)?,
                &asker,
            )?;
        }
        if let Tried::Listed(observations) = outcome {
            return Ok(observations);
        }
        if *agreed != TrialState::NeedsMore && !has_run && !approver.agrees(Question::TryWithSecrets)? {
            return Err(Error::new(
                "it stays as it is, because the new version was not listed",
                "if it needs a secret or the network, run this again and answer y, or add --yes",
            ));
        }
        asker.tell("listing it as its client would start it");
        self.list_plainly(&asker).map_err(|error| match error {
            Error::Other(problem) if !self.code.skipped_scripts().is_empty() => {
                let next = "if it needs its install scripts, which were not run, run this again with --allow-scripts";
                Error::new(problem.cause, next)
            }
            error => error,
        })
    }

    /// A run in the strict sandbox is left out: it has no secret and no network, and nobody has agreed to anything.
    fn log(&self) {
        let (Upgrader { context, approver, .. }, package) = (self.upgrader, &self.code.package);
        let logged = context.log_trial(self.pinned_code.server, package, self.pinned_code.tree_text(package));
        let _ = logged.inspect_err(|it| approver.tell(it));
    }

    fn strict_options(&self) -> Options {
        let (allow_read, notify) = (self.paths_in_arguments(), self.start.options.notify.clone());
        Options { clean_env: true, sandbox: true, allow_read, notify, ..Options::default() }
    }

    fn run_without_secrets(&self, launch: &ReadyLaunch, asker: &InstallAsker) -> Result<Tried, Error> {
        let failure = match self.run(launch) {
            Err(Error::Other(problem)) => problem,
            outcome => return outcome.map(Tried::Listed),
        };
        asker.tell(&format!("it cannot list that way: {failure}"));
        asker.tell("it may need a secret or the network, or this release may be broken");
        Ok(Tried::NeedsYes(TrialState::NeedsMore))
    }

    fn list_plainly(&self, asker: &InstallAsker) -> Result<Vec<Observation>, Error> {
        let mut options = Options { allow_daemon: false, ..self.start.options.clone() };
        options
            .allow_read
            .iter_mut()
            .chain(&mut options.allow_write)
            .for_each(|path| *path = self.whole(path));
        let launch = self.prepare(&options, self.in_tree(&self.start.spec, asker)?)?;
        self.log();
        let observations = self.run(&launch)?;
        if observations.iter().any(|seen| launch.has_secret_in(&seen.surface.to_json().to_string())) {
            return Err(Error::new(
                "its new definitions repeat a secret that it was given",
                "report that to its maintainers",
            ));
        }
        Ok(observations)
    }

    /// What the server writes to stderr is kept back, and shown only if it fails.
    fn in_tree(&self, spec: &CommandSpec, asker: &InstallAsker) -> Result<CommandSpec, Error> {
        let request = PackageRequest::of(spec).map_err(CodeError::from)?.ok_or(CodeError::OtherVersion)?;
        let spec = self.pinned_code.install(&request, self.code, asker)?;
        Ok(CommandSpec { stderr: Some(Arc::new(tempfile::tempfile().map_err(Error::no_resources)?)), ..spec })
    }

    fn prepare(&self, options: &Options, spec: CommandSpec) -> Result<ReadyLaunch, Error> {
        let PinnedPackages { store, server } = self.pinned_code;
        let launcher =
            Launcher { store, server, options, lock: None, home: None, observer: Arc::new(NoObserver) };
        Ok(launcher.prepare(Spec::Command(spec))?)
    }

    fn whole(&self, path: &Path) -> PathBuf {
        self.start.spec.cwd.clone().unwrap_or_default().join(in_user_home(path.into()))
    }

    /// A server such as mcp-server-git looks at its folder before it answers. It may read that, and cannot pass it on.
    fn paths_in_arguments(&self) -> Vec<PathBuf> {
        let arguments = self.start.request().map(|request| words(request.parts().1)).unwrap_or_default();
        let store = self.pinned_code.store.home().real_path().unwrap_or_default();
        let real = |word: &String| {
            self.whole(word.rsplit('=').next().filter(|it| !it.is_empty())?.as_ref()).real_path().ok()
        };
        let is_harmless =
            |path: &PathBuf| path.is_dir() && !store.starts_with(path) && !path.starts_with(&store);
        arguments.iter().filter_map(real).filter(is_harmless).collect()
    }

    fn run(&self, launch: &ReadyLaunch) -> Result<Vec<Observation>, Error> {
        let CommandSpec { code: tree, stderr, .. } = launch.spec().command().cloned().unwrap_or_default();
        let data = self.pinned_code.data(&self.code.package);
        let listed = data.leaving_no_data(&tree.unwrap_or_default(), || self.probe(launch))?;
        if let (Err(_), Some(stderr)) = (&listed, stderr) {
            self.quote_last_lines(&stderr, &launch.secrets);
        }
        listed
    }

    fn probe(&self, launch: &ReadyLaunch) -> Result<Vec<Observation>, Error> {
        let Self { pinned_code: PinnedPackages { store, server }, pin, .. } = *self;
        let (scope, known) = (self.start.options.tool_scope(), Some(pin.approved().clone()));
        let stateless = store.read(|now| Ok(now.about(&server.id).stateless))?;
        let probe = Probe {
            label: server.handle(),
            launch,
            store,
            known,
            scope,
            prompt_bodies: if self.start.options.pin_prompts {
                ContentMode::Renewed
            } else {
                ContentMode::Ignored
            },
            app_pages: ContentMode::Renewed,
            timeout: self.upgrader.timeout,
            settle: Settle::Briefly,
            audience: self.upgrader.context.audience,
        };
        let mut observations = Vec::<Observation>::new();
        for client in pin.trust().variants.iter().map(|variant| &variant.client) {
            if !observations.iter().any(|seen| seen.client == *client) {
                let seen = probe.list(Profile::Like { client, stateless })?.last;
                let surface = for_review(&seen.surface, pin.approved(), &probe.scope);
                observations.push(Observation { surface, client: client.clone(), ..seen });
            }
        }
        Ok(observations)
    }

    /// The end of what the server wrote to stderr, which is where it says why it failed.
    fn quote_last_lines(&self, mut said: &File, secrets: &KnownSecrets) {
        let mut bytes = Vec::new();
        let is_cut = said.seek(SeekFrom::End(-LAST_BYTES)).is_ok() || said.rewind().is_err();
        let _ = said.read_to_end(&mut bytes);
        let text = secrets.hidden_in(&String::from_utf8_lossy(&bytes));
        // A line that is cut could begin with the end of a secret.
        let lines: Vec<_> = text.lines().skip(is_cut.into()).filter(|line| !line.trim().is_empty()).collect();
        self.upgrader.approver.quote(&lines[lines.len().saturating_sub(LAST_LINES)..]);
    }
}
