//! Reads each server of a config as it is now, and sets that against the lock.

use std::collections::BTreeMap;

use super::Args;
use super::assessment::{Assessment, Status};
use super::configured::Configured;
use crate::advice::Problem;
use crate::cli::error::Error;
use crate::cli::{Context, console};
use crate::clients::secrets::Given;
use crate::lockfile::{
    Code, Contents, LOCK_AGAIN, LockError, Locked, Resolving, Spelling, swapped, trees_folder,
};
use crate::proxy::{Probe, Profile};
use crate::surface::{Digest, PackageTree, Surface, ToolScope};
use crate::upstream::Spec;

pub struct Survey<'a> {
    pub args: &'a Args,
    pub context: &'a Context,
    /// The trees resolved so far.
    pub trees: BTreeMap<Digest, String>,
}

impl Survey<'_> {
    pub fn compare(&mut self, name: &str, server: &Configured, old: Option<&Locked>) -> Assessment {
        self.refuse_to_run(name, server, old).unwrap_or_else(|| self.run_and_compare(name, server, old))
    }

    /// A check runs nothing that the lock does not already allow: the config may come from a pull request.
    fn refuse_to_run(&self, name: &str, server: &Configured, old: Option<&Locked>) -> Option<Assessment> {
        let (check, wrap) = (self.args.check, format!("run `{}`", self.args.wrap_command()));
        let (status, cause, next) = match old {
            _ if !server.is_genuine() => {
                let cause = "it is started through a program that is called mcp-pin and is not this one";
                (if check { Status::Changed } else { Status::Unreadable }, cause, wrap.as_str())
            }
            _ if !check => return None,
            None => (Status::Added, "it is in the config and not in the lock", LOCK_AGAIN),
            Some(old) if !old.is_of(&server.entry) => {
                return Some(Assessment::of_entry(name, old, &Spelling::of(&server.entry)));
            }
            Some(_) if self.args.require_wrapped && !server.is_under(&self.args.lock) => {
                (Status::Unwrapped, "clients start it without this lock", wrap.as_str())
            }
            Some(_) => return None,
        };
        Some(Assessment::of_problem(name, status, Problem::new(cause, next)))
    }

    fn run_and_compare(&mut self, name: &str, server: &Configured, old: Option<&Locked>) -> Assessment {
        match self.read(name, server, old) {
            Ok(new) => Assessment::between(name, old, new, |code| self.contents(code).into_keys().collect()),
            Err(error) => {
                let differs = matches!(
                    error,
                    Error::Lock(LockError::Changed(_) | LockError::Altered(_) | LockError::File { .. })
                );
                let status = if differs && self.args.check { Status::Changed } else { Status::Unreadable };
                Assessment::of_problem(name, status, Problem::of(&error, &self.context.commands.about(name)))
            }
        }
    }

    fn contents(&self, code: &Code) -> Contents {
        let Some(package) = &code.package else { return Contents::new() };
        let tree = self
            .trees
            .get(&package.tree)
            .cloned()
            .or_else(|| package.read_tree(&trees_folder(&self.args.lock)).ok());
        package.contents(&tree.unwrap_or_default())
    }

    fn code(
        &mut self,
        name: &str,
        spelling: &Spelling,
        spec: &Spec,
        old: Option<&Locked>,
    ) -> Result<Code, Error> {
        let Spec::Command(spec) = spec else { return Ok(Code::none()) };
        let args = self.args;
        let is_named = |names: &[String]| names.iter().any(|it| it == name);
        let upgrade =
            args.upgrade.as_ref().is_some_and(|only| only.as_deref().is_none_or(|only| only == name));
        // What was allowed for one package is not allowed for the next, nor after an upgrade that names the server.
        let is_same_launch = |old: &&Locked| old.target.launch() == spelling.target.launch();
        let allowed = old
            .filter(|_| !upgrade || args.upgrade == Some(None))
            .filter(is_same_launch)
            .map(|old| &old.code);
        if is_named(&args.definitions_only) || allowed.is_some_and(|code| code.definitions_only) {
            return Ok(Code::none());
        }
        let had_scripts =
            allowed.and_then(|code| code.package.as_ref()).is_some_and(|package| package.install_scripts);
        let resolving = Resolving {
            old: old.and_then(|old| old.code.package.as_ref()),
            upgrade,
            install_scripts: is_named(&args.allow_scripts) || had_scripts,
            published_before: args.cooldown,
            trees: &mut self.trees,
        };
        Ok(Code::pin(spelling.target.command(), spec, resolving)?)
    }

    fn read(&mut self, name: &str, server: &Configured, old: Option<&Locked>) -> Result<Locked, Error> {
        let (args, spec) = (self.args, server.spec(name, false)?);
        let (spelling, code) = match old.filter(|_| args.check) {
            Some(old) => (old.spelling(), old.code.clone()),
            None => {
                let spelling = Spelling::of(&server.entry);
                if spelling.hides_origin() {
                    let next = "write the origin out, and keep the secret in a variable of its own";
                    return Err(Error::new(
                        "its URL's origin cannot be locked without the secret beside it",
                        next,
                    ));
                }
                (spelling.clone(), self.code(name, &spelling, &spec, old)?)
            }
        };
        let (before, after) =
            (old.map(|old| self.contents(&old.code)).unwrap_or_default(), self.contents(&code));
        if let Some(release) = swapped(&before, &after) {
            let next = "find out why; to accept it, take this server out of the lock and run `mcp-pin lock`";
            return Err(Error::new(
                format!("the registry now serves other bytes for {release} than were locked"),
                next,
            ));
        }
        let tree = |package: &PackageTree| {
            self.trees
                .get(&package.tree)
                .cloned()
                .map_or_else(|| package.read_tree(&trees_folder(&args.lock)), Ok)
        };
        let tree = code.package.as_ref().map(tree).transpose()?;
        if let Some((package, tree)) = code.package.as_ref().zip(tree.as_ref()).filter(|_| before != after) {
            mention_skipped_scripts(name, package, tree);
        }
        let spec = code.prepare(spec, &args.lock, tree.as_deref(), &self.context.store)?;
        let (known, gets_bodies) = (old.map(Locked::approved), server.pins_prompts());
        let probe = Probe {
            // A check is of what the lock speaks of.
            lists_skills: !args.check || old.is_none_or(|old| old.knows_skills),
            gets_bodies,
            label: name,
            spec: &spec,
            store: &self.context.store,
            known: known.clone(),
            scope: ToolScope::default(),
            timeout: args.timeout,
        };
        let secrets = Given::to(&spec);
        let list = |profile: Profile, place: usize| -> Result<Surface, Error> {
            let mut seen = probe.list(profile)?.surface;
            if let Some(known) = known.as_ref().filter(|_| gets_bodies) {
                seen = known.with_bodies(seen);
            }
            if secrets.any_in(&seen.to_json().to_string()) {
                let next = "report that to its maintainers; it cannot be locked";
                return Err(Error::new("its definitions repeat a secret that it was given", next));
            }
            // Keeping the old bytes keeps the lock still under a server that shuffles its lists.
            let unchanged = old
                .map(|old| old.surfaces()[place])
                .filter(|it| it.unordered_digest() == seen.unordered_digest());
            Ok(unchanged.cloned().unwrap_or(seen))
        };
        Ok(Locked::new(name, spelling, code, list(Profile::Bare, 0)?, list(Profile::Capable, 1)?))
    }
}

fn mention_skipped_scripts(name: &str, package: &PackageTree, tree: &str) {
    let scripted = package.scripted(tree);
    if !package.install_scripts && !scripted.is_empty() {
        console::report(&format!(
            "{name}: the install scripts of {} are not run; if it needs them, use --allow-scripts {name}",
            scripted.join(", ")
        ));
    }
}
