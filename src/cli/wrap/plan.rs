//! Shows what `wrap` or `unwrap` will do to each file, asks, and does it.

use std::collections::BTreeSet;

use super::hand_back::{HandBack, hand_back};
use super::{Files, policy};
use crate::base::advice::Problem;
use crate::base::exit;
use crate::base::text::{Page, Style, count};
use crate::cli::console;
use crate::clients::{Config, ConfigError, Edited, Entry, Location, OwnBinary, Step, Wrapped};
use crate::ops::{Context, Error};
use crate::options::Recommendation;

/// What a plan has beside its edits of configs.
pub struct PlanExtras<'a> {
    pub recommendation: Option<&'a Recommendation>,
    pub hand_backs: &'a [HandBack],
    pub own: Option<&'a OwnBinary>,
}

pub struct Done {
    pub status: i32,
    /// As they are afterwards.
    pub configs: Vec<Config>,
    /// The clients whose files were changed.
    apps: Option<String>,
}

impl Done {
    /// It comes last, since a client that is restarted during the installs would wait for them.
    pub fn ask_for_restart(&self) -> Result<(), Error> {
        self.apps.iter().try_for_each(|apps| console::say(format!("Restart {apps}.")))
    }
}

pub fn carry_out(
    context: &Context,
    files: &Files,
    plan: Vec<Edited>,
    PlanExtras { recommendation, hand_backs, own }: PlanExtras,
    mut all_well: bool,
) -> Result<Done, Error> {
    let edited: Vec<_> = plan.iter().filter(|edited| edited.config.is_edited()).collect();
    let (mut failed, mut to_restart) = (Vec::new(), None);
    let new_policy = recommendation.filter(|it| it.is_new);
    let is_named = |own: &OwnBinary| {
        let mut wrappers = plan.iter().flat_map(|it| it.config.entries()).filter_map(Entry::wrapper);
        wrappers.any(|it| own.path.as_os_str() == it.program)
    };
    let new_copy = own.filter(|own| own.needs_copying() && is_named(own));
    let files_to_change = edited.len() + usize::from(new_policy.is_some()) + usize::from(new_copy.is_some());
    console::print(|page| {
        recommendation.into_iter().for_each(|it| policy::write_plan(page, it));
        if let Some(own) = new_copy {
            write_copy(page, own);
        }
        let shown: Vec<_> =
            plan.iter().filter(|edited| edited.steps.iter().any(|step| *step != Step::Skip)).collect();
        shown.iter().for_each(|edited| write_plan(page, edited));
        hand_backs.iter().for_each(|hand_back| hand_back.write_plan(page));
        if shown.is_empty() && all_well && plan.iter().all(|it| it.config.doubts().is_empty()) {
            page.say("No MCP server was found. For a project's file or another client's, use --config FILE.");
        } else if files_to_change == 0 && hand_backs.is_empty() {
            page.say("Nothing to change.");
        } else if let Some(apps) =
            apps(edited.iter().map(|it| &it.config).filter(|config| config.location.quit_first()))
        {
            page.wrapped(
                "",
                "",
                &[Style::Warning
                    .of(format!("Quit {apps} first: a running one can write its old config back."))],
            );
        }
    })?;
    if files_to_change > 0 && files.dry_run {
        console::say(format!("This would change {}.", count(files_to_change, "file")))?;
    } else if (files_to_change > 0 || !hand_backs.is_empty()) && !files.dry_run {
        console::confirm("Go ahead? [y/N]", files.yes)?;
        new_copy.map(OwnBinary::keep).transpose()?;
        new_policy.map(|it| policy::save(context, it)).transpose()?;
        let mut saved = Vec::new();
        for Edited { config, imports, .. } in edited {
            // An entry that started before its pin was in would be a first use.
            let imported = imports.iter().try_for_each(|import| import.carry_out(&context.store));
            match imported.map_err(ConfigError::from).and_then(|()| config.save(&context.store)) {
                Ok(()) => saved.push(config),
                Err(error) => {
                    console::report_problems(&[Problem::of(&error, &context.commands)]);
                    failed.push(config.location.path.clone());
                    all_well = false;
                }
            }
        }
        to_restart = apps(saved.iter().copied());
        if !saved.is_empty() {
            let (files, backups) = (count(saved.len(), "file"), context.store.backups_folder());
            console::say(format!("Changed {files}, with backups in {}", backups.display()))?;
        }
        all_well &= hand_back(context, hand_backs, |location| !failed.contains(&location.path));
    }
    let configs =
        plan.into_iter().map(|edited| edited.config).filter(|it| !failed.contains(&it.location.path));
    let status = if all_well { exit::OK } else { exit::FAILURE };
    Ok(Done { status, configs: configs.collect(), apps: to_restart })
}

