//! `mcp-pin lock`

mod allowlist;
mod assessment;
mod between;
mod configured;
mod facts;
mod listing;
mod project;
mod report;
mod survey;
mod write;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use self::assessment::{Assessment, Status};
pub use self::between::diff;
use self::configured::{Configured, configured};
use self::project::Project;
pub use self::report::Format;
use self::report::Report;
use self::survey::Locking;
use super::code_pins::Asker;
use super::{console, values};
use crate::base::advice::Problem;
use crate::base::exit;
use crate::base::text::{count, did_you_mean, shell_word};
use crate::ops::{Context, Error, Outcome};
use crate::options::{PROJECT_POLICY, Policies, seconds};
use crate::packages::{USUAL_COOLDOWN_HOURS, installed};
use crate::store::Server;
use crate::trust::lock::{Host, LOCK_AGAIN, LOCK_FILE, Locked};

#[derive(clap::Args)]
pub struct Args {
    /// Only this config; can be repeated [default: every client's in the repository]
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,
    /// The lock
    #[arg(long, value_name = "FILE", default_value = LOCK_FILE)]
    lock: PathBuf,
    /// Change nothing, and exit 42 if anything differs from the lock
    #[arg(long, conflicts_with_all = ["install", "upgrade", "definitions_only", "allow_scripts"])]
    check: bool,
    /// How --check reports [default: text]
    #[arg(long, requires = "check")]
    format: Option<Format>,
    /// With --check, also fail if a config starts a server without this lock
    #[arg(long, requires = "check")]
    require_wrapped: bool,
    /// Short for --format json
    #[arg(long, requires = "check", conflicts_with = "format")]
    json: bool,
    /// Only install the locked packages, so that the first start needs no network
    #[arg(long, conflicts_with_all = ["upgrade", "definitions_only", "allow_scripts"])]
    install: bool,
    /// Only print the administrator's allowlist that admits this client's locked entries and no others
    #[arg(long, value_name = "CLIENT", conflicts_with_all = ["check", "install", "upgrade", "definitions_only", "allow_scripts"])]
    allowlist: Option<allowlist::Client>,
    /// Resolve the versions of this server, or of all, afresh
    #[arg(long, value_name = "SERVER", num_args = 0..=1)]
    upgrade: Option<Option<String>>,
    /// Take no release younger than this: hours, or an age such as 7d [default: mcp-pin.toml's, else 72h]
    #[arg(long, value_name = "AGE", value_parser = values::cooldown)]
    cooldown: Option<Timestamp>,
    /// Lock this server's definitions but not its code; can be repeated
    #[arg(long, value_name = "SERVER")]
    definitions_only: Vec<String>,
    /// Let this server's packages run their install scripts; can be repeated
    #[arg(long, value_name = "SERVER")]
    allow_scripts: Vec<String>,
    /// The time for a server's greeting, and for one listing
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    timeout: Duration,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

impl Args {
    fn only_reads(&self) -> bool {
        self.check || self.install || self.allowlist.is_some()
    }

