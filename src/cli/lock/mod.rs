//! `mcp-pin lock`

mod assessment;
mod configured;
mod report;
mod survey;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

use self::assessment::{Assessment, Status};
use self::configured::{Configured, configured};
use self::report::Format;
use self::survey::Survey;
use super::error::{Error, Outcome};
use super::{Context, console, values};
use crate::advice::Problem;
use crate::exit;
use crate::lockfile::{LOCK_AGAIN, Lock, installed};
use crate::text::{count, did_you_mean, shell_word, when};

#[derive(clap::Args)]
pub struct Args {
    /// The config whose servers are locked
    #[arg(long, value_name = "FILE", default_value = ".mcp.json")]
    config: PathBuf,
    /// The lock
    #[arg(long, value_name = "FILE", default_value = "mcp-pin.lock")]
    lock: PathBuf,
    /// Change nothing, and exit 42 if anything differs from the lock
    #[arg(long, conflicts_with_all = ["install", "upgrade", "definitions_only", "allow_scripts"])]
    check: bool,
    /// How --check reports [default: text]
    #[arg(long, requires = "check")]
    format: Option<Format>,
    /// With --check, also fail if the config starts a server without this lock
    #[arg(long, requires = "check")]
    require_wrapped: bool,
    /// Short for --format json
    #[arg(long, requires = "check", conflicts_with = "format")]
    json: bool,
    /// Only install the locked packages, so that the first start needs no network
    #[arg(long, conflicts_with_all = ["upgrade", "definitions_only", "allow_scripts"])]
    install: bool,
    /// Resolve the versions of this server, or of all, afresh
    #[arg(long, value_name = "SERVER", num_args = 0..=1)]
    upgrade: Option<Option<String>>,
    /// Take no release younger than this: hours, or an age such as 7d
    #[arg(long, value_name = "AGE", default_value = "72h", value_parser = values::cooldown)]
    cooldown: Timestamp,
    /// Lock this server's definitions but not its code; can be repeated
    #[arg(long, value_name = "SERVER")]
    definitions_only: Vec<String>,
    /// Let this server's packages run their install scripts; can be repeated
    #[arg(long, value_name = "SERVER")]
    allow_scripts: Vec<String>,
    /// The time for a server's greeting, and for one listing
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = crate::options::seconds)]
    timeout: Duration,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

impl Args {
    fn wrap_command(&self) -> String {
        let [config, lock] = [&self.config, &self.lock].map(|path| shell_word(&path.to_string_lossy()));
        format!("mcp-pin wrap --config {config} --lock {lock}")
    }
}

pub fn run(context: &Context, args: Args) -> Outcome {
    let servers = configured(&args.config)?;
    let named = args.upgrade.iter().flatten().chain(&args.definitions_only).chain(&args.allow_scripts);
    if let Some(unknown) = named.into_iter().find(|name| !servers.contains_key(*name)) {
        let known: Vec<_> = servers.keys().map(String::as_str).collect();
        let cause = format!(
            "{} has no server called \"{unknown}\"{}",
            args.config.display(),
            did_you_mean(unknown, &known)
        );
        return Err(Error::new(cause, format!("name one of: {}", known.join(", "))));
    }
    let old = if args.check || args.install {
        Lock::read_existing(&args.lock)?
    } else {
        Lock::read(&args.lock)?.unwrap_or_default()
    };
    if args.install {
        return install(context, &args, &old, &servers);
    }
    let mut survey = Survey { args: &args, context, trees: BTreeMap::new() };
    let mut assessments = Vec::new();
    for (number, (name, server)) in servers.iter().enumerate() {
        console::report(&format!("reading {name} ({} of {})", number + 1, servers.len()));
        let assessment = survey.compare(name, server, old.servers.get(name));
        assessments.push(Assessment { wrapped: server.is_under(&args.lock), ..assessment });
    }
    let gone = old.servers.keys().filter(|name| !servers.contains_key(*name));
    let next = if args.check { LOCK_AGAIN } else { "write the lock to drop it" };
    let not_configured = Problem::new("it is in the lock and not in the config", next);
    assessments
        .extend(gone.map(|name| Assessment::of_problem(name, Status::Removed, not_configured.clone())));
    if args.check {
        report::print(
            args.format.unwrap_or(if args.json { Format::Json } else { Format::Text }),
            &assessments,
            &args,
        )?;
        let differs = assessments.iter().any(Assessment::differs);
        let unread = assessments.iter().any(Assessment::failed);
        return Ok(if differs {
            exit::UNAPPROVED_CHANGE
        } else if unread {
            exit::FAILURE
        } else {
            exit::OK
        });
    }
    write(&args, assessments, &survey, old.servers.values().any(|locked| !locked.knows_skills))
}

