//! `mcp-pin upgrade`

use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

use super::terminal::Terminal;
use super::values::Cooldown;
use super::{Outcome, console, pager, values};
use crate::base::exit;
use crate::base::text::{Page, Span, Style};
use crate::ops::upgrade::{Choice, Depth, UpgradeCheck, Upgraded, Upgrader, dated, warning};
use crate::ops::{Approver, Context, Error, PinnedServer, Question, nobody_to_ask};
use crate::options::seconds;
use crate::packages::usual_cooldown;
use crate::store::Server;
use crate::trust::{Proposal, write_verdicts, write_warning};

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or the start of an id [default: every server whose code is pinned]
    #[arg(value_name = "SERVER")]
    servers: Vec<String>,
    /// Only show what is pinned and what is available; runs no server
    #[arg(long, conflicts_with_all = ["back", "allow_scripts"])]
    pub check: bool,
    /// Only print the review as JSON; with --check, only the versions
    #[arg(long, conflicts_with_all = ["back", "accept", "diff"])]
    json: bool,
    /// Only show the review, and the lines that changed
    #[arg(long, conflicts_with_all = ["check", "back", "accept"])]
    diff: bool,
    /// Take exactly the upgrade with this id, which --yes and --json print
    #[arg(long, value_name = "CHANGE", requires = "servers", conflicts_with_all = ["check", "back"], value_parser = values::whole_change)]
    accept: Vec<String>,
    /// Return to the code and the definitions before the last move
    #[arg(long, requires = "servers", conflicts_with_all = ["cooldown", "allow_scripts"])]
    back: bool,
    /// Take no release younger than this: hours, or an age such as 7d [default: 72h]
    #[arg(long, value_name = "AGE", value_parser = values::cooldown)]
    cooldown: Option<Cooldown>,
    /// Run these servers' install scripts and builds without asking
    #[arg(long, requires = "servers")]
    allow_scripts: bool,
    /// Look for entries in this file too; can be repeated
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,
    /// The time for a trial's greeting, and for one listing
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    timeout: Duration,
    /// Take the quiet upgrades without asking, and exit 42 if any other is left
    #[arg(long, short)]
    yes: bool,
}

pub fn run(context: &Context, args: Args) -> Outcome {
    let only_shows = args.check || args.json || args.diff;
    let terminal = Terminal::accepting(args.yes, args.accept.clone());
    if !only_shows && !terminal.has_answers() && !console::is_attended() {
        return Err(nobody_to_ask(Question::Upgrade(&[])));
    }
    let scripts = if args.allow_scripts { " --allow-scripts" } else { "" };
    let upgrader = Upgrader {
        context,
        approver: &terminal,
        cooldown: args.cooldown.as_ref().map_or_else(usual_cooldown, |it| it.end),
        allow_scripts: args.allow_scripts,
        allow_known_scripts: args.yes,
        is_accepting: !args.accept.is_empty(),
        timeout: args.timeout,
        options: &(values::as_typed(args.cooldown.as_ref(), &args.config) + scripts),
    };
    let Choice { servers: chosen, unconfigured, problems } =
        upgrader.choose(&args.servers, &args.config, args.back)?;
    console::report_problems(&problems);
    let status =
        if only_shows { show(&upgrader, &chosen, &args) } else { upgrade(&upgrader, &chosen, args.back) };
    if !args.json {
        let warnings = upgrader.warnings(&chosen);
        console::print(|page| warnings.iter().for_each(|text| write_warning(page, text)))?;
    }
    let cleaned = chosen.iter().filter(|_| !args.check).map(|it| (it, upgrader.clean_up(it)));
    let untidy = Vec::from_iter(
        cleaned.filter_map(|(it, outcome)| Some(upgrader.problem(&it.server, &outcome.err()?))),
    );
    console::report_problems(&untidy);
    let notes = |page: &mut Page| unconfigured.iter().for_each(|it| write_unconfigured(page, context, it));
    match args.json {
        true => console::print_to_stderr(notes),
        false => console::print(notes)?,
    }
    if chosen.is_empty() && unconfigured.is_empty() && problems.is_empty() && !args.json {
        console::print(|page| {
            page.say(
                "No server's code is pinned. To wrap your servers, and pin those that npx or uvx starts:",
            );
            page.command(&context.commands.spell("wrap"));
        })?;
    }
    Ok(status?.max(if problems.is_empty() && untidy.is_empty() { exit::OK } else { exit::FAILURE }))
}