    fn wrap_command(&self) -> String {
        let word = |path: &PathBuf| shell_word(&path.to_string_lossy());
        let configs: String = self.config.iter().map(|path| format!(" --config {}", word(path))).collect();
        format!("mcp-pin wrap{configs} --lock {}", word(&self.lock))
    }
}

pub fn run(context: &Context, args: Args) -> Outcome {
    let project = Project::of(&args)?;
    let servers = configured(&project)?;
    require_named_servers(&args, &servers)?;
    if let Some(client) = args.allowlist {
        return allowlist::print(client, &project, &servers, &args);
    }
    let policies = Policies::read(Some(&context.store))?;
    if args.install {
        return install(context, &project, &policies, &servers);
    }
    console::report_problems(&Vec::from_iter(servers.iter().flat_map(Configured::plain_secrets)));
    let shown_in_lock = project.old.launches().filter(|(_, it)| it.spelling.may_show_a_secret());
    console::report_problems(&Vec::from_iter(shown_in_lock.map(|(name, _)| {
        let cause = format!("the lock has an argument of {name} in plain text that may be a secret");
        Problem::new(cause, "run `mcp-pin lock`, which keeps only a digest, and if it is one, rotate it")
    })));
    let hours = project.policy.cooldown_hours().unwrap_or(USUAL_COOLDOWN_HOURS);
    let usual =
        || Timestamp::now().saturating_sub(SignedDuration::from_hours(hours.into())).unwrap_or_default();
    let (cooldown, trees, read) = (args.cooldown.unwrap_or_else(usual), BTreeMap::new(), Vec::new());
    let mut survey = Locking { args: &args, context, project: &project, policies, cooldown, trees, read };
    let mut assessments =
        Vec::from_iter(Assessment::of_project(facts::of_project(&project.old, &project.new_lock())));
    for (number, server) in servers.iter().enumerate() {
        console::report(&format!("reading {} ({} of {})", server.name, number + 1, servers.len()));
        assessments.push(survey.compare(server));
    }
    assessments.extend(removed(&project, &servers, args.check));
    assessments.extend(out_of_reach(&project, args.check));
    Assessment::tell_apart(&mut assessments);
    if !args.check {
        return write::write(assessments, &survey);
    }
    let report = Report::of_check(&assessments, &project.lock, &args.wrap_command());
    report.print(args.format.unwrap_or(if args.json { Format::Json } else { Format::Text }))?;
    Ok(report.status())
}

fn require_named_servers(args: &Args, servers: &[Configured]) -> Result<(), Error> {
    let mut known: Vec<_> = servers.iter().map(|it| it.name.as_str()).collect();
    known.dedup();
    let mut named = args.upgrade.iter().flatten().chain(&args.definitions_only).chain(&args.allow_scripts);
    named.find(|name| !known.contains(&name.as_str())).map_or(Ok(()), |unknown| {
        let cause = format!("no config has a server called \"{unknown}\"{}", did_you_mean(unknown, &known));
        Err(Error::new(cause, format!("name one of: {}", known.join(", "))))
    })
}

/// The launches that a config has lost, unless what another has become shows that.
fn removed(project: &Project, servers: &[Configured], is_check: bool) -> Vec<Assessment> {
    let next = if is_check { LOCK_AGAIN } else { "write the lock to drop it" };
    let assess = |(name, old): (&str, &Locked)| {
        let namesakes = || servers.iter().filter(|it| it.name == name);
        let is_compared =
            |it: &Configured| it.before(&project.old.servers[name]).is_some_and(|it| std::ptr::eq(it, old));
        let is_lost =
            |config: &&String| project.covers(config) && !namesakes().any(|it| it.configs().contains(config));
        let configs: Vec<_> = old.configs.iter().filter(is_lost).cloned().collect();
        let is_shown = namesakes().any(is_compared) && (project.is_whole || configs.is_empty());
        let problem = Problem::new("it is in the lock and not in the config", next);
        (!is_shown && !configs.is_empty())
            .then(|| Assessment { configs, ..Assessment::of_problem(name, Status::Removed, problem) })
    };
    project.old.launches().filter_map(assess).collect()
}

/// What would keep the lock from applying as it reads.
fn out_of_reach(project: &Project, is_check: bool) -> Vec<Assessment> {
    let status = if is_check { Status::Changed } else { Status::Unreadable };
    let rival = |path: &PathBuf| {
        let next = format!("delete it, or list its folder under `exclude` in {PROJECT_POLICY}");
        let problem = Problem::new("a client in that folder finds this lock in place of the project's", next);
        Assessment::of_problem(&path.to_string_lossy(), status, problem)
    };
    project.rivals.iter().map(rival).collect()
}

fn install(context: &Context, project: &Project, policies: &Policies, servers: &[Configured]) -> Outcome {
    installed::discard_altered(&context.store)?;
    let (denied, mut trees) = (policies.denied().and(&project.old.denied(&project.lock)), Vec::new());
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
        let host = Host {
            store: &context.store,
            server: &Server::named(name),
            denied: &denied,
            person: &Asker::about(name),
        };
        locked.code.prepare(server.spec(true)?, &project.site(&locked.setup), None, host)?;
        trees.push((name, package));
    }
    let home = context.store.home().display();
    console::say(format!("{} installed in {home}.", count(trees.len(), "package tree")))?;
    Ok(exit::OK)
}
