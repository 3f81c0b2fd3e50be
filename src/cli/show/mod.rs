//! `mcp-pin show`

mod definitions;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Outcome, console, values};
use crate::base::exit;
use crate::base::text::{Page, Style, when};
use crate::core::surface::{Client, Kind, Launch, PackageTree, Surface};
use crate::ops::audit::{EntryOptions, FETCHED_CODE, PinnedCode, known_configs, locations_here, starts_of};
use crate::ops::history::{ApprovedThen, approved_at, lock_here};
use crate::ops::{Context, Error};
use crate::options::{EffectiveOptions, OptionSource, Setting};
use crate::packages::installed::{TreeOwner, has_fetched_code};
use crate::store::{Pin, Server, ServerStatus};
use crate::trust::code_pin::PinnedPackages;
use crate::trust::lock::LockedLaunch;

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = values::SERVER_HELP)]
    server: String,
    /// What was approved at this time: an age such as 7d, a date, or a date and time
    #[arg(long, value_name = "TIME", value_parser = values::end_of_time)]
    at: Option<Timestamp>,
    /// Also print each definition whole, with its digest, and every option in force
    #[arg(long, conflicts_with = "json")]
    full: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, args: Args) -> Outcome {
    let (named, locations) = (Server::named(&args.server), locations_here());
    let starts = starts_of(&named, &locations, &context.store);
    let has_pin = || context.store.read(|now| now.pin(&named.id)).is_ok_and(|pin| pin.is_some());
    let lock_entries = Vec::from_iter(starts.iter().flat_map(|it| &it.lock_entry));
    let pin = match args.at {
        Some(time) => {
            let locks = Vec::from_iter(lock_entries.iter().map(|it| it.path.clone()).chain([lock_here()]));
            match approved_at(context, &args.server, time, &locks)? {
                ApprovedThen::Pin(pin) => *pin,
                ApprovedThen::Locked { server, launches, source } => {
                    return show_locked(context, &server, (&launches, [source].into()), &[], &args);
                }
            }
        }
        // A script that asks for a pin goes on getting it.
        None if lock_entries.len() == starts.len() && !(args.json && has_pin()) => {
            let launches = Vec::from_iter(lock_entries.iter().map(|it| it.locked.clone()));
            let locks = lock_entries.iter().map(|it| it.path.display().to_string()).collect();
            return show_locked(context, &named, (&launches, locks), &starts, &args);
        }
        None => current_pin(context, &args.server)?,
    };
    let server = pin.server().clone();
    // No record says which options were in force at an earlier time.
    let starts = if args.at.is_some() { Vec::new() } else { starts_of(&server, &locations, &context.store) };
    let mut not_pinned = not_pinned(&pin, &starts);
    let package = pin.trust().code.as_ref().filter(|_| args.at.is_none()).map(|code| &code.package);
    not_pinned
        .extend(fetched_code(PinnedPackages { store: &context.store, server: &server }.owner(), package));
    if args.json {
        let (launches, variants) = (&pin.trust().launches, &pin.trust().variants);
        let (id, name) = (server.id, server.name);
        console::print_json(&json!({
            "id": id,
            "name": name,
            "entry": pin.approval(),
            "launches": launches,
            "variants": variants,
            "unlisted": [],
            "notPinned": not_pinned,
            "code": pin.trust().code,
            "varying": pin.trust().varying,
            "starts": Value::from_iter(starts.iter().map(start_to_json)),
        }))?;
    } else {
        let code = PinnedCode::in_pin(&context.store, &pin).filter(|_| args.at.is_none());
        console::print(|page| {
            write_facts(page, &pin, code.map(|it| about_upgrades(context, &server, &it)), not_pinned);
            let variants = &pin.trust().variants;
            // A client's capabilities are of interest only as what tells variants apart.
            let client =
                |it: &Client| if args.full || variants.len() > 1 { it.to_string() } else { it.name.clone() };
            let surfaces =
                variants.iter().map(|it| (format!("As shown to {}", client(&it.client)), &it.surface));
            write_rest(page, &starts, surfaces, &args);
        })?;
    }
    Ok(exit::OK)
}

