//! `mcp-pin doctor`

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::values::Configs;
use super::{Outcome, console};
use crate::base::exit;
use crate::base::text::{Page, Style, count};
use crate::clients::{Location, plugin_of_copy};
use crate::ops::Context;
use crate::ops::audit::{
    Coverage, Finding, Inventory, NOT_LOOKED_AT, PinnedCode, SandboxDenial, ServerEntry, by_server,
    sandbox_denials,
};
use crate::options::Options;
use crate::proxy::notices;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    configs: Configs,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, args: Args) -> Outcome {
    let are_files_named = args.configs.are_named();
    let inventory = Inventory::take(&args.configs.locations(), &context.store, &context.commands);
    let servers = by_server(&inventory.servers);
    let mut denied = sandbox_denials(context);
    denied.retain(|it| {
        !are_files_named || inventory.servers.iter().any(|entry| entry.server().id == it.server.id)
    });
    let notes = notes(&inventory);
    if args.json {
        let place = |it: &&ServerEntry| json!({ "client": it.location.client, "file": it.location.path.to_string_lossy(), "project": it.entry.project, "plugin": plugin_of(it) });
        let server = |entries: &Vec<&ServerEntry>| {
            let (first, clients) = (entries[0], entries.iter().map(place).collect::<Vec<_>>());
            json!({ "name": first.name(), "status": first.status.name(), "launch": first.launch(), "code": first.code.pinned().map(PinnedCode::to_json), "clients": clients, "notPinned": not_pinned(entries) })
        };
        let file = |(it, entries): &(Location, usize)| json!({ "file": it.path.to_string_lossy(), "client": it.client, "entries": entries });
        let files: Vec<_> = inventory.coverage.files.iter().map(file).collect();
        console::print_json(
            &json!({ "servers": servers.iter().map(server).collect::<Vec<_>>(), "findings": inventory.findings, "notes": notes, "files": files, "sandboxDenied": Vec::from_iter(denied.iter().map(SandboxDenial::to_json)) }),
        )?;
    } else {
        console::print(|page| {
            if !servers.is_empty() || inventory.coverage.unprotected.is_empty() {
                write_servers(page, &servers);
            }
            if !notes.is_empty() {
                page.blank();
                page.say("Good to know:");
                notes.iter().for_each(|note| page.sentence("  ", "    ", &[Style::Plain.of(note)]));
            }
            SandboxDenial::write_all(page, &denied);
            write_findings(page, &inventory);
            if inventory.findings.is_empty() {
                write_all_clear(page, &inventory.coverage, are_files_named);
            }
        })?;
    }
    Ok(if inventory.findings.is_empty() { exit::OK } else { exit::FAILURE })
}

/// These are no findings, since a machine can be set up so on purpose.
fn notes(inventory: &Inventory) -> Vec<String> {
    let mut servers_by_note = BTreeMap::<_, BTreeSet<_>>::new();
    for server in &inventory.servers {
        server
            .notes
            .iter()
            .for_each(|note| _ = servers_by_note.entry(note).or_default().insert(server.name()));
    }
    let of_servers = servers_by_note
        .into_iter()
        .map(|(note, names)| format!("{}: {note}", Vec::from_iter(names).join(", ")));
    let any_has = |option: fn(&Options) -> bool| inventory.servers.iter().any(|it| it.has(option));
    let unheard = match (any_has(|it| it.desktop_notices), any_has(|it| it.watch)) {
        _ if !any_has(|_| true) => None,
        (false, _) => Some("No desktop notice can arrive, because desktop-notices is off."),
        (true, has_watch) => notices::obstacle()
            .or((!has_watch).then_some("Nothing looks for new servers or advisories, because watch is off.")),
    };
    let unheard = unheard.map(|why| format!("{why} Run `mcp-pin list` now and then."));
    BTreeSet::from_iter(of_servers).into_iter().chain(unheard).collect()
}

fn plugin_of(it: &ServerEntry) -> Option<&str> {
    it.location.plugin().map(|plugin| plugin.id.as_str()).or(plugin_of_copy(&it.entry))
}

