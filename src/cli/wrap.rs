//! `mcp-pin wrap` and `mcp-pin unwrap`

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::error::{Error, Outcome};
use super::options::ProxyOptions;
use super::{Context, console};
use crate::advice::Problem;
use crate::clients::{self, Config, Edited, Home, Location, Names, Options, Step, Wrapping};
use crate::exit;
use crate::store::Store;
use crate::text::{Page, Style, count};

#[derive(clap::Args)]
pub struct Files {
    /// Only this file, which may be a project's; can be repeated [default: every client's own]
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,
    /// Show the plan and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    proxy: ProxyOptions,
}

pub fn wrap(context: &Context, args: Args) -> Outcome {
    let mut options = args.proxy.for_config()?;
    let home = context.store.home();
    let home = Home { path: utf8(home)?, is_default: Some(home) == Store::default_home().as_deref() };
    let pins = context.for_each_server(|ledger, server| ledger.pin(&server.id))?.into_iter().flatten();
    let pinned: HashMap<_, _> =
        pins.filter_map(|pin| Some((pin.server().name.clone()?, pin.trust().launches.clone()))).collect();
    let program = match options.value("--lock") {
        None => utf8(
            &clients::own_path()
                .map_err(Error::cannot("find mcp-pin's own path", "run it by its full path"))?,
        )?,
        Some(_) if args.files.config.is_empty() => {
            return Err(Error::Usage("a lock is for one config: name it with --config FILE"));
        }
        Some(lock) => {
            let here = std::env::current_dir()
                .map_err(Error::cannot("find the working directory", "run it in the project's folder"))?;
            let relative =
                utf8(Path::new(lock).strip_prefix(&here).unwrap_or(Path::new(lock)))?.replace('\\', "/");
            options = options.updated(&Options(vec![("--lock".into(), Some(relative))]));
            "mcp-pin".into()
        }
    };
    let (configs, all_read) = read(context, &args.files);
    let elsewhere = [clients::all_locations(), clients::history::locations(&context.store)?].concat();
    let mut names = Names::beside(pinned);
    configs.iter().for_each(|config| names.reserve(config));
    elsewhere.iter().filter_map(|it| Config::read(it).ok()).for_each(|config| names.reserve(&config));
    let mut wrapping = Wrapping::new(program, options, home, names);
    carry_out(
        context,
        &args.files,
        configs.into_iter().map(|config| wrapping.apply(config)).collect(),
        all_read,
    )
}

pub fn unwrap(context: &Context, files: Files) -> Outcome {
    let (configs, all_read) = read(context, &files);
    let plan: Vec<_> =
        configs.into_iter().map(|config| clients::unwrap_all(config, &context.store)).collect();
    let all_possible =
        !plan.iter().flat_map(|edited| &edited.steps).any(|step| matches!(step, Step::Cannot(_)));
    carry_out(context, &files, plan, all_read && all_possible)
}

fn utf8(path: &Path) -> Result<String, Error> {
    let unusable = || {
        Error::new(format!("{} is not UTF-8, so no config can name it", path.display()), "use another folder")
    };
    path.to_str().map(Into::into).ok_or_else(unusable)
}

/// Reports each file that cannot be read, and says whether all could.
fn read(context: &Context, files: &Files) -> (Vec<Config>, bool) {
    let named = files.config.iter().cloned().map(Location::named);
    let locations = if files.config.is_empty() { clients::user_locations() } else { named.collect() };
    let (mut configs, mut problems) = (Vec::<Config>::new(), Vec::new());
    for location in locations {
        match Config::read(&location) {
            Ok(_) if configs.iter().any(|it| clients::is_same_file(&it.location.path, &location.path)) => {}
            Ok(config) => configs.push(config),
            Err(error) => problems.push(Problem::of(&error, &context.commands)),
        }
    }
    console::report_problems(&problems);
    (configs, problems.is_empty())
}

fn carry_out(context: &Context, files: &Files, plan: Vec<Edited>, mut all_well: bool) -> Outcome {
    let edited: Vec<_> =
        plan.iter().map(|edited| &edited.config).filter(|config| config.is_edited()).collect();
    console::print(|page| {
        plan.iter().filter(|edited| !edited.steps.is_empty()).for_each(|edited| write_plan(page, edited));
        if plan.iter().all(|edited| edited.steps.is_empty()) {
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
    let row = |(entry, step): (&clients::Entry, &Step)| {
        let (style, action, detail) = match step {
            Step::Wrap { name, launch } if *name == entry.name => (Style::Added, "wrap", launch.to_string()),
            Step::Wrap { name, launch } => (Style::Added, "wrap", format!("{launch}, pinned as {name}")),
            Step::WrapRemote { name, launch, may_need_login: true } => {
                (Style::Added, "wrap", format!("{launch}; if it needs a login, run `mcp-pin login {name}`"))
            }
            Step::WrapRemote { name, launch, .. } => {
                (Style::Added, "wrap", format!("{launch}, pinned as {name}"))
            }
            Step::Update => (Style::Added, "update", "the path to mcp-pin, or its options".into()),
            Step::Unwrap => (Style::Removed, "unwrap", String::new()),
            Step::Nothing => (Style::Faint, "leave", "as it should be".into()),
            Step::Cannot(reason) => (Style::Warning, "cannot", (*reason).into()),
        };
        let project = entry.project.as_ref().map(|project| format!(" (in {project})")).unwrap_or_default();
        vec![
            style.of(format!("  {action}")),
            Style::Plain.of(format!("{}{project}", entry.name)),
            Style::Plain.of(detail),
        ]
    };
    page.table(&config.entries().iter().zip(steps).map(row).collect::<Vec<_>>());
    page.blank();
}
