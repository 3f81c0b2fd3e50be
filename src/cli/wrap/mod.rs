//! `mcp-pin wrap` and `mcp-pin unwrap`

mod grants;
mod hand_back;
mod install;
mod overruled;
mod plan;
mod policy;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use self::hand_back::hand_backs;
use self::overruled::Written;
use self::plan::{PlanExtras, carry_out};
use super::console;
use super::values::OPPOSITES_HELP;
use crate::base::advice::Problem;
use crate::base::exit;
use crate::base::text::{did_you_mean, shell_word};
use crate::base::variables::has_variable;
use crate::clients::history::WrapHistory;
use crate::clients::repository::{Repository, base_of_lock, find_lock};
use crate::clients::{
    self, Config, ConfigOwner, ConfigSet, ConfigWarning, Entry, EntryRole, Home, Location, Machine, Names,
    OwnBinary, Step, Wrapping,
};
use crate::ops::audit::locations_here;
use crate::ops::{Context, Error, Outcome};
use crate::options::{
    GRANTS, Layer, Options, Policies, ProjectPolicy, ProxyLine, Recommendation, WrittenOptions, option_name,
};
use crate::store::Store;

#[derive(clap::Args)]
pub struct Files {
    /// Only this file, which may be a project's or a plugin's; can be repeated [default: every client's own]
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
    /// Set on-drift to graded in your policy, so that a server goes on if it was only reworded
    #[arg(long)]
    recommended: bool,
    /// Take this option off the entries, so that your policy decides; can be repeated
    #[arg(long, value_name = "OPTION", value_parser = option_name, allow_hyphen_values = true)]
    unset: Vec<String>,
    #[command(flatten)]
    layer: Layer,
}

pub fn wrap(context: &Context, mut args: Args) -> Outcome {
    let (mut options, given) = (WrittenOptions::of(&args.layer), check_options(context, &args)?);
    let recommendation = Recommendation::for_policy(&context.store.policy_path())?;
    let home = context.store.home();
    // A client may be started from this terminal, with its MCP_PIN_HOME, or from the desktop, without it.
    let is_default = Some(home) == Store::default_home().as_deref()
        && Store::locate(None).is_ok_and(|it| it.home() == home);
    let home = Home { path: utf8(home)?, is_default };
    let pins = context.for_each_server(|now, server| now.pin(&server.id))?.into_iter().flatten();
    let pinned: HashMap<_, _> =
        pins.filter_map(|pin| Some((pin.server().name.clone()?, pin.trust().launches.clone()))).collect();
    let own =
        OwnBinary::find().map_err(Error::cannot("find mcp-pin's own path", "run it by its full path"))?;
    let program = match given.lock.as_ref().filter(|_| options.has("--lock")) {
        None => utf8(&own.path)?,
        Some(lock) => {
            let here = std::env::current_dir()
                .map_err(Error::cannot("find the working directory", "run it in the project's folder"))?;
            let relative = utf8(lock.strip_prefix(&here).unwrap_or(lock))?.replace('\\', "/");
            options = options.mapped("--lock", |_| relative.clone());
            if args.files.config.is_empty() {
                args.files.config = configs_under(relative.as_ref())?;
            }
            "mcp-pin".into()
        }
    };
    let edited = clients::history::locations(&context.store)?;
    if args.files.config.is_empty() {
        args.files.config = wrapped_elsewhere(&args.files.server, &edited);
    }
    let config_set = read(context, &args.files, &edited)?;
    grants::require_a_sandbox(context, &args.files, &options, &config_set.configs)?;
    grants::require_their_paths(context, &args.files, &given, &config_set.configs)?;
    let speaks_of_sandbox = options.speaks_of_sandbox();
    let mut names = Names::beside(pinned);
    config_set.all().for_each(|config| names.reserve(config));
    let mut wrapping = Wrapping {
        machine: &Machine::this(),
        store: &context.store,
        history: WrapHistory::read(&context.store)?,
        program,
        options,
        in_force: &|location, entry| grants::in_force(&context.store, location, entry),
        unset: args.unset,
        home,
        names,
        only: &args.files.server,
        are_files_named: !args.files.config.is_empty(),
    };
    let (plan, recommended) = (wrapping.apply(&config_set), args.recommended.then_some(&recommendation));
    let hand_backs = hand_backs(context, &args.files, &plan, false);
    let beside = PlanExtras { recommendation: recommended, hand_backs: &hand_backs, own: Some(&own) };
    let done = carry_out(context, &args.files, plan, beside, is_all_read(&config_set))?;
    let (status, configs) = (done.status, &done.configs);
    if args.files.config.is_empty() && args.files.server.is_empty() {
        write_left_to_others(context, &config_set)?;
    }
    if args.files.dry_run {
        return Ok(status);
    }
    let has_recommended = args.recommended && recommendation.is_new;
    Written { layer: &args.layer, servers: &args.files.server, has_recommended }
        .tell_what_is_overruled(context, configs)?;
    overruled::tell_what_awaits_a_lock(context, configs)?;
    let all_installed = install::ahead(context, &args.files, configs)?;
    if speaks_of_sandbox {
        grants::sum_up(context, &args.files, configs)?;
    }
    done.ask_for_restart()?;
    Ok(if all_installed { status } else { exit::FAILURE })
}

