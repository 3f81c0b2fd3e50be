//! Shows what `wrap` or `unwrap` will do to each file.

use std::collections::BTreeSet;

use crate::base::text::{Page, Style, in_words};
use crate::clients::{Config, Edited, Entry, Location, OwnBinary, Step, Wrapped};
use crate::launch::runner::{is_script, storable_name};
use crate::ops::wrap::Plan;
use crate::options::{RECOMMENDED, Recommendation};

pub fn write_plan(page: &mut Page, plan: &Plan) {
    plan.recommendation.iter().for_each(|it| write_policy(page, it));
    plan.own_copy.iter().for_each(|own| write_copy(page, own));
    // A file that only takes a plugin's copy has no step of its own.
    let has_news = |it: &&Edited| {
        it.steps.iter().any(|step| *step != Step::Skip) || it.config.gains_home_in_a_repository()
    };
    let shown: Vec<_> = plan.edits.iter().filter(has_news).collect();
    shown.iter().for_each(|edited| write_file(page, edited));
    for hand_back in &plan.hand_backs {
        page.say(format!(
            "{} has data beside its pinned code. Its runner will install the release that it would start, and get a \
             copy of that data.",
            hand_back.server
        ));
        page.blank();
    }
    let changed = plan.changed().map(|it| &it.config);
    if shown.is_empty() && plan.is_complete && plan.edits.iter().all(|it| it.config.doubts().is_empty()) {
        page.say("No MCP server was found. For a project's file or another client's, use --config FILE.");
    } else if plan.files_to_change() == 0 && plan.hand_backs.is_empty() {
        page.say("Nothing to change.");
    } else if let Some(apps) = apps(changed.filter(|config| config.location.quit_first())) {
        let warning = format!("Quit {apps} first: a running one can write its old config back.");
        page.wrapped("", "", &[Style::Warning.of(warning)]);
    }
}

/// The clients whose files these are, in words.
pub fn apps<'a>(configs: impl Iterator<Item = &'a Config>) -> Option<String> {
    let names: BTreeSet<_> = configs.map(|config| config.location.client.unwrap_or("your client")).collect();
    (!names.is_empty()).then(|| in_words(names))
}

fn write_policy(page: &mut Page, recommendation: &Recommendation) {
    page.line(&[
        Style::Strong.of(recommendation.path.display().to_string()),
        Style::Faint.of("  your policy"),
    ]);
    let setting = format!("{} = \"{}\"  ", RECOMMENDED.key, RECOMMENDED.value);
    match recommendation.is_new {
        true => page.wrapped("  ", "    ", &[Style::Added.of(setting), Style::Plain.of(RECOMMENDED.effect)]),
        false => page.line(&[Style::Faint.of(format!("  It has its own value for {}.", RECOMMENDED.key))]),
    }
    page.blank();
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

fn write_file(page: &mut Page, Edited { config, entries, steps, .. }: &Edited) {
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
    if config.gains_home_in_a_repository() {
        let warning = "This file is in a repository, and gets a path in this machine's home. On another machine its servers will not start until `mcp-pin wrap` is run there.";
        page.wrapped("  ", "  ", &[Style::Warning.of(warning)]);
    }
    let remark = |page: &mut Page, text: &str| page.wrapped("  ", "  ", &[Style::Faint.of(text)]);
    if let Some(noun) = plugin.map(|plugin| plugin.noun) {
        if steps.iter().any(|step| matches!(step, Step::Copy(_))) {
            remark(
                page,
                &format!(
                    "A wrapped copy in your own config is started in the {noun}'s place, and outlasts updates. Once you turn the {noun} off or remove it, the copy does not start, and `mcp-pin wrap` removes it."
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

fn describe(entry: &Entry, Wrapped { name, launch, remark }: &Wrapped) -> String {
    let name = if *name == entry.name { String::new() } else { format!(", under the name {name}") };
    // "python3" alone does not say which server it is.
    let target = entry.target().filter(|_| launch.packages.is_empty());
    let script = target.iter().flat_map(|it| it.command().iter().skip(1)).take(2).find(|it| is_script(it));
    let script = script.map(|it| format!(" {}", storable_name(it))).unwrap_or_default();
    format!(
        "{launch}{script}{name}{}",
        remark.as_ref().map(|remark| format!("; {remark}")).unwrap_or_default()
    )
}
