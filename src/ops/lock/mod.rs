//! Compares a project's servers with its lock, and writes the lock anew.

mod allowlist;
mod assessment;
mod configured;
mod diff;
mod facts;
mod listing;
mod project;
mod read;
mod write;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

pub use self::allowlist::{AllowlistClient, allowlist};
pub use self::assessment::{Assessment, LockStatus};
pub use self::configured::{ConfiguredLaunch, configured};
pub use self::diff::compare_locks;
pub use self::project::Project;
use self::read::ServerReader;
use super::{Approver, Context, Error, InstallAsker};
use crate::base::advice::Problem;
use crate::base::text::did_you_mean;
use crate::core::surface::Digest;
use crate::launch::upstream::Spec;
use crate::options::{PROJECT_POLICY, Policies};
use crate::packages::installed::{self, TreeOwner};
use crate::packages::{DenyList, TreeText};
use crate::store::Server;
use crate::trust::lock::{LOCK_AGAIN, LockError, LockedLaunch, trees_folder};

/// What was asked of this run. `mcp-pin lock --help` says what each means.
pub struct LockSettings {
    pub check: bool,
    pub require_wrapped: bool,
    /// The inner `None` is for every server.
    pub upgrade: Option<Option<String>>,
    /// Nothing published after this is taken.
    pub cooldown: Timestamp,
    pub definitions_only: Vec<String>,
    pub allow_scripts: Vec<String>,
    pub timeout: Duration,
}

pub struct Locker<'a> {
    pub context: &'a Context,
    pub approver: &'a dyn Approver,
    pub project: &'a Project,
    pub policies: Policies,
    pub settings: &'a LockSettings,
}

/// How each server stands to the lock.
pub struct LockPlan {
    pub assessments: Vec<Assessment>,
    /// The text of each tree that was resolved.
    trees: BTreeMap<Digest, String>,
}

impl LockSettings {
    pub fn require_known_names(&self, servers: &[ConfiguredLaunch]) -> Result<(), Error> {
        let mut known: Vec<_> = servers.iter().map(|it| it.name.as_str()).collect();
        known.dedup();
        let mut named =
            self.upgrade.iter().flatten().chain(&self.definitions_only).chain(&self.allow_scripts);
        named.find(|name| !known.contains(&name.as_str())).map_or(Ok(()), |unknown| {
            let cause =
                format!("no config has a server called \"{unknown}\"{}", did_you_mean(unknown, &known));
            Err(Error::new(cause, format!("name one of: {}", known.join(", "))))
        })
    }
}

impl Locker<'_> {
    /// Starts and lists each server that may be started.
    pub fn plan(&self, servers: &[ConfiguredLaunch]) -> LockPlan {
        let Self { approver, project, settings, .. } = *self;
        approver.warn(&Vec::from_iter(servers.iter().flat_map(ConfiguredLaunch::plain_secrets)));
        let shown_in_lock = project.old.launches().filter(|(_, it)| it.redacted.may_show_a_secret());
        approver.warn(&Vec::from_iter(shown_in_lock.map(|(name, _)| {
            let cause = format!("the lock has an argument of {name} in plain text that may be a secret");
            Problem::new(cause, "run `mcp-pin lock`, which keeps only a digest, and if it is one, rotate it")
        })));
        let mut reader = ServerReader { locker: self, trees: BTreeMap::new(), read: Vec::new() };
        let mut assessments =
            Vec::from_iter(Assessment::of_project(facts::of_project(&project.old, &project.new_lock())));
        for (number, server) in servers.iter().enumerate() {
            approver.tell(&format!("reading {} ({} of {})", server.name, number + 1, servers.len()));
            assessments.push(reader.compare(server));
        }
        assessments.extend(removed(project, servers, settings.check));
        assessments.extend(out_of_reach(project, settings.check));
        Assessment::tell_apart(&mut assessments);
        LockPlan { assessments, trees: reader.trees }
    }

    /// Installs the locked trees, and says how many there are.
    pub fn install(&self, servers: &[ConfiguredLaunch]) -> Result<usize, Error> {
        let Self { context, approver, project, .. } = *self;
        installed::discard_altered(&context.store)?;
        let (denied, mut trees) =
            (self.policies.denied().and(&project.old.denied(&project.lock)), Vec::new());
        for (name, locked) in project.old.launches() {
            let is_asked_for = locked.configs.iter().any(|it| project.covers(it));
            let Some(package) =
                locked.code.package.as_ref().filter(|it| is_asked_for && !trees.contains(&(name, *it)))
            else {
                continue;
            };
            let server = servers.iter().find(|it| it.name == name && it.has_entry_of(locked));
            let server = server.ok_or_else(|| {
                Error::new(format!("the config and the lock disagree on {name}"), "run `mcp-pin lock`")
            })?;
            let tree = &mut || package.read_tree(&trees_folder(&project.lock));
            self.prepare(name, locked, server.spec(true, approver)?, &denied, tree)?;
            trees.push((name, package));
        }
        Ok(trees.len())
    }

    /// The launch that runs exactly the locked code, as a session would have it.
    fn prepare(
        &self,
        name: &str,
        locked: &LockedLaunch,
        spec: Spec,
        denied: &DenyList,
        tree: TreeText,
    ) -> Result<Spec, LockError> {
        let (store, server, code) = (&self.context.store, &Server::named(name), &locked.code);
        match &code.package {
            Some(package) => package.require_allowed(denied, &spec.target(), &mut *tree)?,
            None => denied.require_allowed(&spec.target(), None)?,
        }
        let spec = code.check(spec, &self.project.site(&locked.setup), store)?;
        code.install(
            spec,
            tree,
            TreeOwner::under_lock(store, server),
            &InstallAsker::about(self.approver, name),
        )
    }
}

/// The launches that a config has lost, unless what another has become shows that.
fn removed(project: &Project, servers: &[ConfiguredLaunch], is_check: bool) -> Vec<Assessment> {
    let next = if is_check { LOCK_AGAIN } else { "write the lock to drop it" };
    let assess = |(name, old): (&str, &LockedLaunch)| {
        let same_name = || servers.iter().filter(|it| it.name == name);
        let is_compared = |it: &ConfiguredLaunch| {
            it.before(&project.old.servers[name]).is_some_and(|it| std::ptr::eq(it, old))
        };
        let is_lost =
            |config: &&String| project.covers(config) && !same_name().any(|it| it.configs().contains(config));
        let configs: Vec<_> = old.configs.iter().filter(is_lost).cloned().collect();
        let is_shown = same_name().any(is_compared) && (project.is_whole || configs.is_empty());
        let problem = Problem::new("it is in the lock and not in the config", next);
        (!is_shown && !configs.is_empty())
            .then(|| Assessment { configs, ..Assessment::of_problem(name, LockStatus::Removed, problem) })
    };
    project.old.launches().filter_map(assess).collect()
}

/// What would keep the lock from applying as it reads.
fn out_of_reach(project: &Project, is_check: bool) -> Vec<Assessment> {
    let status = if is_check { LockStatus::Changed } else { LockStatus::Unreadable };
    let rival = |path: &PathBuf| {
        let next = format!("delete it, or list its folder under `exclude` in {PROJECT_POLICY}");
        let problem = Problem::new("a client in that folder finds this lock in place of the project's", next);
        Assessment::of_problem(&path.to_string_lossy(), status, problem)
    };
    project.rivals.iter().map(rival).collect()
}
