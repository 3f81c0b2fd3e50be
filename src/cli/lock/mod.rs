//! `mcp-pin lock`

mod check;
mod write;

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;

pub use self::check::{Format, Report};
use super::terminal::Terminal;
use super::{Outcome, console, values};
use crate::base::exit;
use crate::base::text::count;
use crate::ops::Context;
use crate::ops::lock::{
    AllowlistClient, LockSettings, Locker, Project, allowlist, compare_locks, configured,
};
use crate::options::{Policies, seconds};
use crate::trust::lock::{LOCK_FILE, Lock};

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

pub fn run(context: &Context, args: Args) -> Outcome {
    let (approver, configs) = (&Terminal { yes: args.yes }, args.config);
    let must_exist = args.check || args.install || args.allowlist.is_some();
    let project = Project::of(&args.lock, configs, must_exist)?;
    let servers = configured(&project, approver)?;
    let settings = LockSettings {
        check: args.check,
        require_wrapped: args.require_wrapped,
        upgrade: args.upgrade,
        cooldown: args.cooldown.unwrap_or_else(|| project.usual_cooldown()),
        definitions_only: args.definitions_only,
        allow_scripts: args.allow_scripts,
        timeout: args.timeout,
    };
    settings.require_known_names(&servers)?;
    if let Some(client) = args.allowlist {
        console::write(allowlist(client, &project, &servers, approver)?)?;
        return Ok(exit::OK);
    }
    let policies = Policies::read(Some(&context.store))?;
    let locker = Locker { context, approver, project: &project, policies, settings: &settings };
    if args.install {
        let (trees, home) =
            (count(locker.install(&servers)?, "package tree"), context.store.home().display());
        console::say(format!("{trees} installed in {home}."))?;
        return Ok(exit::OK);
    }
    let plan = locker.plan(&servers);
    if !args.check {
        return write::write(&locker, plan);
    }
    let report = Report::of_check(&plan.assessments, &project.lock, &project.wrap_command);
    report.print(args.format.unwrap_or(if args.json { Format::Json } else { Format::Text }))?;
    Ok(report.status())
}

/// `mcp-pin diff` of two locks.
pub fn diff(old: (&Path, Lock), new: (&Path, Lock), format: Format) -> Outcome {
    let assessments = compare_locks((old.0, &old.1), (new.0, &new.1));
    let report = Report::of_diff(&assessments, new.0);
    report.print(format)?;
    Ok(report.status())
}
