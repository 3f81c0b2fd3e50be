//! Lists a version that nobody has approved yet. It gets no secret and, where the system has one, a sandbox.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Args;
use super::no_secrets::without_secrets;
use crate::base::advice::{Commands, Problem};
use crate::base::paths::in_user_home;
use crate::base::text::{Style, shorten};
use crate::cli::code_pins::{Asker, Start};
use crate::cli::console;
use crate::core::gate::PromptBodies;
use crate::core::surface::{CodePin, Sighting};
use crate::launch::keychain;
use crate::launch::runner::words;
use crate::launch::sandbox::{Grants, Sandbox, Setting, Unwitnessed};
use crate::launch::secrets::Given;
use crate::launch::upstream::{CommandSpec, Spec};
use crate::ops::Error;
use crate::ops::audit::guarded_files;
use crate::packages::{Person, Request};
use crate::proxy::{Probe, Profile, Settle};
use crate::store::{Pin, for_review};
use crate::trust::code_pin::{CodeError, OwnCode};

const RUN_UNCONFINED: &str = "Run it as you, with none of its entry's secrets? It can read your files. [y/N]";
const LAST_BYTES: i64 = 2000;
const LAST_LINES: usize = 8;

pub struct Trial<'a> {
    pub args: &'a Args,
    pub own: OwnCode<'a>,
    pub start: &'a Start,
    pub pin: &'a Pin,
    pub code: &'a CodePin,
}

