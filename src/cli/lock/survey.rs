//! Reads each server of the configs as it is now, and sets that against the lock.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::assessment::{Assessment, Status};
use super::configured::{Configured, Place};
use super::listing::Listing;
use super::project::Project;
use super::{Args, facts};
use crate::base::advice::Problem;
use crate::cli::code_pins::Asker;
use crate::cli::console;
use crate::clients::repository::config_order;
use crate::core::surface::{Digest, Kind, PackageTree, Surface};
use crate::launch::runner::Invocation;
use crate::launch::upstream::{CommandSpec, Spec};
use crate::ops::{Context, Error};
use crate::options::{InForce, Policies, ProxyLine};
use crate::packages::data::ServerData;
use crate::packages::{Contents, Denied, PackageError, Request, swapped};
use crate::store::Server;
use crate::trust::lock::{Code, Host, LOCK_AGAIN, LockError, Locked, Resolving, Setup, Shown, trees_folder};

pub struct Locking<'a> {
    pub args: &'a Args,
    pub context: &'a Context,
    pub project: &'a Project,
    pub policies: Policies,
    /// Nothing published after this is taken.
    pub cooldown: Timestamp,
    /// The trees resolved so far.
    pub trees: BTreeMap<Digest, String>,
    /// The launches read so far.
    pub read: Vec<(String, Locked)>,
}

