//! What is wrong with each entry, and how to fix it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::status::{Shared, status_of};
use super::tree::check_tree;
use super::unwrapped::{explain, wrap_step};
use super::{CodeStatus, EntryStatus, Finding, FindingKind, ServerEntry, stale_grants, ways_out};
use crate::base::advice::{Advice, Commands, Problem};
use crate::base::text::{did_you_mean, shell_word};
use crate::base::variables::has_variable;
use crate::clients::history::WrapHistory;
use crate::clients::secrets::secrets_of;
use crate::clients::{
    Config, ConfigSet, EntryRole, Machine, grants_showing, is_stale_copy, plugin_of_copy, skipped_read_grants,
};
use crate::launch::runner::{Ecosystem, Target, storable_name, without_prefix};
use crate::launch::sandbox::Sandbox;
use crate::launch::upstream::passes_clean_env;
use crate::options::{OptionSource, Options, OptionsError};
use crate::store::Store;
use crate::trust::{ResolveError, resolve_entry_with, store_of};

pub struct Inspector<'a> {
    pub store: &'a Store,
    pub commands: &'a Commands,
    pub config_set: &'a ConfigSet,
    pub history: &'a WrapHistory,
    pub shared: Shared<'a>,
    /// The command that wraps each config. Only git can tell whether that is under a lock.
    pub wrap_steps: HashMap<PathBuf, String>,
    pub findings: Vec<Finding>,
}

