//! Shows what `wrap` or `unwrap` will do to each file, asks, and does it.

use std::collections::BTreeSet;

use super::stray_data::StrayData;
use super::{Files, policy};
use crate::advice::Problem;
use crate::cli::error::Outcome;
use crate::cli::{Context, console};
use crate::clients::{Config, Edited, Entry, Location, Step};
use crate::exit;
use crate::options::Recommendation;
use crate::text::{Page, Style, count};

pub fn carry_out(
    context: &Context,
    files: &Files,
    plan: Vec<Edited>,
    recommendation: Option<&Recommendation>,
    strays: &[StrayData],
    mut all_well: bool,
) -> Outcome {
    let edited: Vec<_> =
        plan.iter().map(|edited| &edited.config).filter(|config| config.is_edited()).collect();
    let new_policy = recommendation.filter(|it| !it.additions.is_empty());
    let files_to_change = edited.len() + usize::from(new_policy.is_some());
    console::print(|page| {
        recommendation.into_iter().for_each(|it| policy::write_plan(page, it));
        let shown: Vec<_> =
            plan.iter().filter(|edited| edited.steps.iter().any(|step| *step != Step::Skip)).collect();
        shown.iter().for_each(|edited| write_plan(page, edited));
        for stray in strays {
            stray.write(page);
            page.blank();
        }
        if shown.is_empty() && all_well {
            page.say("No MCP server was found. For a project's file or another client's, use --config FILE.");
        } else if files_to_change == 0 {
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
    if files_to_change > 0 && files.dry_run {
        console::say(format!("This would change {}.", count(files_to_change, "file")))?;
    } else if files_to_change > 0 {
        console::confirm("Go ahead? [y/N]", files.yes)?;
        new_policy.map(|it| policy::save(context, it)).transpose()?;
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