fn write(args: &Args, assessments: Vec<Assessment>, survey: &Survey, is_of_format_1: bool) -> Outcome {
    let named = |assessment: &Assessment| {
        assessment
            .problem
            .as_ref()
            .map(|it| Problem::new(format!("{}: {}", assessment.name, it.cause), &it.next))
    };
    let failed: Vec<_> =
        assessments.iter().filter(|assessment| assessment.failed()).filter_map(named).collect();
    if !failed.is_empty() {
        console::report_problems(&failed);
        return Err(Error::new(
            format!("{} could not be read, so the lock was not written", count(failed.len(), "server")),
            "mend that and run it again",
        ));
    }
    console::print(|page| assessments.iter().for_each(|assessment| assessment.write(page)))?;
    let mut differs = assessments.iter().any(Assessment::differs);
    if is_of_format_1 {
        console::say(
            "This lock has format 1, which lets any skill pass. Once it is written, mcp-pin 0.1.0 cannot read it.",
        )?;
    }
    if differs {
        console::confirm("Write the lock? [y/N]", args.yes)?;
    } else if is_of_format_1 {
        // A script that runs `lock` without `--yes` must go on finding it up to date.
        differs = args.yes || (console::is_attended() && console::agrees("Write the lock? [y/N]")?);
    }
    let mut lock = Lock::default();
    let unwrapped = report::unwrapped(&assessments, args);
    lock.servers =
        assessments.into_iter().filter_map(|assessment| Some((assessment.name, assessment.new?))).collect();
    let has_trees = lock.servers.values().any(|locked| locked.code.package.is_some());
    // An upgrade that finds nothing new still puts back a tree file that has gone.
    if differs || !survey.trees.is_empty() {
        lock.write(&args.lock, &survey.trees)?;
    }
    let path = args.lock.display();
    console::print(|page| {
        page.say(match (differs, has_trees) {
            (true, true) => format!("Wrote {path} and {path}.d/. Commit both."),
            (true, false) => format!("Wrote {path}. Commit it."),
            (false, true) if args.upgrade.is_some() => format!(
                "The lock is up to date with the releases before {}; see --cooldown.",
                when(args.cooldown)
            ),
            (false, _) => "The lock is up to date.".into(),
        });
        unwrapped.iter().for_each(|it| it.write(page));
    })?;
    Ok(exit::OK)
}

fn install(context: &Context, args: &Args, lock: &Lock, servers: &BTreeMap<String, Configured>) -> Outcome {
    installed::discard_altered(&context.store)?;
    let mut installed = 0;
    for (name, locked) in &lock.servers {
        if locked.code.package.is_none() {
            continue;
        }
        let server = servers.get(name).filter(|server| locked.is_of(&server.entry));
        let server = server.ok_or_else(|| {
            Error::new(format!("the config and the lock disagree on {name}"), "run `mcp-pin lock`")
        })?;
        console::report(&format!("installing {name}: {}", locked.code));
        locked.code.prepare(server.spec(name, true)?, &args.lock, None, &context.store)?;
        installed += 1;
    }
    console::say(format!(
        "{} installed in {}.",
        count(installed, "package tree"),
        context.store.home().display()
    ))?;
    Ok(exit::OK)
}
