//! Reads each server of the configs as it is now, and sets that against the lock.

use std::collections::BTreeMap;

use super::configured::ConfigEntry;
use super::listing::Listing;
use super::{Assessment, ConfiguredLaunch, LockStatus, Locker, facts};
use crate::base::advice::Problem;
use crate::clients::repository::config_order;
use crate::core::surface::{Digest, Kind, PackageTree, Surface};
use crate::launch::upstream::{CommandSpec, Spec};
use crate::ops::{Error, Question, require_yes};
use crate::options::Options;
use crate::packages::data::ServerData;
use crate::packages::installed::TreeOwner;
use crate::packages::{DenyList, PackageDiff, PackageError, PackageRequest, TreeContents};
use crate::store::Server;
use crate::trust::lock::{
    LOCK_AGAIN, LockError, LockedCode, LockedLaunch, LockedSetup, LockedSurfaces, ResolveOptions,
    trees_folder,
};

pub struct ServerReader<'a> {
    pub locker: &'a Locker<'a>,
    /// The trees resolved so far.
    pub trees: BTreeMap<Digest, String>,
    /// The launches read so far.
    pub read: Vec<(String, LockedLaunch)>,
}

impl<'a> ServerReader<'a> {
    fn launches_of(&self, name: &str) -> &'a [LockedLaunch] {
        self.locker.project.old.launches_of(name)
    }

    pub fn compare(&mut self, server: &ConfiguredLaunch) -> Assessment {
        let old = server.before(self.launches_of(&server.name));
        let assessment = self.refuse_to_run(server, old).unwrap_or_else(|| self.run_and_compare(server, old));
        Assessment {
            wrapped: server.is_under(&self.locker.project.lock),
            configs: server.configs(),
            ..assessment
        }
    }

    /// A check runs nothing that the lock does not already allow: the config may come from a pull request.
    fn refuse_to_run(&self, server: &ConfiguredLaunch, old: Option<&LockedLaunch>) -> Option<Assessment> {
        let (check, wrap) =
            (self.locker.settings.check, format!("run `{}`", self.locker.project.wrap_command));
        let unusable = if check { LockStatus::Changed } else { LockStatus::Unreadable };
        let has_its_configs =
            |old: &LockedLaunch| !self.locker.project.is_whole || old.configs == server.configs();
        let (status, cause, next) = match (old, &server.setup) {
            _ if !server.places.iter().all(ConfigEntry::is_genuine) => {
                let cause = "it is started through a program that is called mcp-pin and is not this one";
                (unusable, cause, wrap.as_str())
            }
            (_, Err(Problem { cause, next })) => (unusable, cause.as_str(), next.as_str()),
            _ if !check => return None,
            (None, _) => (LockStatus::Added, "it is in the config and not in the lock", LOCK_AGAIN),
            (Some(old), Ok((setup, _))) if !server.is_as_in(old) || !has_its_configs(old) => {
                let configs = if has_its_configs(old) { old.configs.clone() } else { server.configs() };
                let facts = facts::of_entry(Some(old), &configs, &server.redacted, setup);
                let problem = Problem::new(
                    "its entry or its part of mcp-pin.toml is not what the lock has",
                    LOCK_AGAIN,
                );
                return Some(
                    Assessment::of_problem(&server.name, LockStatus::Changed, problem).with_facts(facts),
                );
            }
            _ if self.locker.settings.require_wrapped && !server.is_under(&self.locker.project.lock) => {
                (LockStatus::Unwrapped, "clients start it without this lock", wrap.as_str())
            }
            _ => return None,
        };
        Some(Assessment::of_problem(&server.name, status, Problem::new(cause, next)))
    }

    fn run_and_compare(&mut self, server: &ConfiguredLaunch, old: Option<&LockedLaunch>) -> Assessment {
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
                let status = if differs && self.locker.settings.check {
                    LockStatus::Changed
                } else {
                    LockStatus::Unreadable
                };
                Assessment::of_problem(
                    name,
                    status,
                    Problem::of(&error, &self.locker.context.commands.about(name)),
                )
            }
        }
    }

    fn tree(&self, package: &PackageTree) -> Result<String, PackageError> {
        let resolved = self.trees.get(&package.tree).cloned();
        resolved.map_or_else(|| package.read_tree(&trees_folder(&self.locker.project.lock)), Ok)
    }

    fn contents(&self, code: &LockedCode) -> Option<TreeContents> {
        code.package.as_ref().map_or(Some(TreeContents::new()), |it| Some(it.contents(&self.tree(it).ok()?)))
    }

    fn is_upgraded(&self, name: &str) -> bool {
        self.locker
            .settings
            .upgrade
            .as_ref()
            .is_some_and(|only| only.as_deref().is_none_or(|only| only == name))
    }

    fn code(
        &mut self,
        server: &ConfiguredLaunch,
        setup: &LockedSetup,
        (spec, denied): (&Spec, &DenyList),
        old: Option<&LockedLaunch>,
    ) -> Result<LockedCode, Error> {
        let Spec::Command(spec) = spec else { return Ok(LockedCode::none()) };
        let (settings, name, target) = (self.locker.settings, &server.name, &server.redacted.target);
        let is_named = |names: &[String]| names.contains(name);
        // Launches of one name that ask for the same packages run the same tree.
        let is_kin = |it: &&LockedLaunch| {
            it.redacted.target.launch() == target.launch()
                && it.redacted.target.packages() == target.packages()
        };
        let just_read =
            self.read.iter().filter(|(read, _)| read == name).map(|(_, it)| it).find(is_kin).cloned();
        let old = old.filter(is_kin).or(self.launches_of(name).iter().find(is_kin)).or(old);
        let upgrade = self.is_upgraded(name) && just_read.is_none();
        let old = just_read.as_ref().or(old);
        // What was allowed for one package is not allowed for the next, nor after an upgrade that names the server.
        let allowed = old
            .filter(|_| !upgrade || settings.upgrade == Some(None))
            .filter(|old| old.redacted.target.launch() == target.launch())
            .map(|old| &old.code);
        let stays_unpinned = allowed.is_some_and(|code| code.definitions_only) && setup.files.is_empty();
        if is_named(&settings.definitions_only) || stays_unpinned {
            return Ok(LockedCode::none());
        }
        let had_scripts =
            allowed.and_then(|code| code.package.as_ref()).is_some_and(|package| package.install_scripts);
        let is_denied = |package: &PackageTree| package.is_denied(denied, target, || self.tree(package));
        let resolving = ResolveOptions {
            is_old_denied: old.and_then(|old| old.code.package.as_ref()).is_some_and(is_denied),
            old: old.map(|old| &old.code),
            upgrade,
            install_scripts: is_named(&settings.allow_scripts) || had_scripts,
            published_before: self.locker.settings.cooldown,
            trees: &mut self.trees,
        };
        Ok(LockedCode::pin(target, spec, &self.locker.project.site(setup), resolving)?)
    }

    /// What is to be locked, with its code. `shown` is still to be filled in.
    fn pin(
        &mut self,
        server: &ConfiguredLaunch,
        setup: &LockedSetup,
        (spec, denied): (&Spec, &DenyList),
        old: Option<&LockedLaunch>,
    ) -> Result<LockedLaunch, Error> {
        let redacted = server.redacted.clone();
        if redacted.hides_origin() {
            let next = "write the origin out, and keep the secret in a variable of its own";
            return Err(Error::new("its URL's origin cannot be locked without the secret beside it", next));
        }
        if let Some(word) = redacted.word_that_is_all_hidden(server.entry()) {
            let cause = format!("its argument {word} cannot be locked without the secret in it");
            return Err(Error::new(cause, "put a variable in the secret's place"));
        }
        let code =
            self.code(server, setup, (spec, denied), old)?.with_notifier(&self.locker.project.site(setup))?;
        let mut configs = server.configs();
        // A run that is of some configs only leaves the launch its others.
        let others = old.filter(|old| server.is_as_in(old)).into_iter().flat_map(|old| &old.configs);
        configs.extend(others.filter(|it| !self.locker.project.covers(it)).cloned());
        configs.sort_by_key(|it| config_order(it));
        Ok(LockedLaunch { configs, redacted, setup: setup.clone(), code, shown: LockedSurfaces::default() })
    }

    fn read(&mut self, server: &ConfiguredLaunch, old: Option<&LockedLaunch>) -> Result<LockedLaunch, Error> {
        let locker @ Locker { approver, project, policies, settings, .. } = self.locker;
        let (name, spec) = (&server.name, server.spec(false, *approver)?);
        let (setup, line) = server.setup.as_ref().map_err(Clone::clone)?;
        let checked = old.filter(|_| settings.check);
        // As a session on this machine would have them.
        let lock_layer = project.site(checked.map_or(setup, |it| &it.setup)).lock_layer(line)?;
        let (options, denied) = (
            policies.merge(line, Some(&lock_layer))?.options,
            policies.denied().and(project.policy.denied()),
        );
        denied.check_with_any_tree(&spec.target()).map_err(PackageError::Denied)?;
        let new = checked.cloned().map_or_else(|| self.pin(server, setup, (&spec, &denied), old), Ok)?;
        let before = old.and_then(|old| self.contents(&old.code)).unwrap_or_default();
        let main = new.code.package.as_ref().map_or("", |it| &it.name);
        let diff = PackageDiff::between(main, &before, &self.contents(&new.code).unwrap_or_default());
        if let Some(release) = diff.swapped.first() {
            let next = "find out why; to accept it, take this server out of the lock and run `mcp-pin lock`";
            return Err(Error::new(
                format!("the registry now serves other bytes for {release} than were locked"),
                next,
            ));
        }
        let tree =
            new.code.package.as_ref().map(|package| self.tree(package)).transpose()?.unwrap_or_default();
        if let Some((package, command)) =
            new.code.package.as_ref().zip(spec.command()).filter(|_| !diff.is_empty())
        {
            let lowered = PackageRequest::of(command)?.map(|it| it.why_lowered(&diff, settings.cooldown));
            let remarks =
                skipped_scripts(name, package, &tree).into_iter().chain(lowered.into_iter().flatten());
            remarks.for_each(|remark| approver.tell(&format!("{name}: {remark}")));
        }
        let is_new_release = old.is_some_and(|old| {
            (old.code.package.as_ref().map(|it| it.tree), &old.code.image)
                != (new.code.package.as_ref().map(|it| it.tree), &new.code.image)
        });
        // A launch that was read a moment ago has been asked about. It also stands for the old one, so that text which
        // varies is locked once.
        let twin = self.read.iter().find(|(read, it)| read == name && it.code == new.code).map(|(_, it)| it);
        if is_new_release && !options.sandbox && twin.is_none() {
            approver.tell(&format!("{name} has new code, {}, which has to run to be listed", new.code));
            require_yes(approver.decide(Question::RunNewCode)?)?;
        }
        let is_same_code = |it: &&LockedLaunch| it.code.runs_as(&new.code) && !self.is_upgraded(name);
        let steady = old.filter(is_same_code).or(twin);
        let listing = Listing {
            locker,
            name,
            spec: locker.prepare(name, &new, spec, &denied, &mut || Ok(tree.clone()))?,
            // The keychain is one person's, and a lock is written and checked without it.
            options: Options { secret: Vec::new(), allow_daemon: false, ..options },
            old: steady.or(old).map(|it| &it.shown),
            is_same_code: steady.is_some(),
            varying: &new.setup.varying,
            settle: project.policy.reading(name).settle,
            gets_bodies: setup.options.is_on("pin-prompts"),
            may_run_plainly: settings.check.into(),
            denials: Default::default(),
        };
        let mut shown = match (&new.code.package, &listing.spec) {
            (Some(package), Spec::Command(CommandSpec { code: Some(tree), .. })) => {
                let server = &Server::named(name);
                let owner = TreeOwner::under_lock(&locker.context.store, server);
                ServerData { owner, package: &package.name }.leaving_no_data(tree, || listing.shown())??
            }
            _ => listing.shown()?,
        };
        // Whether a start is seen to be late is a matter of timing, and no difference unless it shows other text.
        let is_news = |early: &Surface| Kind::CORE.iter().any(|&kind| !early[kind].is_empty());
        shown.early.take_if(|early| checked.is_some_and(|it| it.shown.early.is_none()) && !is_news(early));
        Ok(LockedLaunch { shown, ..new })
    }
}

fn skipped_scripts(name: &str, package: &PackageTree, tree: &str) -> Option<String> {
    let scripted = package.scripted(tree).join(", ");
    (!package.install_scripts && !scripted.is_empty()).then(|| {
        format!("the install scripts of {scripted} are not run; if it needs them, use --allow-scripts {name}")
    })
}
