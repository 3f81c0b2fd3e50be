//! `mcp-pin lock`

mod check;
mod write;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use self::check::{Format, Report};
use super::terminal::Terminal;
use super::upgrade::write_changed_lines;
use super::values::Cooldown;
use super::{Outcome, console, pager, values};
use crate::base::exit;
use crate::base::text::{count, shell_word};
use crate::ops::Context;
use crate::ops::lock::{
    AllowlistClient, LockSettings, LockVersion, Locker, Project, Resolution, allowlist, compare_locks,
    configured,
};
use crate::options::{Policies, seconds};
use crate::trust::lock::LOCK_FILE;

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
    allowlist: Option<AllowlistClient>,
    /// Resolve the versions of this server, or of all, afresh
    #[arg(long, value_name = "SERVER", num_args = 0..=1)]
    upgrade: Option<Option<String>>,
    /// Only show the review of new code, and the lines that changed
    #[arg(long, conflicts_with_all = ["accept", "check", "install", "allowlist"])]
    pub diff: bool,
    /// Take exactly the new code with this id, which --yes prints; can be repeated
    #[arg(long, value_name = "CHANGE", conflicts_with_all = ["check", "install", "allowlist"], value_parser = values::whole_change)]
    accept: Vec<String>,
    /// Take no release younger than this: hours, or an age such as 7d [default: mcp-pin.toml's, else 72h]
    #[arg(long, value_name = "AGE", value_parser = values::cooldown)]
    cooldown: Option<Cooldown>,
    /// Lock this server's definitions but not its code; can be repeated
    #[arg(long, value_name = "SERVER")]
    definitions_only: Vec<String>,
    /// Let this server's packages run their install scripts; can be repeated
    #[arg(long, value_name = "SERVER")]
    allow_scripts: Vec<String>,
    /// The time for a server's greeting, and for one listing
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    timeout: Duration,
    /// Do not ask; take new code only if it is quiet, and exit 42 if any other is left
    #[arg(long, short)]
    yes: bool,
}

pub fn run(context: &Context, args: Args) -> Outcome {
    let mut options = values::as_typed(args.cooldown.as_ref(), &args.config);
    if args.lock != Path::new(LOCK_FILE) {
        options += &format!(" --lock {}", shell_word(&args.lock.to_string_lossy()));
    }
    // An entry that has changed too is more than `--accept` covers.
    options += if args.yes { " --yes" } else { "" };
    let (approver, configs) = (&Terminal::accepting(args.yes, args.accept), args.config);
    let must_exist = args.check || args.install || args.allowlist.is_some();
    let project = Project::of(&args.lock, configs, must_exist)?;
    let servers = configured(&project, approver)?;
    let settings = LockSettings {
        check: args.check,
        require_wrapped: args.require_wrapped,
        upgrade: args.upgrade,
        is_cooldown_a_date: args.cooldown.as_ref().is_some_and(Cooldown::is_a_date),
        cooldown: args.cooldown.map_or_else(|| project.usual_cooldown(), |it| it.end),
        definitions_only: args.definitions_only,
        allow_scripts: args.allow_scripts,
        timeout: args.timeout,
        options,
    };
    settings.require_known_names(&servers)?;
    if let Some(client) = args.allowlist {
        console::write(allowlist(client, &project, &servers, approver)?)?;
        return Ok(exit::OK);
    }
    let policies = &Policies::read(Some(&context.store))?;
    let locker = Locker { context, approver, project: &project, policies, settings: &settings };
    if args.install {
        let (trees, home) =
            (count(locker.install(&servers)?, "package tree"), context.store.home().display());
        console::say(format!("{trees} installed in {home}."))?;
        return Ok(exit::OK);
    }
    let resolution = locker.resolve(&servers);
    if args.diff {
        return show_changed_lines(&resolution);
    }
    let plan = locker.plan(&servers, resolution)?;
    if !args.check {
        return write::write(&locker, plan);
    }
    let report = Report::of_check(&plan.assessments, &project.lock, &project.wrap_command);
    report.print(args.format.unwrap_or(if args.json { Format::Json } else { Format::Text }))?;
    Ok(report.status())
}

fn show_changed_lines(resolution: &Resolution) -> Outcome {
    let proposals = Vec::from_iter(resolution.moves.iter().map(|it| &it.proposal));
    let failures =
        Vec::from_iter(resolution.launches.iter().filter_map(|it| it.as_ref().err()?.named_problem()));
    match proposals.is_empty() {
        true => console::say("There is no upgrade to show.")?,
        false => drop(pager::show(|page| write_changed_lines(page, &proposals))?),
    }
    console::report_problems(&failures);
    Ok(if failures.is_empty() { exit::OK } else { exit::FAILURE })
}

/// `mcp-pin diff` of two locks.
pub fn diff(old: &LockVersion, new: &LockVersion, format: Format, with_code: bool) -> Outcome {
    let assessments = compare_locks(old, new, with_code);
    let report = Report::of_diff(&assessments, &new.path);
    report.print(format)?;
    Ok(report.status())
}