impl Inspector<'_> {
    pub fn inspect_all(mut self) -> (Vec<ServerEntry>, Vec<Finding>) {
        let mut servers = Vec::new();
        for config in &self.config_set.configs {
            servers.extend((0..config.entries().len()).filter_map(|index| self.inspect(config, index)));
            let finding = |problem| Finding::in_file(&config.location, FindingKind::UnknownPlace, problem);
            self.findings.extend(config.doubts().iter().map(|doubt| finding(doubt.problem())));
        }
        self.find_shared_secrets(&servers);
        self.check_policies(&servers);
        (servers, self.findings)
    }

    /// `None` for an entry that another one speaks for.
    fn inspect(&mut self, config: &Config, index: usize) -> Option<ServerEntry> {
        let (location, entry, part) =
            (&config.location, &config.entries()[index], self.config_set.part(config, index));
        let (wrapper, earlier) = (entry.wrapper(), self.findings.len());
        let mut it = ServerEntry {
            location: location.clone(),
            entry: entry.clone(),
            pinned_name: entry.pinned_name(),
            in_force: None,
            target: entry.target(),
            status: EntryStatus::Unwrapped,
            waiting: None,
            disabled: Default::default(),
            newer_release: None,
            lacks_advisories: false,
            has_pin: false,
            lock_entry: None,
            code: CodeStatus::Unpinned,
            not_pinned: BTreeSet::new(),
            notes: BTreeSet::new(),
            findings: Vec::new(),
        };
        let has_users_config =
            |it: &Config| it.location.users_client().is_some_and(|it| Some(it) == location.client);
        match part {
            EntryRole::Replaced if self.config_set.configs.iter().any(has_users_config) => return None,
            EntryRole::Replaced | EntryRole::Off => {
                return Some(ServerEntry { status: EntryStatus::Off, ..it });
            }
            EntryRole::Adjusts => {
                self.check_secrets(&it);
                return None;
            }
            EntryRole::Outdated | EntryRole::Orphaned | EntryRole::Starts => {}
        }
        let commands = self.commands;
        let wrap = &self
            .wrap_steps
            .entry(location.path.clone())
            .or_insert_with(|| wrap_step(location, commands))
            .clone();
        match &wrapper {
            Some(wrapper) => {
                it.status = self.check_wrapped(&mut it);
                let program = wrapper.filled_program(&location.project_folder());
                if has_variable(wrapper.program)
                    && Machine::this().cannot_fill_home(location, wrapper.program)
                {
                    let message = "mcp-pin's path starts with a variable that a client here does not fill in";
                    self.note(&it, FindingKind::MissingBinary, message, wrap);
                } else if is_missing(&program.to_string_lossy(), &it) {
                    self.note(
                        &it,
                        FindingKind::MissingBinary,
                        "mcp-pin is no longer where the entry says",
                        wrap,
                    );
                } else if is_stale_copy(&program) {
                    let message = "it is started through a copy of another release of mcp-pin than this one";
                    self.note(&it, FindingKind::StaleBinary, message, wrap);
                } else if !wrapper.is_trusted_in(location) {
                    it.status = EntryStatus::Unknown;
                    self.note(
                        &it,
                        FindingKind::OtherBinary,
                        "it is started through a program that is called mcp-pin and is not this one",
                        wrap,
                    );
                }
            }
            None => {
                let method = self.config_set.remedy_here(config, index, self.store.home());
                let problem = explain(location, entry, &method, self.history, wrap, self.commands);
                self.findings.push(Finding::about(&it, FindingKind::Unwrapped, problem));
                self.findings.extend(check_tree(&mut it, self.store, commands));
                self.check_unwrapped_is_allowed(&it);
            }
        }
        if it.status == EntryStatus::Off && part == EntryRole::Starts {
            // Its plugin is off for this project alone, and the others need the copy.
            self.findings.truncate(earlier);
            return Some(it);
        }
        // One that no longer starts has that as its finding.
        if matches!(part, EntryRole::Outdated | EntryRole::Orphaned) && it.status != EntryStatus::Off {
            self.note_stale_copy(&it);
        }
        if it.is_local() {
            self.check_command(&it);
        }
        self.check_secrets(&it);
        Some(ServerEntry { findings: self.findings[earlier..].into(), ..it })
    }

    fn check_unwrapped_is_allowed(&mut self, it: &ServerEntry) {
        let denied = self.shared.files.policies(self.store).map(|it| it.denied()).unwrap_or_default();
        let filled = it.entry.filled(&it.location, &it.entry.project_folder(&it.location));
        if let Some(Err(Problem { cause, next })) = filled.map(|it| denied.check(&it.spec.target(), None)) {
            self.note(
                it,
                FindingKind::Denied,
                &format!("{cause}; nothing stops it, since it is not wrapped"),
                &next,
            );
        }
    }

    fn note_stale_copy(&mut self, it: &ServerEntry) {
        let plugin = plugin_of_copy(&it.entry).unwrap_or_default();
        let message = format!("it is a copy from {plugin}, which no longer starts it this way");
        self.note(it, FindingKind::StaleCopy, &message, &self.commands.run("wrap"));
    }

    fn check_secrets(&mut self, it: &ServerEntry) {
        for secret in secrets_of(&it.entry) {
            let fix = "move it to the keychain with `mcp-pin secret set` and --secret, and rotate it if the file was ever shared";
            let in_argument = format!("have the server read it from a variable, {fix}");
            let fix = if secret.place.starts_with("argument") && it.is_local() { &in_argument } else { fix };
            self.note(
                it,
                FindingKind::PlaintextSecret,
                &format!("{} holds a secret in plain text", secret.place),
                fix,
            );
        }
    }

    fn note(&mut self, it: &ServerEntry, kind: FindingKind, message: &str, fix: &str) {
        self.findings.push(Finding::about(it, kind, Problem::new(message, fix)));
    }

    fn check_wrapped(&mut self, it: &mut ServerEntry) -> EntryStatus {
        if it.pinned_name.is_none() {
            let message = "it has no --name, so each edit of its arguments makes it another server";
            self.note(it, FindingKind::Unnamed, message, "add --name NAME to its arguments");
        }
        let store = &store_of(&it.entry, self.store);
        let is_usual = store.home() == self.store.home();
        let commands = if is_usual { self.commands.clone() } else { Commands::for_home(Some(store.home())) };
        let resolved = match resolve_entry_with(&self.shared.files, self.store, &it.location, &it.entry) {
            Ok(resolved) => resolved,
            Err(error) => {
                let is_policys = matches!(error, ResolveError::Options(OptionsError::Policy { .. }));
                let kind = if is_policys { FindingKind::BrokenPolicy } else { FindingKind::BadOptions };
                self.findings.push(Finding::about(it, kind, Problem::of(&error, &commands)));
                return EntryStatus::Unknown;
            }
        };
        it.in_force = Some(resolved.in_force.clone());
        self.check_options(it);
        it.notes.extend(skipped_read_grants(resolved.options()));
        let checked = status_of(it, &resolved, store, &self.shared, &commands);
        self.findings.extend(check_tree(it, store, &commands));
        checked.unwrap_or_else(|(status, kind, problem)| {
            self.findings.push(Finding::about(it, kind, problem));
            status
        })
    }

    fn check_options(&mut self, it: &ServerEntry) {
        let Some(in_force) = &it.in_force else { return };
        let options = &in_force.options;
        for problem in stale_grants(it.name(), in_force, self.commands) {
            self.findings.push(Finding::about(it, FindingKind::MissingPath, problem));
        }
        // Under a lock, `not-as-locked` says so.
        let by_machine = in_force.overruled.iter().filter(|it| it.is_of_entry() && !it.is_by_lock());
        for overruled in by_machine {
            let fix = format!(
                "ask whoever keeps that file, or {}",
                self.commands.run(&format!(
                    "wrap --server {} --unset {}",
                    shell_word(it.name()),
                    overruled.name()
                ))
            );
            self.note(it, FindingKind::OverruledOption, &overruled.to_string(), &fix);
        }
        if options.sandbox {
            self.check_sandbox(it, options);
        }
        // `wrap --clean-env` lets an entry's own variables pass. A policy cannot know them.
        let cleans =
            options.clean_env && matches!(in_force.source_of("clean-env"), Some(OptionSource::Policy { .. }));
        for (name, _) in
            it.entry.env.iter().filter(|(name, _)| cleans && !passes_clean_env(name, &options.env))
        {
            let message = format!("its entry sets {name}, which the policy's clean-env keeps from it");
            let fix = "add the variable to the policy's `env`, or wrap the entry with --clean-env";
            self.note(it, FindingKind::WithheldVariable, &message, fix);
        }
    }

    fn check_sandbox(&mut self, it: &ServerEntry, options: &Options) {
        if let Err(error) = Sandbox::try_out() {
            self.note(
                it,
                FindingKind::NoSandboxHere,
                &format!("it does not start, because {error}"),
                &error.next_step(self.commands),
            );
        }
        for path in grants_showing(store_of(&it.entry, self.store).home(), options) {
            let message = format!("it cannot start: {} would show mcp-pin's store", it.portable(path));
            self.note(
                it,
                FindingKind::BadOptions,
                &message,
                "grant only the folders in it that the server needs",
            );
        }
        for path in ways_out(&it.location, &it.entry, options) {
            let message =
                format!("it may write {}, which is run or obeyed outside its sandbox", it.portable(path));
            self.note(
                it,
                FindingKind::SandboxWayOut,
                &message,
                "take that grant off, or do not count on this sandbox",
            );
        }
        let has_runner = it.target.as_ref().is_some_and(Target::runs_package);
        if has_runner && !options.pin_code && options.lock.is_none() && options.allow_net.is_empty() {
            let fix = self.commands.run(&format!("wrap --server {} --pin-code", shell_word(it.name())));
            self.note(
                it,
                FindingKind::CodeNotPinned,
                "its runner cannot fetch it from inside the sandbox",
                &fix,
            );
        }
    }

    /// Finds a policy that no entry has shown to be broken, and a table for a name that is one letter off.
    fn check_policies(&mut self, servers: &[ServerEntry]) {
        let policies = match self.shared.files.policies(self.store) {
            Ok(policies) => policies,
            Err(_) if self.findings.iter().any(|it| it.kind == FindingKind::BrokenPolicy) => return,
            Err(error) => {
                return self
                    .findings
                    .push(Finding::new(FindingKind::BrokenPolicy, Problem::of(&error, self.commands)));
            }
        };
        let pinned = self.store.read(|now| now.servers()).unwrap_or_default();
        let pinned = pinned.iter().filter_map(|server| server.name.as_deref());
        let names: Vec<_> = servers.iter().map(ServerEntry::name).chain(pinned).collect();
        let known = HashSet::<_>::from_iter(&names);
        for (name, path) in policies.named_servers().filter(|(name, _)| !known.contains(name)) {
            let hint = did_you_mean(name, &names);
            let message =
                format!("{} has options for \"{name}\", and no server is called that{hint}", path.display());
            let problem = Problem::new(message, "use the name that the server is pinned under");
            self.findings
                .extend((!hint.is_empty()).then(|| Finding::new(FindingKind::UnusedPolicy, problem)));
        }
    }

    fn check_command(&mut self, it: &ServerEntry) {
        if let Some(program) = without_prefix(it.command())
            .first()
            .filter(|program| it.entry.obstacle.is_none() && is_missing(program, it))
        {
            let message = format!("`{}` is not found", storable_name(program));
            self.note(it, FindingKind::MissingBinary, &message, "install it, or give its full path");
        }
        let is_held_still = it.has_pinned_tree() || matches!(it.code, CodeStatus::Pending);
        let own = it.own_packages().iter().filter(|_| !is_held_still).map(|package| (package.clone(), true));
        let behind = it.packages_behind().into_iter().map(|package| (package, false));
        for (package, is_own) in own.chain(behind).filter(|(package, _)| package.floats()) {
            let can_be_pinned =
                is_own && package.ecosystem != Ecosystem::Container && !it.has(|options| options.pin_code);
            let other_way = if can_be_pinned { "wrap it with --pin-code, or " } else { "" };
            let message = format!("{} has no exact version, so any start can run new code", package.name);
            let who = if it.location.plugin().is_some() { "ask its maker to " } else { "" };
            self.note(
                it,
                FindingKind::FloatingVersion,
                &message,
                &format!("{other_way}{who}write it as {}", package.exact_form()),
            );
        }
    }

    fn find_shared_secrets(&mut self, servers: &[ServerEntry]) {
        let (mut holders, mut seen) = (BTreeMap::<String, Vec<&ServerEntry>>::new(), BTreeSet::new());
        for server in servers.iter().filter(|it| it.status != EntryStatus::Off) {
            for secret in secrets_of(&server.entry) {
                // One server in several clients is still one server.
                if seen.insert((secret.value.clone(), &server.entry.name, server.launch())) {
                    holders.entry(secret.value).or_default().push(server);
                }
            }
        }
        let names =
            |holders: Vec<&ServerEntry>| holders.iter().map(|it| it.name()).collect::<Vec<_>>().join(", ");
        let mut shared: Vec<_> =
            holders.into_values().filter(|holders| holders.len() > 1).map(names).collect();
        shared.sort();
        for names in shared {
            let fix = "give each server a secret of its own, so that one can be revoked alone";
            let message = format!("one secret is given to several servers: {names}");
            self.findings.push(Finding::new(FindingKind::SharedSecret, Problem::new(message, fix)));
        }
    }
}

/// False where only the client can tell: a variable, or a path relative to its working directory.
fn is_missing(program: &str, ServerEntry { entry, location, .. }: &ServerEntry) -> bool {
    let is_relative = program.contains(['/', '\\']) && !Path::new(program).is_absolute();
    let own_path = entry.env.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH")).map(|(_, path)| path);
    if is_relative || has_variable(program) || own_path.is_some_and(|path| path.contains('$')) {
        return false;
    }
    entry.launch_place(location).find_program(program).is_none()
}