fn write_servers(page: &mut Page, servers: &[Vec<&ServerEntry>]) {
    if servers.is_empty() {
        return page
            .say("No MCP server was found. For a file that mcp-pin does not know of, use --config FILE.");
    }
    let mut rows =
        vec![["SERVER", "STATE", "VERSION", "CLIENTS"].map(|title| Style::Faint.of(title)).to_vec()];
    for entries in servers {
        let place = |it: &&ServerEntry| match plugin_of_copy(&it.entry) {
            Some(plugin) => format!("{}, for {plugin}", it.location.label()),
            None => it.location.label(),
        };
        let mut clients: Vec<String> = entries.iter().map(place).collect();
        clients.dedup();
        let first = entries[0];
        let style = if first.state().needs_attention() { Style::Warning } else { Style::Plain };
        rows.push(vec![
            Style::Plain.of(first.name()),
            style.of(first.state().word()),
            Style::Plain.of(first.version()),
            Style::Plain.of(clients.join(", ")),
        ]);
    }
    page.table(&rows);
    write_not_pinned(page, servers);
}

fn not_pinned<'a>(entries: &[&'a ServerEntry]) -> BTreeSet<&'a String> {
    entries.iter().flat_map(|it| &it.not_pinned).collect()
}

/// These are no findings, since an honest server can have them for good.
fn write_not_pinned(page: &mut Page, servers: &[Vec<&ServerEntry>]) {
    let lines = servers
        .iter()
        .flat_map(|entries| not_pinned(entries).into_iter().map(|what| (entries[0].name(), what)));
    for (number, (server, what)) in BTreeSet::from_iter(lines).into_iter().enumerate() {
        if number == 0 {
            page.blank();
            page.say("Parts of protected servers that are not pinned (no action needed):");
        }
        page.wrapped("  ", "    ", &[Style::Strong.of(format!("{server}: ")), Style::Plain.of(what)]);
    }
}

/// Findings that share a fix are listed under it once, and those that say the same share a line.
fn write_findings(page: &mut Page, inventory: &Inventory) {
    let mut findings: Vec<_> = inventory.findings.iter().collect();
    findings.sort_by_cached_key(|it| (it.kind.heading(), &it.fix, &it.file, &it.message));
    for group in findings.chunk_by(|a, b| (a.kind, &a.fix) == (b.kind, &b.fix)) {
        page.blank();
        page.line(&[Style::Warning.of(group[0].kind.heading())]);
        group
            .chunk_by(|a, b| (&a.file, &a.message) == (&b.file, &b.message))
            .for_each(|it| write_alike(page, it));
        page.sentence("  ", "    ", &[Style::Added.of("fix: "), Style::Plain.of(&group[0].fix)]);
    }
    page.blank();
    if !findings.is_empty() {
        page.say(format!("{}.", count(findings.len(), "finding")));
    }
}

fn write_alike(page: &mut Page, alike: &[&Finding]) {
    let servers = Vec::from_iter(alike.iter().filter_map(|it| it.server.as_deref())).join(", ");
    let message = Style::Plain.of(&alike[0].message);
    // A finding about a whole file has it in its message.
    if servers.is_empty() {
        return page.sentence("  ", "    ", &[message]);
    }
    let file = alike[0].file.as_ref().map(|file| format!(" ({file})")).unwrap_or_default();
    page.sentence("  ", "    ", &[Style::Strong.of(format!("{servers}: ")), message, Style::Faint.of(file)]);
}

/// No findings means only as much as was looked at.
fn write_all_clear(page: &mut Page, coverage: &Coverage, are_files_named: bool) {
    let (with_servers, without): (Vec<_>, Vec<_>) =
        coverage.files.iter().partition(|(_, entries)| *entries > 0);
    page.say(format!(
        "No findings in {}{}",
        count(coverage.files.len(), "file"),
        if with_servers.is_empty() { "." } else { ":" }
    ));
    for (location, _) in &with_servers {
        page.line(&[Style::Faint.of(format!("  {}", location.path.display()))]);
    }
    if !with_servers.is_empty() && !without.is_empty() {
        page.line(&[Style::Faint.of(format!("  and {} with no server", without.len()))]);
    }
    page.say(format!(
        "Not looked at: {}.",
        if are_files_named { "any file that was not named" } else { NOT_LOOKED_AT }
    ));
}