/// `locks` say where its launches are from. For an earlier time there are no `starts`.
fn show_locked(
    context: &Context,
    server: &Server,
    (locked, locks): (&[LockedLaunch], BTreeSet<String>),
    starts: &[EntryOptions],
    args: &Args,
) -> Outcome {
    let each = |describe: &dyn Fn(&LockedLaunch) -> Vec<String>| {
        BTreeSet::from_iter(locked.iter().flat_map(describe))
    };
    let surfaces = locked.iter().flat_map(|it| it.shown.surfaces());
    let surfaces: BTreeMap<_, _> = surfaces.map(|surface| (surface.digest(), surface)).collect();
    let launches: BTreeSet<_> = locked.iter().map(|it| it.redacted.target.launch()).collect();
    let owner = TreeOwner::under_lock(&context.store, server);
    let fetched =
        |it: &LockedLaunch| fetched_code(owner, it.code.package.as_ref().filter(|_| !starts.is_empty()));
    let not_pinned = each(&|it| it.not_pinned().into_iter().chain(fetched(it)).collect());
    if args.json {
        let variants: Value =
            surfaces.values().map(|surface| json!({ "client": null, "surface": surface })).collect();
        console::print_json(&json!({
            "id": server.id, "name": server.name, "entry": null, "locks": locks, "launches": launches, "variants": variants,
            "unlisted": [], "notPinned": not_pinned, "code": null, "varying": [],
            "lockedCode": Value::from_iter(locked.iter().map(|it| json!(it.code))),
            "starts": Value::from_iter(starts.iter().map(start_to_json)),
        }))?;
        return Ok(exit::OK);
    }
    let facts = [
        ("server", [server.to_string()].into()),
        ("lock", locks),
        ("launch", launches.iter().map(ToString::to_string).collect()),
        ("code", each(&|it| [it.code.to_string()].into_iter().chain(it.code.details()).collect())),
        ("declared", each(&|it| it.setup.notes.iter().map(|(key, text)| format!("{key}: {text}")).collect())),
        ("varying", each(&|it| it.setup.varying.iter().map(ToString::to_string).collect())),
        ("not pinned", not_pinned),
    ];
    let rows = facts.iter().flat_map(|(name, values)| {
        values.iter().map(move |it| vec![Style::Faint.of(name), Style::Plain.of(it)])
    });
    console::print(|page| {
        page.table(&Vec::from_iter(rows));
        write_rest(page, starts, surfaces.values().map(|surface| ("As locked".into(), *surface)), args);
    })?;
    Ok(exit::OK)
}

fn fetched_code(owner: TreeOwner, package: Option<&PackageTree>) -> Option<String> {
    has_fetched_code(owner, package?).then(|| FETCHED_CODE.into())
}

const IN_THE_LOCK: &str = "run this in its project, or read the team's lock and its history";

fn current_pin(context: &Context, typed: &str) -> Result<Pin, Error> {
    let server = context.server(typed)?;
    let ServerStatus { pin, under_lock, .. } = context.store.read(|now| now.status(&server))?;
    let next = if under_lock { IN_THE_LOCK.into() } else { context.commands.run_review(server.handle()) };
    pin.ok_or_else(|| Error::new(format!("nothing is approved here for {server}"), next))
}

fn about_upgrades(context: &Context, server: &Server, code: &PinnedCode) -> String {
    let unused = code.unused(&context.store, server, &known_configs(&context.store));
    code.last_check() + &unused.map(|it| format!("; {}", it.text())).unwrap_or_default()
}