impl Trial<'_> {
    /// What each client that the pin knows is shown, as it is put to a person.
    pub fn list(&self) -> Result<Vec<Sighting>, Error> {
        let asker = Asker::about(self.own.server.handle());
        let mut spec = self.in_tree(&without_secrets(self.start), &asker)?;
        spec.kept_env = Some(Vec::new());
        let grants = Grants { read: self.paths_in_arguments(), ..Grants::default() };
        let sandbox = self.confine(&grants, &mut spec);
        match &sandbox {
            Ok(_) => asker.tell("listing the new version in a sandbox, with no secrets"),
            Err(problem) => {
                asker
                    .tell(&format!("the new version has to run to be listed, and has no sandbox: {problem}"));
                if !self.args.yes && !console::agrees(RUN_UNCONFINED)? {
                    return Err(Error::new(
                        "it stays as it is, because the new version was not run",
                        "if you trust that release, run this again and answer y",
                    ));
                }
            }
        }
        let failure = match self.run(spec) {
            Err(Error::Other(problem)) => problem,
            outcome => return outcome,
        };
        asker.tell(&format!("it cannot list that way: {failure}"));
        asker.tell("it may need a secret or the network, or this release may be broken");
        if !self.args.yes
            && !console::agrees("Run the new version as its client would, with any secrets? [y/N]")?
        {
            return Err(Error::new(
                "it stays as it is, because the new version was not listed",
                "if it needs a secret or the network, run this again and answer y",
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

    fn list_plainly(&self, asker: &Asker) -> Result<Vec<Sighting>, Error> {
        let (options, mut spec) = (&self.start.options, self.in_tree(&self.start.spec, asker)?);
        for name in &options.secret {
            spec.env.push((name.into(), keychain::get(self.own.server, name)?.into()));
        }
        spec.kept_env = options.kept_env();
        let secrets = Given::to(&Spec::Command(spec.clone())).and_inherited();
        let whole = |paths: Vec<PathBuf>| paths.iter().map(|path| self.whole(path)).collect();
        let grants = options.grants().map(|it| Grants {
            read: whole(it.read),
            write: whole(it.write),
            hosts: it.hosts,
        });
        let _sandbox = grants.map(|grants| self.confine(&grants, &mut spec)).transpose()?;
        let sightings = self.run(spec)?;
        if sightings.iter().any(|seen| secrets.any_in(&seen.surface.to_json().to_string())) {
            return Err(Error::new(
                "its new definitions repeat a secret that it was given",
                "report that to its maintainers",
            ));
        }
        Ok(sightings)
    }

    fn in_tree(&self, spec: &CommandSpec, asker: &Asker) -> Result<CommandSpec, CodeError> {
        self.own.install(&Request::of(spec)?.ok_or(CodeError::OtherVersion)?, self.code, asker)
    }

    fn confine(&self, grants: &Grants, spec: &mut CommandSpec) -> Result<Sandbox, Problem> {
        let guarded = &|| guarded_files(&self.start.options, None);
        let setting =
            Setting { store: self.own.store.home(), home: None, guarded, witness: Arc::new(Unwitnessed) };
        let sandbox = Sandbox::prepare(grants, spec, setting);
        sandbox.map_err(|error| Problem::of(&error, &Commands::default()))
    }

    fn whole(&self, path: &Path) -> PathBuf {
        self.start.spec.cwd.clone().unwrap_or_default().join(in_user_home(path.into()))
    }

    /// A server such as mcp-server-git looks at its folder before it answers. It may read that, and cannot pass it on.
    fn paths_in_arguments(&self) -> Vec<PathBuf> {
        let arguments = self.start.request().map(|request| words(request.parts().1)).unwrap_or_default();
        let store = self.own.store.home().canonicalize().unwrap_or_default();
        let real = |word: &String| {
            self.whole(word.rsplit('=').next().filter(|it| !it.is_empty())?.as_ref()).canonicalize().ok()
        };
        let is_harmless =
            |path: &PathBuf| path.is_dir() && !store.starts_with(path) && !path.starts_with(&store);
        arguments.iter().filter_map(real).filter(is_harmless).collect()
    }

    fn run(&self, mut spec: CommandSpec) -> Result<Vec<Sighting>, Error> {
        let said = Arc::new(tempfile::tempfile().map_err(Error::no_resources)?);
        spec.stderr = Some(said.clone());
        let (tree, spec) = (spec.code.clone().unwrap_or_default(), Spec::Command(spec));
        let listed = self.own.data(&self.code.package).leaving_no_data(&tree, || self.probe(&spec))?;
        listed.inspect_err(|_| show_last_words(&said, &Given::to(&spec)))
    }

    fn probe(&self, spec: &Spec) -> Result<Vec<Sighting>, Error> {
        let Self { own: OwnCode { store, server }, pin, .. } = *self;
        let (scope, known) = (self.start.options.tool_scope(), Some(pin.approved().clone()));
        let stateless = store.read(|now| Ok(now.about(&server.id).stateless))?;
        let probe = Probe {
            label: server.handle(),
            spec,
            store,
            known,
            scope,
            prompt_bodies: if self.start.options.pin_prompts {
                PromptBodies::Renewed
            } else {
                PromptBodies::Ignored
            },
            timeout: self.args.timeout,
            settle: Settle::Briefly,
        };
        let mut sightings = Vec::<Sighting>::new();
        for client in pin.trust().variants.iter().map(|variant| &variant.client) {
            if !sightings.iter().any(|seen| seen.client == *client) {
                let seen = probe.list(Profile::Like { client, stateless })?.last;
                let surface = for_review(&seen.surface, pin.approved(), &probe.scope);
                sightings.push(Sighting { surface, client: client.clone(), ..seen });
            }
        }
        Ok(sightings)
    }
}

/// The end of what the server wrote to stderr, which is where it says why it failed.
fn show_last_words(mut said: &File, secrets: &Given) {
    let mut bytes = Vec::new();
    let is_cut = said.seek(SeekFrom::End(-LAST_BYTES)).is_ok() || said.rewind().is_err();
    let _ = said.read_to_end(&mut bytes);
    let text = secrets.hidden_in(&String::from_utf8_lossy(&bytes));
    // A line that is cut could begin with the end of a secret.
    let lines: Vec<_> = text.lines().skip(is_cut.into()).filter(|line| !line.trim().is_empty()).collect();
    console::print_to_stderr(|page| {
        for line in &lines[lines.len().saturating_sub(LAST_LINES)..] {
            page.wrapped("  | ", "  | ", &[Style::Faint.of(shorten(line, 300))]);
        }
    });
}
