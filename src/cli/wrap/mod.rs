//! `mcp-pin wrap` and `mcp-pin unwrap`

mod install;
mod overruled;
mod plan;
mod policy;
mod stray_data;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use self::overruled::Written;
use self::plan::carry_out;
use self::stray_data::StrayData;
use super::error::{Error, Outcome};
use super::values::OPPOSITES_HELP;
use super::{Context, console};
use crate::advice::Problem;
use crate::clients::variables::has_variable;
use crate::clients::{self, Config, Entry, Home, Location, Names, Step, Wrapping};
use crate::exit;
use crate::options::{Layer, Options, Policies, ProxyLine, Recommendation, Spelled, option_name};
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
#[command(after_help = OPPOSITES_HELP)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// Add the recommended settings to your policy, where it has none of its own
    #[arg(long)]
    recommended: bool,
    /// Take this option off the entries, so that your policy decides; can be repeated
    #[arg(long, value_name = "OPTION", value_parser = option_name, allow_hyphen_values = true)]
    unset: Vec<String>,
    #[command(flatten)]
    layer: Layer,
}

pub fn wrap(context: &Context, args: Args) -> Outcome {
    let (mut options, given) = (Spelled::of(&args.layer), check_options(context, &args)?);
    let recommendation = Recommendation::for_policy(&context.store.policy_path())?;
    let home = context.store.home();
    let home = Home { path: utf8(home)?, is_default: Some(home) == Store::default_home().as_deref() };
    let pins = context.for_each_server(|ledger, server| ledger.pin(&server.id))?.into_iter().flatten();
    let pinned: HashMap<_, _> =
        pins.filter_map(|pin| Some((pin.server().name.clone()?, pin.trust().launches.clone()))).collect();
    let program = match &given.lock.filter(|_| options.has("--lock")) {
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
            let relative = utf8(lock.strip_prefix(&here).unwrap_or(lock))?.replace('\\', "/");
            options = options.mapped("--lock", |_| relative.clone());
            "mcp-pin".into()
        }
    };
    let (configs, all_read) = read(context, &args.files)?;
    let elsewhere = [clients::all_locations(), clients::history::locations(&context.store)?].concat();
    let mut names = Names::beside(pinned);
    configs.iter().for_each(|config| names.reserve(config));
    elsewhere.iter().filter_map(|it| Config::read(it).ok()).for_each(|config| names.reserve(&config));
    let is_for_this_user = !options.has("--lock");
    let locations: Vec<_> = configs.iter().map(|config| config.location.clone()).collect();
    let is_switched = options.has("--no-pin-code") || args.unset.iter().any(|name| name == "pin-code");
    let leaves_trees = !is_for_this_user || (is_switched && !given.pin_code);
    let strays = if leaves_trees { StrayData::in_trees(context, &args.files, &configs) } else { Vec::new() };
    let mut wrapping = Wrapping::new(program, options, args.unset, home, names);
    let plan = configs.into_iter().map(|config| wrapping.apply(config, &args.files.server)).collect();
    let status = carry_out(
        context,
        &args.files,
        plan,
        args.recommended.then_some(&recommendation),
        &strays,
        all_read,
    )?;
    if args.files.dry_run {
        return Ok(status);
    }
    let is_taken =
        args.recommended || (is_for_this_user && !args.files.yes && policy::offer(context, &recommendation)?);
    let defaults = if is_taken { recommendation.additions.as_slice() } else { &[] };
    Written { layer: &args.layer, servers: &args.files.server, defaults }
        .tell_what_is_overruled(context, &locations)?;
    Ok(if install::ahead(context, &args.files, &locations)? { status } else { exit::FAILURE })
}

/// Refuses options with which no server would start. Returns what they come to, with the policies.
fn check_options(context: &Context, args: &Args) -> Result<Options, Error> {
    let (spelled, servers) = (Spelled::of(&args.layer), &args.files.server);
    if spelled.has("--secret") && servers.is_empty() {
        return Err(Error::Usage("a secret is one server's: name it with --server SERVER"));
    }
    if args.unset.iter().any(|name| spelled.without(name) != spelled) {
        return Err(Error::Usage("an option cannot be both set and taken off"));
    }
    let name = Some(servers.first().cloned().unwrap_or_default());
    let line = ProxyLine { name, layer: args.layer.clone(), ..ProxyLine::default() };
    let options = Policies::read(Some(&context.store))?.resolve(&line)?.options;
    if let Some(path) = clients::missing_grants(&options).next() {
        let cause = format!("{} does not exist, so no sandbox could start", path.display());
        return Err(Error::new(cause, "create it, or correct that option"));
    }
    if let Some(lock) =
        spelled.value("--lock").filter(|lock| !has_variable(lock) && !Path::new(lock).exists())
    {
        console::report(&format!(
            "there is no lock at {lock} yet; no server starts until `mcp-pin lock` writes it"
        ));
    }
    Ok(options)
}

pub fn unwrap(context: &Context, files: Files) -> Outcome {
    let (configs, all_read) = read(context, &files)?;
    let strays = StrayData::in_trees(context, &files, &configs);
    let plan: Vec<_> = configs
        .into_iter()
        .map(|config| clients::unwrap_all(config, &files.server, &context.store))
        .collect();
    let all_possible =
        !plan.iter().flat_map(|edited| &edited.steps).any(|step| matches!(step, Step::Cannot(_)));
    let status = carry_out(context, &files, plan, None, &strays, all_read && all_possible)?;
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
