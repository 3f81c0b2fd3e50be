//! `mcp-pin upgrade`

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::terminal::Terminal;
use super::{Outcome, console, values};
use crate::base::exit;
use crate::base::text::{Page, Span, Style};
use crate::ops::upgrade::{UpgradeCheck, Upgraded, Upgrader, dated, warning};
use crate::ops::{Context, Error, PinnedServer};
use crate::options::seconds;
use crate::store::Server;
use crate::trust::write_warning;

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
    let upgrader = Upgrader {
        context,
        approver: &Terminal { yes: args.yes },
        cooldown: args.cooldown,
        allow_scripts: args.allow_scripts,
        allow_known_scripts: args.yes,
        timeout: args.timeout,
    };
    let (chosen, problems) = upgrader.choose(&args.servers, &args.config, args.back)?;
    console::report_problems(&problems);
    let mut all_well = problems.is_empty();
    if args.check {
        all_well &= check(&upgrader, &chosen, args.json)?;
    }
    for configured in chosen.iter().filter(|_| !args.check) {
        let outcome = upgrader.run(configured, args.back);
        let told = outcome.and_then(|it| console::print(|page| write_outcome(page, &configured.server, it)));
        match told.and(upgrader.clean_up(configured)) {
            Ok(()) => {}
            Err(error @ Error::Output(_)) => return Err(error),
            Err(error) => {
                console::report_problems(&[upgrader.problem(&configured.server, &error)]);
                all_well = false;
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

fn write_outcome(page: &mut Page, server: &Server, outcome: Upgraded) {
    match outcome {
        Upgraded::LeftToRunner => {}
        Upgraded::UpToDate { summary, warning } => {
            page.say(summary);
            warning.iter().for_each(|text| write_warning(page, text));
        }
        Upgraded::Declined => page.say(format!("{server} stays as it is.")),
        Upgraded::Moved { version, held } => {
            page.say(format!("{server} runs {version} from its next start."));
            for config in held.iter().map(|path| path.display()) {
                page.say(format!(
                    "Its entry in {config} asks for another version, and is held until you edit that."
                ));
            }
        }
    }
}

/// Says whether every server could be checked.
fn check(upgrader: &Upgrader, servers: &[PinnedServer], is_json: bool) -> Result<bool, Error> {
    let all: Vec<_> = servers.iter().map(|configured| UpgradeCheck::of(upgrader, configured)).collect();
    if is_json {
        console::print_json(&all.iter().map(UpgradeCheck::to_json).collect::<Value>())?;
    } else if !all.is_empty() {
        console::print(|page| write_table(page, upgrader.context, &all))?;
    }
    let problems: Vec<_> = all.into_iter().filter_map(|it| it.problem).collect();
    console::report_problems(&problems);
    Ok(problems.is_empty())
}

fn write_table(page: &mut Page, context: &Context, all: &[UpgradeCheck]) {
    let heading = ["SERVER", "CURRENT", "AVAILABLE", "HELD BACK"].map(|title| Style::Faint.of(title));
    page.table(&[heading.to_vec()].into_iter().chain(all.iter().map(row)).collect::<Vec<_>>());
    for it in all {
        if let Some(warning) = warning(it.registry.current.as_ref()) {
            write_warning(page, &format!("{}: {warning}", it.server));
        }
    }
    for it in all {
        it.why_held_back.iter().for_each(|why| page.say(format!("{}: {why}", it.server)));
    }
    if all.iter().any(|it| matches!(it.offer, Some(Some(_)))) {
        page.say("To review what is available, and take it:");
        page.command(&context.commands.spell("upgrade"));
    }
}

fn row(it: &UpgradeCheck) -> Vec<Span> {
    let current = it.code.as_ref().map(|code| &code.package.version);
    let available = match (&it.offer, it.available()) {
        (Some(None), _) => Style::Plain.of("up to date"),
        (_, Some((version, _))) if current.is_some_and(|current| current == version) => {
            Style::Strong.of("newer dependencies")
        }
        (_, Some((version, release))) => Style::Strong.of(dated(version, release)),
        (_, None) => Style::Plain.of(if current.is_some() { "unknown" } else { "-" }),
    };
    vec![
        Style::Plain.of(it.server.handle()),
        Style::Plain
            .of(current.map_or("not pinned".into(), |version| dated(version, it.registry.current.as_ref()))),
        available,
        Style::Plain.of(it.held_back().map_or("-".into(), |newest| dated(&newest.version, Some(newest)))),
    ]
}