fn write_unconfigured(page: &mut Page, context: &Context, server: &Server) {
    page.say(format!(
        "{server} is in no config that mcp-pin knows of, so it was left. If a project's file has it, name that with --config FILE. If it is gone, this removes its pin and its trees:"
    ));
    page.command(&context.commands.spell(&format!("forget {}", server.handle())));
}

fn upgrade(upgrader: &Upgrader, chosen: &[PinnedServer], is_back: bool) -> Outcome {
    let mut status = exit::OK;
    let mut tell = |configured: &PinnedServer, outcome: Result<Upgraded, Error>| match outcome {
        Ok(outcome) => {
            if matches!(outcome, Upgraded::Left { .. }) {
                status = exit::UNAPPROVED_CHANGE;
            }
            console::print(|page| write_outcome(page, &configured.server, outcome))
        }
        Err(error @ Error::Output(_)) => Err(error),
        Err(error) => {
            console::report_problems(&[upgrader.problem(&configured.server, &error)]);
            status = status.max(exit::FAILURE);
            Ok(())
        }
    };
    match is_back {
        true => chosen.iter().try_for_each(|it| tell(it, upgrader.back(it)))?,
        false => upgrader.forward(chosen, &mut tell)?,
    }
    Ok(status)
}

fn write_outcome(page: &mut Page, server: &Server, outcome: Upgraded) {
    match outcome {
        Upgraded::LeftToRunner => {}
        Upgraded::UpToDate { summary, warning } => {
            page.say(summary);
            warning.iter().for_each(|text| write_warning(page, text));
        }
        Upgraded::Declined => page.say(format!("{server} stays as it is.")),
        Upgraded::Left { accept } => write_left(page, &server.to_string(), &accept),
        Upgraded::Moved { version, edited, held } => {
            page.say(format!("{server} runs {version} from its next start. Restart it in your client."));
            for config in edited.iter().map(|path| path.display()) {
                page.say(format!("{config} names that version now, so restart the whole client."));
            }
            for config in held.iter().map(|path| path.display()) {
                page.say(format!(
                    "Its entry in {config} asks for another version, and is paused until you edit that."
                ));
            }
        }
    }
}

/// For `lock` too.
pub fn write_left(page: &mut Page, server: &str, accept: &str) {
    page.say(format!("{server} stays as it is. When you have read its review, this takes the upgrade:"));
    page.command(accept);
}

fn show(upgrader: &Upgrader, servers: &[PinnedServer], args: &Args) -> Outcome {
    let all = upgrader.check(servers, if args.check { Depth::Versions } else { Depth::Review });
    if args.json {
        console::print_json(
            &all.iter().map(|it| it.to_json(!args.check, upgrader.context.audience)).collect::<Value>(),
        )?;
    } else if args.diff {
        pager::show(|page| write_reviews(page, &all))?;
    } else if !all.is_empty() {
        console::print(|page| write_table(page, upgrader.context, &all))?;
    }
    let problems: Vec<_> = all.into_iter().filter_map(|it| it.problem).collect();
    console::report_problems(&problems);
    Ok(if problems.is_empty() { exit::OK } else { exit::FAILURE })
}

fn write_reviews(page: &mut Page, all: &[UpgradeCheck]) {
    let proposals = Vec::from_iter(all.iter().filter_map(UpgradeCheck::proposal));
    write_changed_lines(page, &proposals);
    for it in all.iter().filter(|it| it.proposal().is_none() && it.problem.is_none()) {
        page.say(format!("{} has no upgrade to show.", it.server));
    }
}

/// The reviews, and then all their lines. For `lock` too.
pub fn write_changed_lines(page: &mut Page, proposals: &[&Proposal]) {
    write_verdicts(page, proposals);
    proposals.iter().for_each(|it| it.write(page));
    proposals.iter().for_each(|it| it.write_changed_lines(page));
}

fn write_table(page: &mut Page, context: &Context, all: &[UpgradeCheck]) {
    let heading = ["SERVER", "CURRENT", "AVAILABLE", "NOT OFFERED"].map(|title| Style::Faint.of(title));
    let mut rows = Vec::from_iter([heading.to_vec()].into_iter().chain(all.iter().map(row)));
    if all.iter().all(|it| it.held_back().is_none()) {
        rows.iter_mut().for_each(|row| _ = row.pop());
    }
    page.table(&rows);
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
