//! `mcp-pin wrap` and `mcp-pin unwrap`

mod plan;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use self::plan::carry_out;
use super::error::{Error, Outcome};
use super::options::ProxyOptions;
use super::{Context, console};
use crate::advice::Problem;
use crate::clients::variables::has_variable;
use crate::clients::{self, Config, Entry, Home, Location, Names, Options, Step, Wrapping};
use crate::store::Store;
use crate::text::{did_you_mean, shell_word};

#[derive(clap::Args)]
pub struct Files {
    /// Only this file, which may be a project's; can be repeated [default: every client's own]
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,
    /// Only this server, by its name in the config; can be repeated [default: all]
    #[arg(long, value_name = "SERVER")]
    server: Vec<String>,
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
    if options.has("--secret") && args.files.server.is_empty() {
        return Err(Error::Usage("a secret is one server's: name it with --server SERVER"));
    }
    if let Some(path) = options.missing_grants().next() {
        return Err(Error::new(
            format!("{path} does not exist, so no sandbox could start"),
            "create it, or correct that option",
        ));
    }
    if let Some(lock) =
        options.value("--lock").filter(|lock| !has_variable(lock) && !Path::new(lock).exists())
    {
        console::report(&format!(
            "there is no lock at {lock} yet; no server starts until `mcp-pin lock` writes it"
        ));
    }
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
    let (configs, all_read) = read(context, &args.files)?;
    let elsewhere = [clients::all_locations(), clients::history::locations(&context.store)?].concat();
    let mut names = Names::beside(pinned);
    configs.iter().for_each(|config| names.reserve(config));
    elsewhere.iter().filter_map(|it| Config::read(it).ok()).for_each(|config| names.reserve(&config));
    let mut wrapping = Wrapping::new(program, options, home, names);
    carry_out(
        context,
        &args.files,
        configs.into_iter().map(|config| wrapping.apply(config, &args.files.server)).collect(),
        all_read,
    )
}

pub fn unwrap(context: &Context, files: Files) -> Outcome {
    let (configs, all_read) = read(context, &files)?;
    let plan: Vec<_> = configs
        .into_iter()
        .map(|config| clients::unwrap_all(config, &files.server, &context.store))
        .collect();
    let all_possible =
        !plan.iter().flat_map(|edited| &edited.steps).any(|step| matches!(step, Step::Cannot(_)));
    let status = carry_out(context, &files, plan, all_read && all_possible)?;
    if files.config.is_empty() && files.server.is_empty() {
        write_still_wrapped(context)?;
    }
    Ok(status)
}

/// Projects' files are edited only by name, and their servers would not start once mcp-pin is gone.
fn write_still_wrapped(context: &Context) -> Result<(), Error> {
    let known =
        [clients::all_locations(), clients::history::locations(&context.store).unwrap_or_default()].concat();
    let configs =
        known.iter().filter(|it| it.users_client().is_none()).filter_map(|it| Config::read(it).ok());
    let wrapped = configs.filter(|config| config.entries().iter().any(|entry| entry.wrapper().is_some()));
    let paths: BTreeSet<_> = wrapped.filter_map(|config| config.location.path.canonicalize().ok()).collect();
    console::print(|page| {
        if !paths.is_empty() {
            page.say("Other files still start mcp-pin. To take it out of those too:");
        }
        let unwrap = |path: &PathBuf| format!("unwrap --config {}", shell_word(&path.to_string_lossy()));
        paths.iter().for_each(|path| page.command(&context.commands.spell(&unwrap(path))));
    })
}

fn utf8(path: &Path) -> Result<String, Error> {
    let unusable = || {
        Error::new(format!("{} is not UTF-8, so no config can name it", path.display()), "use another folder")
    };
    path.to_str().map(Into::into).ok_or_else(unusable)
}

/// Reports each file that cannot be read, and says whether all could.
fn read(context: &Context, files: &Files) -> Result<(Vec<Config>, bool), Error> {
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
    let names: Vec<_> = configs.iter().flat_map(Config::entries).flat_map(Entry::names).collect();
    if let Some(unknown) = files.server.iter().find(|name| !names.contains(name)) {
        let hint = did_you_mean(unknown, &names.iter().map(String::as_str).collect::<Vec<_>>());
        let next = format!(
            "{} to see the servers, and name a project's file with --config",
            context.commands.run("doctor")
        );
        return Err(Error::new(format!("no config here has a server called \"{unknown}\"{hint}"), next));
    }
    Ok((configs, problems.is_empty()))
}
