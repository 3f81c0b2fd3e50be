//! `mcp-pin list`

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Outcome, console};
use crate::base::advice::Commands;
use crate::base::exit;
use crate::base::text::{Page, Span, Style, count, in_words, rfc3339};
use crate::clients::Config;
use crate::core::surface::Kind;
use crate::ops::Context;
use crate::ops::audit::{Overview, PinnedCode, Row, Step, WhyTreeUnused, known_configs};
use crate::store::ServerStatus;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON, of the servers that have started through mcp-pin
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, args: Args) -> Outcome {
    if args.json {
        let servers = context.for_each_server(|now, server| now.status(server))?;
        let configs = known_configs(&context.store);
        console::print_json(&servers.iter().map(|it| to_json(context, it, &configs)).collect::<Value>())?;
    } else {
        let overview = Overview::take(context)?;
        console::print(|page| write(page, &overview, &context.commands))?;
    }
    Ok(exit::OK)
}

fn write(page: &mut Page, overview: &Overview, commands: &Commands) {
    if overview.rows.is_empty() {
        page.say(format!(
            "No MCP server was found. Add one to your client, and then {}.",
            commands.run("wrap")
        ));
    } else {
        let heading = ["SERVER", "STATE", "VERSION", "WHAT WAITS"].map(|title| Style::Faint.of(title));
        page.table(&Vec::from_iter([heading.to_vec()].into_iter().chain(overview.rows.iter().map(cells))));
        page.blank();
    }
    remarks(overview, commands).iter().for_each(|text| page.sentence("", "  ", &[Style::Faint.of(text)]));
    let steps = steps(overview, commands);
    steps.iter().for_each(|text| page.sentence("", "  ", &[Style::Strong.of(text)]));
    if steps.is_empty() && !overview.rows.is_empty() {
        page.say("You do not need to do anything.");
    }
}

fn cells(row: &Row) -> Vec<Span> {
    let style = if row.state.needs_attention() { Style::Warning } else { Style::Plain };
    let waits = Some(row.what_waits()).filter(|it| !it.is_empty());
    vec![
        Style::Plain.of(&row.name),
        style.of(row.state.word()),
        Style::Plain.of(&row.version),
        Style::Plain.of(waits.as_deref().unwrap_or("-")),
    ]
}

/// What a person should know, and need not act on.
fn remarks(overview: &Overview, commands: &Commands) -> Vec<String> {
    let names = |has: fn(&Row) -> bool| {
        let names = BTreeSet::from_iter(overview.rows.iter().filter(|it| has(it)).map(|it| &it.name));
        (!names.is_empty()).then(|| in_words(names))
    };
    let unpinned = names(|it| it.has_unpinned_code)
        .map(|names| format!("mcp-pin checks the definitions of {names}, and not the code."));
    let elsewhere = names(|it| it.clients.is_empty()).map(|names| {
        let forget = commands.spell("forget SERVER");
        format!("No config that mcp-pin knows of has {names}. `{forget}` drops a server that is gone.")
    });
    let disabled = overview.rows.iter().filter(|it| !it.disabled.is_empty()).map(|row| {
        let (name, enable) = (&row.name, commands.spell("enable"));
        format!("Disabled in {name}: {}. `{enable}` undoes that.", row.disabled)
    });
    let advice = overview
        .steps()
        .remove(&Step::Advice)
        .map(|names| format!("`{}` has optional advice for {}.", commands.spell("doctor"), in_words(names)));
    let upgrades = overview.rows.iter().flat_map(|it| &it.code).min_by_key(|it| it.checked).map(|oldest| {
        let (when, upgrade) = (oldest.last_check(), commands.spell("upgrade"));
        format!("New releases: {when}. They are looked for weekly, and whenever you run `{upgrade}`.")
    });
    let unwarned = names(|it| it.lacks_advisories).map(|names| {
        format!("Not checked for security advisories, which the registry that npm or uv uses here does not offer: {names}.")
    });
    upgrades
        .into_iter()
        .chain(unwarned)
        .chain(unpinned)
        .chain(elsewhere)
        .chain(disabled)
        .chain(advice)
        .collect()
}

fn steps(overview: &Overview, commands: &Commands) -> Vec<String> {
    let sentence = |(step, names): (Step, BTreeSet<&str>)| {
        let (command, purpose) = match step {
            Step::Review => ("review", "see what waits for"),
            Step::Wrap => ("wrap", "protect"),
            Step::Doctor => ("doctor", "see how to fix"),
            Step::ApproveCode | Step::Upgrade => ("upgrade", "review newer code for"),
            Step::UpgradeLock => ("lock --upgrade", "review newer code for"),
            Step::Restart => {
                return Some(format!(
                    "If your client is running, restart {} in it, to get the new code.",
                    in_words(names)
                ));
            }
            Step::PutBack => {
                return Some(format!(
                    "Calls to {} are refused. Put the approved version back and use it once, or remove the server from your client.",
                    in_words(names)
                ));
            }
            Step::Advice => return None,
        };
        let run = if step >= Step::Upgrade { "When you have time, run" } else { "Run" };
        Some(format!("{run} `{}` to {purpose} {}.", commands.spell(command), in_words(names)))
    };
    let mut steps = Vec::from_iter(overview.steps().into_iter().filter_map(sentence));
    if overview.other_problems > 0 {
        let problems = count(overview.other_problems, "problem");
        steps.push(format!("Run `{}` to see {problems} with your configs.", commands.spell("doctor")));
    }
    let not_started = overview.rows.iter().filter(|it| it.waits_for_first_start());
    let clients = BTreeSet::from_iter(not_started.flat_map(|it| &it.clients));
    if !clients.is_empty() {
        steps.push(format!(
            "Restart {}, if you have not since `wrap`. A server is protected from its first start through mcp-pin.",
            in_words(clients)
        ));
    }
    steps
}

fn to_json(context: &Context, status: &ServerStatus, configs: &[Config]) -> Value {
    let pin = status.pin.as_ref();
    let mut server = json!({
        "id": status.server.id,
        "name": status.server.name,
        "status": if status.held { "held" } else { "pinned" },
        "underLock": status.under_lock,
        "disabled": status.disabled.covers_server(),
        "disabledTools": status.disabled.iter().flatten().collect::<Vec<_>>(),
        "launches": pin.map_or(&[][..], |pin| &pin.trust().launches),
        "variants": pin.map_or(0, |pin| pin.trust().variants.len()),
        "approvedAt": pin.map(|pin| rfc3339(pin.approval().time)),
        "rejectedAt": context.store.rejected_at(status).map(rfc3339),
        "lastSeen": status.last_seen.map(rfc3339),
        "code": null,
    });
    if let Some(code) = pin.and_then(|pin| PinnedCode::in_pin(&context.store, pin)) {
        let unused = code.unused(&context.store, &status.server, configs);
        server["code"] = code.to_json();
        server["code"]["bypassed"] = (unused == Some(WhyTreeUnused::Bypassed)).into();
    }
    for kind in Kind::ALL {
        server[kind.member()] = pin.map_or(0, |pin| pin.approved().newest()[kind].len()).into();
    }
    server
}
