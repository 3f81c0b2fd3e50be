//! Shows what `wrap` or `unwrap` will do to each file, asks, and does it.

use std::collections::BTreeSet;

use super::Files;
use crate::advice::Problem;
use crate::cli::error::Outcome;
use crate::cli::{Context, console};
use crate::clients::{Config, Edited, Entry, Location, Step};
use crate::exit;
use crate::text::{Page, Style, count};

pub fn carry_out(context: &Context, files: &Files, plan: Vec<Edited>, mut all_well: bool) -> Outcome {
    let edited: Vec<_> =
        plan.iter().map(|edited| &edited.config).filter(|config| config.is_edited()).collect();
    console::print(|page| {
        let shown: Vec<_> =
            plan.iter().filter(|edited| edited.steps.iter().any(|step| *step != Step::Skip)).collect();
        shown.iter().for_each(|edited| write_plan(page, edited));
        if shown.is_empty() && all_well {
            page.say("No MCP server was found. For a project's file or another client's, use --config FILE.");
        } else if edited.is_empty() {
            page.say("Nothing to change.");
        } else if let Some(apps) = apps(edited.iter().copied().filter(|config| config.location.quit_first)) {
            page.wrapped(
                "",
                "",
                &[Style::Warning
                    .of(format!("Quit {apps} first: a running one can write its old config back."))],
            );
        }
    })?;
    if !edited.is_empty() && files.dry_run {
        console::say(format!("This would change {}.", count(edited.len(), "file")))?;
    } else if !edited.is_empty() {
        console::confirm("Go ahead? [y/N]", files.yes)?;
        let mut saved = Vec::new();
        for config in edited {
            match config.save(&context.store) {
                Ok(backup) => saved.push((config, backup)),
                Err(error) => {
                    console::report_problems(&[Problem::of(&error, &context.commands)]);
                    all_well = false;
                }
            }
        }
        if let Some(backups) = saved.first().and_then(|(_, backup)| backup.parent()) {
            let apps = apps(saved.iter().map(|(config, _)| *config)).unwrap_or_default();
            console::say(format!(
                "Changed {}, with backups in {}",
                count(saved.len(), "file"),
                backups.display()
            ))?;
            console::say(format!("Restart {apps}."))?;
        }
    }
    Ok(if all_well { exit::OK } else { exit::FAILURE })
}

fn apps<'a>(configs: impl Iterator<Item = &'a Config>) -> Option<String> {
    let names: BTreeSet<_> = configs.map(|config| config.location.client.unwrap_or("your client")).collect();
    let names = Vec::from_iter(names);
    let (last, others) = names.split_last()?;
    Some(if others.is_empty() { (*last).into() } else { format!("{} and {last}", others.join(", ")) })
}

fn write_plan(page: &mut Page, Edited { config, steps }: &Edited) {
    let Location { path, client, .. } = &config.location;
    page.line(&[
        Style::Strong.of(path.display().to_string()),
        Style::Faint.of(format!("  {}", client.unwrap_or_default())),
    ]);
    let row = |(entry, step): (&Entry, &Step)| {
        let (style, action, detail) = match step {
            Step::Wrap { name, launch } if *name == entry.name => (Style::Added, "wrap", launch.to_string()),
            Step::Wrap { name, launch } => (Style::Added, "wrap", format!("{launch}, pinned as {name}")),
            Step::WrapRemote { name, launch, may_need_login: true } => {
                (Style::Added, "wrap", format!("{launch}; if it needs a login, run `mcp-pin login {name}`"))
            }
            Step::WrapRemote { name, launch, .. } => {
                (Style::Added, "wrap", format!("{launch}, pinned as {name}"))
            }
            Step::Update { moved, set } => {
                let path = moved.then(|| "the path to mcp-pin".into());
                let options = (!set.0.is_empty()).then(|| set.words().join(" "));
                let changes: Vec<String> = path.into_iter().chain(options).collect();
                (
                    Style::Added,
                    "update",
                    if changes.is_empty() { "fewer options".into() } else { changes.join("; ") },
                )
            }
            Step::Skip => return None,
            Step::Unwrap => (Style::Removed, "unwrap", String::new()),
            Step::Nothing => (Style::Faint, "leave", "as it should be".into()),
            Step::Cannot(reason) => (Style::Warning, "cannot", (*reason).into()),
        };
        let project = entry.project.as_ref().map(|project| format!(" (in {project})")).unwrap_or_default();
        Some(vec![
            style.of(format!("  {action}")),
            Style::Plain.of(format!("{}{project}", entry.name)),
            Style::Plain.of(detail),
        ])
    };
    page.table(&config.entries().iter().zip(steps).filter_map(row).collect::<Vec<_>>());
    page.blank();
}