/// The projects' files in which these servers are wrapped, if no file of the user's has one of them. The commands that
/// a session suggests name only the server.
fn wrapped_elsewhere(servers: &[String], edited: &[Location]) -> Vec<PathBuf> {
    let has_one = |location: &Location, is_wanted: fn(&Entry) -> bool| {
        let is_named = |entry: &Entry| is_wanted(entry) && entry.names().any(|name| servers.contains(&name));
        Config::read(location).is_ok_and(|config| config.entries().iter().any(is_named))
    };
    if servers.is_empty() || clients::user_locations().iter().any(|it| has_one(it, |_| true)) {
        return Vec::new();
    }
    let wrapped_in = |locations: &[Location]| {
        let projects = locations
            .iter()
            .filter(|it| it.owner == ConfigOwner::Project && has_one(it, |it| it.wrapper().is_some()));
        Some(Vec::from_iter(projects.map(|it| it.path.clone()))).filter(|paths| !paths.is_empty())
    };
    wrapped_in(&locations_here()).or_else(|| wrapped_in(edited)).unwrap_or_default()
}

/// Every client's config that has a server, in the project whose lock this is.
fn configs_under(lock: &Path) -> Result<Vec<PathBuf>, Error> {
    let base = base_of_lock(lock, "".as_ref());
    let configs = Repository::at(&base, ProjectPolicy::read(&base)?.exclude()).configs();
    let may_have_servers = |it: &Location| !Config::read(it).is_ok_and(|config| config.entries().is_empty());
    let paths: Vec<_> =
        configs.into_iter().map(|(_, it)| it).filter(may_have_servers).map(|it| it.path).collect();
    let next = "run this in your repository, or name a config with --config FILE";
    if paths.is_empty() {
        Err(Error::new("no client's config here has an MCP server", next))
    } else {
        Ok(paths)
    }
}

/// Refuses options with which no server would start. Returns what they come to, with the policies.
fn check_options(context: &Context, args: &Args) -> Result<Options, Error> {
    let (spelled, servers) = (WrittenOptions::of(&args.layer), &args.files.server);
    if spelled.has("--secret") && servers.is_empty() {
        return Err(Error::Usage("a secret is one server's: name it with --server SERVER"));
    }
    if spelled.has("--no-sandbox") && spelled.speaks_of_sandbox() {
        return Err(Error::Usage("a grant needs the sandbox"));
    }
    // Grants add up, and this is how to put others in their place.
    let is_a_grant = |name: &String| GRANTS.contains(&&*format!("--{name}"));
    if args.unset.iter().any(|name| !is_a_grant(name) && spelled.without(name) != spelled) {
        return Err(Error::Usage("an option cannot be both set and taken off"));
    }
    let name = Some(servers.first().cloned().unwrap_or_default());
    let layer =
        if spelled.speaks_of_sandbox() { args.layer.clone().with_sandbox() } else { args.layer.clone() };
    let line = ProxyLine { name, layer, ..ProxyLine::default() };
    let options = Policies::read(Some(&context.store))?.merge(&line, None)?.options;
    if let Some(path) = clients::grants_showing(context.store.home(), &options).next() {
        let cause = format!("{} would show mcp-pin's store, so no sandbox could start", path.display());
        return Err(Error::new(cause, "grant only the folders in it that the server needs"));
    }
    if let Some(lock) = spelled
        .value("--lock")
        .filter(|lock| !has_variable(lock) && !find_lock(lock.as_ref(), "".as_ref()).exists())
    {
        console::report(&format!(
            "there is no lock at {lock} yet; no server starts until `mcp-pin lock` writes it"
        ));
    }
    Ok(options)
}