fn write_facts(page: &mut Page, pin: &Pin, upgrades: Option<String>, not_pinned: BTreeSet<String>) {
    let fact = |name: &str, value: String| vec![Style::Faint.of(name), Style::Plain.of(value)];
    let mut facts = vec![fact("server", pin.server().to_string()), fact("id", pin.server().id.to_string())];
    facts.extend(pin.trust().launches.iter().map(|launch| fact("launch", launch.to_string())));
    if let Some(code) = &pin.trust().code {
        facts.push(fact("code", code.package.to_string()));
        let skipped = code.skipped_scripts();
        facts.extend((!skipped.is_empty()).then(|| fact("scripts not run", skipped.join(", "))));
    }
    // People look for their script's name in the launch.
    if pin.trust().launches.iter().all(Launch::is_only_a_program) {
        facts.push(fact("code", "not pinned, so any script runs if it has these definitions".into()));
    }
    facts.extend(upgrades.map(|it| fact("upgrades", it)));
    facts.push(fact("approved", format!("{}, log entry {}", when(pin.approval().time), pin.approval().seq)));
    facts.extend(not_pinned.into_iter().map(|it| fact("not pinned", it)));
    facts.extend(pin.trust().varying.iter().map(|mark| fact("varying", mark.to_string())));
    page.table(&facts);
}

/// The options, and each surface under its title.
fn write_rest<'a>(
    page: &mut Page,
    starts: &[EntryOptions],
    surfaces: impl Iterator<Item = (String, &'a Surface)>,
    args: &Args,
) {
    write_options(page, starts, args.full);
    for (title, surface) in surfaces {
        page.blank();
        page.say(format!("{title}: {}", surface.summary()));
        (if args.full { definitions::write_in_full } else { definitions::write_outline })(page, surface);
    }
    if !args.full {
        page.blank();
        page.say("Add --full for each definition's whole text, and for every option.");
    }
}

fn start_to_json(EntryOptions { config, options, .. }: &EntryOptions) -> Value {
    json!({
        "config": config.as_ref().map(|path| path.to_string_lossy()),
        "options": options.as_ref().ok().map(EffectiveOptions::to_json),
        "error": options.as_ref().err().map(|problem| &problem.cause),
    })
}

/// Configs that come to the same options share a table. An option that is off by default never has a row.
fn write_options(page: &mut Page, starts: &[EntryOptions], with_defaults: bool) {
    let is_alike =
        |a: &EntryOptions, b: &EntryOptions| matches!((&a.options, &b.options), (Ok(a), Ok(b)) if a == b);
    let is_shown = |it: &&Setting| {
        if with_defaults { !it.is_off_by_default() } else { it.source != OptionSource::Default }
    };
    let row = |it: &Setting| {
        let (name, source) = (format!("  {}", it.name()), it.source.to_string());
        vec![Style::Plain.of(name), Style::Strong.of(it.to_string()), Style::Faint.of(source)]
    };
    for alike in starts.chunk_by(is_alike) {
        let rows =
            alike[0].options.as_ref().map(|it| Vec::from_iter(it.settings.iter().filter(is_shown).map(row)));
        if rows.as_ref().is_ok_and(Vec::is_empty) {
            continue;
        }
        let configs: Vec<_> = alike.iter().flat_map(|it| &it.config).map(|it| it.to_string_lossy()).collect();
        page.blank();
        page.say(match configs.is_empty() {
            true => {
                "Options (no config was found for it, so those on its command line are not known):".into()
            }
            false => format!("Options, as started by {}:", configs.join(" and ")),
        });
        match rows {
            Ok(rows) => page.table(&rows),
            Err(problem) => page.wrapped("  ", "  ", &[Style::Warning.of(&problem.cause)]),
        }
    }
}

/// With no config to go by, a pin that has bodies is taken to be started as it was made.
fn not_pinned(pin: &Pin, starts: &[EntryOptions]) -> BTreeSet<String> {
    let checks_bodies = |it: &EntryOptions| {
        let is_unknown = it.config.is_none() && pin.approved().has_any(Kind::Body);
        is_unknown || it.options.as_ref().is_ok_and(|it| it.options.pin_prompts)
    };
    pin.not_pinned(starts.iter().all(checks_bodies))
}