impl<'a> Locking<'a> {
    fn launches_of(&self, name: &str) -> &'a [Locked] {
        self.project.old.launches_of(name)
    }

    pub fn compare(&mut self, server: &Configured) -> Assessment {
        let old = server.before(self.launches_of(&server.name));
        let assessment = self.refuse_to_run(server, old).unwrap_or_else(|| self.run_and_compare(server, old));
        Assessment { wrapped: server.is_under(&self.project.lock), configs: server.configs(), ..assessment }
    }

    /// A check runs nothing that the lock does not already allow: the config may come from a pull request.
    fn refuse_to_run(&self, server: &Configured, old: Option<&Locked>) -> Option<Assessment> {
        let (check, wrap) = (self.args.check, format!("run `{}`", self.args.wrap_command()));
        let unusable = if check { Status::Changed } else { Status::Unreadable };
        let has_its_configs = |old: &Locked| !self.project.is_whole || old.configs == server.configs();
        let (status, cause, next) = match (old, &server.setup) {
            _ if !server.places.iter().all(Place::is_genuine) => {
                let cause = "it is started through a program that is called mcp-pin and is not this one";
                (unusable, cause, wrap.as_str())
            }
            (_, Err(Problem { cause, next })) => (unusable, cause.as_str(), next.as_str()),
            _ if !check => return None,
            (None, _) => (Status::Added, "it is in the config and not in the lock", LOCK_AGAIN),
            (Some(old), Ok((setup, _))) if !server.is_as_in(old) || !has_its_configs(old) => {
                let configs = if has_its_configs(old) { old.configs.clone() } else { server.configs() };
                let facts = facts::of_entry(Some(old), &configs, &server.spelling, setup);
                let problem = Problem::new(
                    "its entry or its part of mcp-pin.toml is not what the lock has",
                    LOCK_AGAIN,
                );
                return Some(Assessment {
                    facts,
                    ..Assessment::of_problem(&server.name, Status::Changed, problem)
                });
            }
            _ if self.args.require_wrapped && !server.is_under(&self.project.lock) => {
                (Status::Unwrapped, "clients start it without this lock", wrap.as_str())
            }
            _ => return None,
        };
        Some(Assessment::of_problem(&server.name, status, Problem::new(cause, next)))
    }

    fn run_and_compare(&mut self, server: &Configured, old: Option<&Locked>) -> Assessment {
        let name = &server.name;
        match self.read(server, old) {
            Ok(new) => {
                self.read.push((name.clone(), new.clone()));
                let known = (old, self.launches_of(name).first());
                Assessment::between(name, known, new, |code| self.contents(code))
            }
            Err(error) => {
                let error = if let Error::Package(error) = error { Error::Lock(error.into()) } else { error };
                let differs = matches!(
                    error,
                    Error::Lock(
                        LockError::Changed(_)
                            | LockError::File { .. }
                            | LockError::Package(
                                PackageError::Altered(_)
                                    | PackageError::EditedTreeFile(_)
                                    | PackageError::Denied(_)
                            )
                    )
                );
                let status = if differs && self.args.check { Status::Changed } else { Status::Unreadable };
                Assessment::of_problem(name, status, Problem::of(&error, &self.context.commands.about(name)))
            }
        }
    }

    fn tree(&self, package: &PackageTree) -> Result<String, PackageError> {
        let resolved = self.trees.get(&package.tree).cloned();
        resolved.map_or_else(|| package.read_tree(&trees_folder(&self.project.lock)), Ok)
    }

    fn contents(&self, code: &Code) -> Option<Contents> {
        code.package.as_ref().map_or(Some(Contents::new()), |it| Some(it.contents(&self.tree(it).ok()?)))
    }

    fn is_upgraded(&self, name: &str) -> bool {
        self.args.upgrade.as_ref().is_some_and(|only| only.as_deref().is_none_or(|only| only == name))
    }

    fn code(
        &mut self,
        server: &Configured,
        setup: &Setup,
        (spec, denied): (&Spec, &Denied),
        old: Option<&Locked>,
    ) -> Result<Code, Error> {
        let Spec::Command(spec) = spec else { return Ok(Code::none()) };
        let (args, name, target) = (self.args, &server.name, &server.spelling.target);
        let is_named = |names: &[String]| names.contains(name);
        // Launches of one name that ask for the same packages run the same tree.
        let asked = |it: &Locked| Invocation::of(it.spelling.target.command()).map(|it| it.packages);
        let is_kin = |it: &&Locked| {
            it.spelling.target.launch() == target.launch()
                && asked(it) == Invocation::of(target.command()).map(|it| it.packages)
        };
        let just_read =
            self.read.iter().filter(|(read, _)| read == name).map(|(_, it)| it).find(is_kin).cloned();
        let old = old.filter(is_kin).or(self.launches_of(name).iter().find(is_kin)).or(old);
        let upgrade = self.is_upgraded(name) && just_read.is_none();
        let old = just_read.as_ref().or(old);
        // What was allowed for one package is not allowed for the next, nor after an upgrade that names the server.
        let allowed = old
            .filter(|_| !upgrade || args.upgrade == Some(None))
            .filter(|old| old.spelling.target.launch() == target.launch())
            .map(|old| &old.code);
        let stays_unpinned = allowed.is_some_and(|code| code.definitions_only) && setup.files.is_empty();
        if is_named(&args.definitions_only) || stays_unpinned {
            return Ok(Code::none());
        }
        let had_scripts =
            allowed.and_then(|code| code.package.as_ref()).is_some_and(|package| package.install_scripts);
        let is_denied = |package: &PackageTree| package.is_denied(denied, target, || self.tree(package));
        let resolving = Resolving {
            is_old_denied: old.and_then(|old| old.code.package.as_ref()).is_some_and(is_denied),
            old: old.map(|old| &old.code),
            upgrade,
            install_scripts: is_named(&args.allow_scripts) || had_scripts,
            published_before: self.cooldown,
            trees: &mut self.trees,
        };
        Ok(Code::pin(target.command(), spec, &self.project.site(setup), resolving)?)
    }

    /// As a session on this machine would have them.
    fn in_force(&self, setup: &Setup, line: &ProxyLine) -> Result<InForce, Error> {
        let team = self.project.site(setup).team(line, self.project.policy.denied())?;
        Ok(self.policies.merge(line, Some(&team))?)
    }

    /// What is to be locked, with its code. `shown` is still to be filled in.
    fn pin(
        &mut self,
        server: &Configured,
        setup: &Setup,
        (spec, denied): (&Spec, &Denied),
        old: Option<&Locked>,
    ) -> Result<Locked, Error> {
        let spelling = server.spelling.clone();
        if spelling.hides_origin() {
            let next = "write the origin out, and keep the secret in a variable of its own";
            return Err(Error::new("its URL's origin cannot be locked without the secret beside it", next));
        }
        if let Some(word) = spelling.word_that_is_all_hidden(server.entry()) {
            let cause = format!("its argument {word} cannot be locked without the secret in it");
            return Err(Error::new(cause, "put a variable in the secret's place"));
        }
        let code = self.code(server, setup, (spec, denied), old)?.with_notifier(&self.project.site(setup))?;
        let mut configs = server.configs();
        // A run that is of some configs only leaves the launch its others.
        let others = old.filter(|old| server.is_as_in(old)).into_iter().flat_map(|old| &old.configs);
        configs.extend(others.filter(|it| !self.project.covers(it)).cloned());
        configs.sort_by_key(|it| config_order(it));
        Ok(Locked { configs, spelling, setup: setup.clone(), code, shown: Shown::default() })
    }

    fn read(&mut self, server: &Configured, old: Option<&Locked>) -> Result<Locked, Error> {
        let (args, name, spec) = (self.args, &server.name, server.spec(false)?);
        let (setup, line) = server.setup.as_ref().map_err(Clone::clone)?;
        let checked = old.filter(|_| args.check);
        let InForce { options, denied, .. } = self.in_force(checked.map_or(setup, |it| &it.setup), line)?;
        denied.admit_with_any_tree(&spec.target()).map_err(PackageError::Denied)?;
        let new = checked.cloned().map_or_else(|| self.pin(server, setup, (&spec, &denied), old), Ok)?;
        let before = old.and_then(|old| self.contents(&old.code)).unwrap_or_default();
        let after = self.contents(&new.code).unwrap_or_default();
        if let Some(release) = swapped(&before, &after) {
            let next = "find out why; to accept it, take this server out of the lock and run `mcp-pin lock`";
            return Err(Error::new(
                format!("the registry now serves other bytes for {release} than were locked"),
                next,
            ));
        }
        let tree = new.code.package.as_ref().map(|package| self.tree(package)).transpose()?;
        if let Some((package, tree)) =
            new.code.package.as_ref().zip(tree.as_ref()).filter(|_| before != after)
        {
            mention_skipped_scripts(name, package, tree);
            if let Spec::Command(spec) = &spec
                && let Some(request) = Request::of(spec)?
            {
                let lowered = request.why_lowered(&package.name, &before, &after, self.cooldown);
                lowered.iter().for_each(|why| console::report(&format!("{name}: {why}")));
            }
        }
        let is_new_release = old.is_some_and(|old| {
            (old.code.package.as_ref().map(|it| it.tree), &old.code.image)
                != (new.code.package.as_ref().map(|it| it.tree), &new.code.image)
        });
        // A launch that was read a moment ago has been asked about. It also stands for the old one, so that text which
        // varies is locked once.
        let twin = self.read.iter().find(|(read, it)| read == name && it.code == new.code).map(|(_, it)| it);
        if is_new_release && !options.sandbox && twin.is_none() && !args.yes {
            console::report(&format!("{name} has new code, {}, which has to run to be listed", new.code));
            console::confirm("Run it as you, with no sandbox? [y/N]", false)?;
        }
        let (store, held) = (&self.context.store, &new.setup);
        let is_same_code = |it: &&Locked| it.code.runs_as(&new.code) && !self.is_upgraded(name);
        let steady = old.filter(is_same_code).or(twin);
        let host = Host { store, server: &Server::named(name), denied: &denied, person: &Asker::about(name) };
        let listing = Listing {
            name,
            spec: new.code.prepare(spec, &self.project.site(held), tree.as_deref(), host)?,
            store,
            lock: &self.project.lock,
            denials: Default::default(),
            options: &options,
            old: steady.or(old).map(|it| &it.shown),
            is_same_code: steady.is_some(),
            varying: &held.varying,
            settle: self.project.policy.reading(name).settle,
            gets_bodies: setup.options.is_on("pin-prompts"),
            timeout: args.timeout,
            may_run_plainly: (args.yes || args.check).into(),
        };
        let mut shown = match (&new.code.package, &listing.spec) {
            (Some(package), Spec::Command(CommandSpec { code: Some(tree), .. })) => {
                ServerData { owner: host.owner(), package: &package.name }
                    .leaving_no_data(tree, || listing.shown())??
            }
            _ => listing.shown()?,
        };
        // Whether a start is seen to be late is a matter of timing, and no difference unless it shows other text.
        let is_news = |early: &Surface| Kind::CORE.iter().any(|&kind| !early[kind].is_empty());
        shown.early.take_if(|early| checked.is_some_and(|it| it.shown.early.is_none()) && !is_news(early));
        Ok(Locked { shown, ..new })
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