pub fn unwrap(context: &Context, files: Files) -> Outcome {
    let config_set = read(context, &files, &clients::history::locations(&context.store).unwrap_or_default())?;
    let unwrap = |config: &Config| clients::unwrap_all(config.clone(), &files.server, &context.store);
    let plan: Vec<_> = config_set.configs.iter().map(unwrap).collect();
    let all_possible =
        !plan.iter().flat_map(|edited| &edited.steps).any(|step| matches!(step, Step::Cannot(_)));
    let hand_backs = hand_backs(context, &files, &plan, true);
    let beside = PlanExtras { recommendation: None, hand_backs: &hand_backs, own: None };
    let done = carry_out(context, &files, plan, beside, is_all_read(&config_set) && all_possible)?;
    done.ask_for_restart()?;
    if files.config.is_empty() && files.server.is_empty() {
        write_still_wrapped(context, &config_set)?;
    }
    Ok(done.status)
}

/// Projects' files are edited only by name, and their servers would not start once mcp-pin is gone.
fn write_still_wrapped(context: &Context, config_set: &ConfigSet) -> Result<(), Error> {
    let wrapped = config_set
        .beside
        .iter()
        .filter(|config| config.entries().iter().any(|entry| entry.wrapper().is_some()));
    write_files(context, "Other files still start mcp-pin. To take it out of those too:", "unwrap", wrapped)
}

/// A project's file or an administrator's is edited only by name, and must not be taken for done.
fn write_left_to_others(context: &Context, config_set: &ConfigSet) -> Result<(), Error> {
    let has_more = |config: &&Config| {
        let is_open = |(index, entry): (usize, &Entry)| {
            entry.wrapper().is_none() && config_set.part(config, index) == EntryRole::Starts
        };
        config.entries().iter().enumerate().any(is_open)
    };
    let heading = "Files that other people may use have unprotected servers too. To wrap those:";
    write_files(context, heading, "wrap", config_set.beside.iter().filter(has_more))
}

fn write_files<'a>(
    context: &Context,
    heading: &str,
    command: &str,
    configs: impl Iterator<Item = &'a Config>,
) -> Result<(), Error> {
    let paths: BTreeSet<_> = configs.filter_map(|config| config.location.path.canonicalize().ok()).collect();
    console::print(|page| {
        if !paths.is_empty() {
            page.say(heading);
        }
        let words = |path: &PathBuf| format!("{command} --config {}", shell_word(&path.to_string_lossy()));
        paths.iter().for_each(|path| page.command(&context.commands.spell(&words(path))));
    })
}

fn utf8(path: &Path) -> Result<String, Error> {
    let unusable = || {
        Error::new(format!("{} is not UTF-8, so no config can name it", path.display()), "use another folder")
    };
    path.to_str().map(Into::into).ok_or_else(unusable)
}

/// A plugin's broken file is no failure, since the person cannot fix it.
fn is_all_read(config_set: &ConfigSet) -> bool {
    config_set.unreadable.iter().all(|(location, _)| location.plugin().is_some())
}

/// Reports each file that cannot be read, and what may have been misread. `edited` were wrapped before.
fn read(context: &Context, files: &Files, edited: &[Location]) -> Result<ConfigSet, Error> {
    let chosen = if files.config.is_empty() {
        clients::user_locations()
    } else {
        clients::named_locations(files.config.clone())
    };
    let config_set = ConfigSet::take(&chosen, &[&clients::all_locations(), edited].concat());
    let unreadable = config_set.unreadable.iter().map(|(_, error)| Problem::of(error, &context.commands));
    let doubts = config_set.configs.iter().flat_map(Config::doubts).map(ConfigWarning::problem);
    console::report_problems(&Vec::from_iter(unreadable.chain(doubts)));
    let names: Vec<_> = config_set.configs.iter().flat_map(Config::entries).flat_map(Entry::names).collect();
    if let Some(unknown) = files.server.iter().find(|name| !names.contains(name)) {
        let hint = did_you_mean(unknown, &names.iter().map(String::as_str).collect::<Vec<_>>());
        let next = format!(
            "{} to see the servers, and name a project's file with --config",
            context.commands.run("doctor")
        );
        return Err(Error::new(format!("no config here has a server called \"{unknown}\"{hint}"), next));
    }
    Ok(config_set)
}
