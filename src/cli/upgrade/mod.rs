//! `mcp-pin upgrade`

mod back;
mod check;
mod forward;
mod no_secrets;
mod shown;
mod trial;

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

use super::code_pins::{Configured, find};
use super::{console, values};
use crate::base::advice::Problem;
use crate::base::exit;
use crate::clients::{self, ConfigError, Survey};
use crate::ops::{Context, Error, Outcome};
use crate::options::seconds;
use crate::packages::PackageError;
use crate::store::{Move, Pin, Server};
use crate::trust::code_pin::{CodeError, OwnCode};

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or the start of an id [default: every server whose code is pinned]
    #[arg(value_name = "SERVER")]
    servers: Vec<String>,
    /// Only show what is pinned and what is available; runs no server
    #[arg(long, conflicts_with_all = ["back", "allow_scripts"])]
    check: bool,
    /// With --check, print JSON
    #[arg(long, requires = "check")]
    json: bool,
    /// Return to the code and the definitions before the last move
    #[arg(long, requires = "servers", conflicts_with_all = ["cooldown", "allow_scripts"])]
    back: bool,
    /// Take no release younger than this: hours, or an age such as 7d
    #[arg(long, value_name = "AGE", default_value = "72h", value_parser = values::cooldown)]
    cooldown: Timestamp,
    /// Run these servers' install scripts and builds without asking
    #[arg(long, requires = "servers")]
    allow_scripts: bool,
    /// Look for entries in this file too; can be repeated
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,
    /// The time for a trial's greeting, and for one listing
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    timeout: Duration,
    /// Do not ask, even before a new version runs outside the sandbox
    #[arg(long, short)]
    yes: bool,
}

pub fn run(context: &Context, args: Args) -> Outcome {
    if !args.check {
        console::require_someone_to_ask(args.yes)?;
    }
    let Survey { configs, unreadable, .. } = survey(context, &args.config)?;
    let (found, mut problems) = find(context, &configs);
    let own = unreadable.iter().filter(|(location, _)| location.plugin().is_none());
    problems.splice(..0, own.map(|(_, error)| Problem::of(error, &context.commands)));
    let chosen = choose(context, &args, found, &mut problems)?;
    console::report_problems(&problems);
    let mut all_well = problems.is_empty();
    if args.check {
        all_well &= check::run(context, &args, &chosen)?;
    } else {
        for configured in &chosen {
            let own = OwnCode { store: &context.store, server: &configured.server };
            let outcome = if args.back { back::run } else { forward::run }(context, &args, configured);
            match outcome.and(own.clean_up().map_err(Into::into)) {
                Ok(()) => {}
                Err(error @ Error::Output(_)) => return Err(error),
                Err(error) => {
                    console::report_problems(&[problem_of(context, &configured.server, &error)]);
                    all_well = false;
                }
            }
        }
    }
    if chosen.is_empty() && all_well && !args.json {
        console::print(|page| {
            page.say(
                "No server's code is pinned. To wrap your servers, and pin those that npx or uvx starts:",
            );
            page.command(&context.commands.spell("wrap"));
        })?;
    }
    Ok(if all_well { exit::OK } else { exit::FAILURE })
}

/// A project's file counts only once it has been named, here or to `wrap`: anyone's repository can have an entry
/// under the name of a pinned server.
fn survey(context: &Context, named: &[PathBuf]) -> Result<Survey, Error> {
    if let Some(missing) = named.iter().find(|path| !path.exists()) {
        return Err(ConfigError::Missing(missing.clone()).into());
    }
    let mut wrapped = clients::history::locations(&context.store)?;
    wrapped.retain(|it| it.path.exists());
    Ok(Survey::take(
        &[clients::named_locations(named.to_vec()), clients::user_locations(), wrapped].concat(),
        &[],
    ))
}

/// Only `--back` can do without an entry.
fn choose(
    context: &Context,
    args: &Args,
    mut found: Vec<Configured>,
    problems: &mut Vec<Problem>,
) -> Result<Vec<Configured>, Error> {
    let pinned = context.for_each_server(|now, server| Ok(now.pin(&server.id).ok().flatten()))?;
    let pinned: Vec<_> =
        pinned.iter().flatten().filter(|pin| pin.trust().code.is_some()).map(Pin::server).collect();
    let no_entry = |server: &Server| {
        let cause = format!("{server} has pinned code, and no entry was found that starts it with pin-code");
        Problem::new(cause, "name its file with --config FILE, or if it is gone, use `mcp-pin forget`")
    };
    if args.servers.is_empty() {
        let unfound = pinned.iter().filter(|server| !found.iter().any(|it| it.server.id == server.id));
        console::report_problems(&Vec::from_iter(unfound.map(|server| no_entry(server))));
        return Ok(found);
    }
    // What could not be read matters only if it may be why a server that was named is not found.
    let unread = std::mem::take(problems);
    let mut chosen = Vec::<Configured>::new();
    for typed in &args.servers {
        let in_entries =
            found.iter().chain(&chosen).map(|it| &it.server).find(|it| it.handle() == typed).cloned();
        let server = in_entries.map_or_else(|| context.server(typed), Ok)?;
        match found.iter().position(|it| it.server.id == server.id) {
            Some(place) => chosen.push(found.remove(place)),
            None if chosen.iter().any(|it| it.server.id == server.id) => {}
            None if pinned.contains(&&server) && args.back => {
                chosen.push(Configured { server, starts: Vec::new() })
            }
            None if pinned.contains(&&server) => problems.push(no_entry(&server)),
            None => problems.push(Problem::new(
                format!("the code of {server} is not pinned"),
                format!(
                    "if npx or uvx starts it, {}; under a team's lock, run `mcp-pin lock --upgrade`",
                    context.commands.run("wrap --pin-code")
                ),
            )),
        }
    }
    if !problems.is_empty() {
        problems.splice(..0, unread);
    }
    Ok(chosen)
}

fn problem_of(context: &Context, server: &Server, error: &Error) -> Problem {
    let commands = context.commands.about(server.handle());
    let Problem { cause, next } = Problem::of(error, &commands);
    let next = match error {
        Error::Code(CodeError::NeedsConsent(_) | CodeError::Install(PackageError::NeedsScripts(_))) => {
            format!(
                "to allow that, {}",
                commands.run(&format!("upgrade --allow-scripts {}", commands.server()))
            )
        }
        Error::Code(CodeError::Install(PackageError::Installer(failure))) => {
            format!("read its message above; {}", failure.hint())
        }
        _ => next,
    };
    Problem::new(format!("{server}: {cause}"), next)
}

/// Asks, and then approves the code and the definitions in one entry. Says whether it did.
fn approve(context: &Context, args: &Args, from: &Pin, step: Move, question: &str) -> Result<bool, Error> {
    if !args.yes && !console::agrees(question)? {
        console::say(format!("{} stays as it is.", from.server()))?;
        return Ok(false);
    }
    match context.store.lock()?.move_code(from, step)? {
        Some(_) => Ok(true),
        None => Err(Error::new("its pin has changed meanwhile, so nothing was approved", "run this again")),
    }
}