fn apps<'a>(configs: impl Iterator<Item = &'a Config>) -> Option<String> {
    let names: BTreeSet<_> = configs.map(|config| config.location.client.unwrap_or("your client")).collect();
    let names = Vec::from_iter(names);
    let (last, others) = names.split_last()?;
    Some(if others.is_empty() { (*last).into() } else { format!("{} and {last}", others.join(", ")) })
}

fn write_copy(page: &mut Page, own: &OwnBinary) {
    page.line(&[Style::Strong.of(own.path.to_string_lossy())]);
    let why = "a copy of this mcp-pin for your clients to start, since the folder that it runs from may not last; \
               run `mcp-pin wrap` again after you upgrade mcp-pin";
    page.wrapped("  ", "  ", &[Style::Plain.of(why)]);
    if OwnBinary::is_only_in_a_cache() {
        let how =
            "You will need the command for `mcp-pin review`, so install it or put that folder on your PATH.";
        page.wrapped("  ", "  ", &[Style::Warning.of(how)]);
    }
    page.blank();
}

fn write_plan(page: &mut Page, Edited { config, entries, steps, .. }: &Edited) {
    let Location { path, client, .. } = &config.location;
    let plugin = config.location.plugin();
    let whose = plugin.map_or_else(|| client.unwrap_or_default().into(), |_| config.location.label());
    page.line(&[Style::Strong.of(path.display().to_string()), Style::Faint.of(format!("  {whose}"))]);
    let row = |(entry, step): (&Entry, &Step)| {
        let (style, action, detail) = match step {
            Step::Wrap(wrapped) => (Style::Added, "wrap", describe(entry, wrapped)),
            Step::Copy(wrapped) => (Style::Added, "copy", describe(entry, wrapped)),
            Step::Remove => (
                Style::Removed,
                "remove",
                "it is a copy of a plugin's server; any edits to it stay in the backup".into(),
            ),
            Step::Update { moved, set, taken_off } => {
                let (set, taken_off) = (set.words().join(" "), taken_off.words().join(" "));
                let changes = [
                    moved.then(|| "the path to mcp-pin".into()),
                    (!taken_off.is_empty()).then(|| format!("without {taken_off}")),
                    Some(set).filter(|set| !set.is_empty()),
                ];
                let changes = changes.into_iter().flatten().reduce(|all, next| format!("{all}; {next}"));
                (Style::Added, "update", changes.unwrap_or("fewer options".into()))
            }
            Step::Skip => return None,
            Step::Unwrap => (Style::Removed, "unwrap", String::new()),
            Step::Leave(reason) => (Style::Faint, "leave", (*reason).into()),
            Step::Cannot(reason) => (Style::Warning, "cannot", reason.clone()),
        };
        let project = entry.project.as_ref().map(|project| format!(" (in {project})")).unwrap_or_default();
        Some(vec![
            style.of(format!("  {action}")),
            Style::Plain.of(format!("{}{project}", entry.name)),
            Style::Plain.of(detail),
        ])
    };
    page.table(&entries.iter().zip(steps).filter_map(row).collect::<Vec<_>>());
    let remark = |page: &mut Page, text: &str| page.wrapped("  ", "  ", &[Style::Faint.of(text)]);
    if let Some(noun) = plugin.map(|plugin| plugin.noun) {
        if steps.iter().any(|step| matches!(step, Step::Copy(_))) {
            remark(
                page,
                &format!(
                    "A wrapped copy in your own config is started in the {noun}'s place, and outlasts updates. It goes on running after you turn the {noun} off or remove it, until you run `mcp-pin wrap` again."
                ),
            );
        }
        if steps.iter().any(|step| matches!(step, Step::Wrap(_))) {
            remark(
                page,
                &format!(
                    "An update of the {noun} undoes this. `mcp-pin doctor` and `review` then say so, and `mcp-pin wrap` does it again."
                ),
            );
        }
    }
    page.blank();
}

fn describe(entry: &Entry, Wrapped { name, launch, may_need_login, remark }: &Wrapped) -> String {
    let name = match *may_need_login {
        true => format!("; if it needs a login, run `mcp-pin login {name}`"),
        false if *name == entry.name => String::new(),
        false => format!(", pinned as {name}"),
    };
    format!("{launch}{name}{}", remark.as_ref().map(|remark| format!("; {remark}")).unwrap_or_default())
}
