//! Arguments, a file for each command, and what is printed.

mod agent;
mod approve;
mod completions;
pub mod console;
pub mod demo;
mod diff;
mod doctor;
mod forget;
mod hash;
mod help;
mod list;
mod listing;
mod lock;
mod log;
#[cfg(feature = "remote")]
mod login;
pub mod pager;
mod prompt;
mod prune;
mod reject;
mod repair;
mod report;
mod review;
mod run;
mod secret;
mod show;
mod switch;
mod terminal;
mod unprotected;
mod upgrade;
mod usage;
mod values;
mod verify;
mod wrap;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};

use crate::base::advice::{Commands, Problem};
use crate::base::exit;
use crate::ops::{Context, Error};
use crate::options::{OptionsError, ProxyLine};

/// mcp-pin lets your MCP servers tell the model only what you have approved
#[derive(Parser)]
#[command(name = "mcp-pin", bin_name = "mcp-pin", version, arg_required_else_help = true)]
struct Cli {
    #[command(subcommand)]
    subcommand: Option<Command>,
    #[command(flatten)]
    proxy: ProxyArguments,
}

/// What a client starts. It is tried first, since defining every command takes a part of a start that shows.
#[derive(Parser)]
#[command(about = None, long_about = None)]
struct ProxyArguments {
    /// The folder that mcp-pin keeps approvals in [default: $MCP_PIN_HOME, else ~/.local/state/mcp-pin]
    #[arg(long, global = true, value_name = "DIR", display_order = 99)]
    home: Option<PathBuf>,
    #[command(flatten)]
    options: ProxyLine,
    /// The server to run
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

#[derive(Subcommand)]
enum Command {
    /// Watch an example server change, pause and resume
    Demo,
    /// Protect the servers in your clients' configs
    Wrap(wrap::Args),
    /// Take mcp-pin out of your clients' configs
    Unwrap(wrap::Files),
    /// Find what is wrong with your setup, and how to fix it
    Doctor(doctor::Args),
    /// Read what a server has changed, and approve or reject it
    Review(review::Args),
    /// Read what newer releases of your servers can do, and take them
    Upgrade(upgrade::Args),
    /// Approve the change that waits for a server
    Approve(approve::Args),
    /// Turn down the change that waits, and keep what is approved
    Reject(reject::Args),
    /// Show each server's state and version, and what waits for you
    List(list::Args),
    /// Show what is approved for a server
    Show(show::Args),
    /// Drop all that is approved for a server, so that its next start is a first use
    Forget(forget::Args),
    /// Show the record of decisions, or of calls
    Log(log::Args),
    /// Check the log's hash chain, and every pin against it
    Verify(verify::Args),
    /// Set damaged state aside and rebuild what the record allows
    Repair,
    /// Refuse a server's tools at once, in running sessions too
    Disable(switch::Args),
    /// Undo a `disable`
    Enable(switch::Args),
    /// Keep one server's secrets in the keychain
    #[command(subcommand)]
    Secret(secret::Command),
    /// Log in to a remote server
    #[cfg(feature = "remote")]
    Login(login::Args),
    /// Remove a remote server's login from the keychain
    #[cfg(feature = "remote")]
    Logout {
        /// The name that the server runs under
        server: String,
    },
    /// Write the evidence that a security reviewer asks for
    Report(report::Args),
    /// Delete old entries from the record of calls
    Prune(prune::Args),
    /// Lock a repository's servers: their definitions, code and options
    Lock(lock::Args),
    /// Print the digests of a saved listing
    Hash(hash::Args),
    /// Compare two locks, or two saved listings; exits 42 if they differ
    Diff(diff::Args),
    /// Run a server through mcp-pin, as a client does
    ///
    /// `wrap` writes this into your configs. The word `run` can be left out:
    ///   mcp-pin --name NAME [OPTIONS] -- PROGRAM [ARG]...
    ///   mcp-pin --name NAME [OPTIONS] --url URL
    #[command(verbatim_doc_comment)]
    Run(run::Args),
    /// Print the tab completions for a shell
    Completions(completions::Args),
}

/// Returns the exit status.
pub fn run(arguments: Vec<OsString>) -> i32 {
    let as_proxy = ProxyArguments::try_parse_from(&arguments).ok().filter(|_| arguments.len() > 1);
    let parsed =
        as_proxy.map_or_else(|| Cli::try_parse_from(&arguments), |proxy| Ok(Cli { subcommand: None, proxy }));
    let (commands, outcome) = match parsed {
        Ok(cli) => (Commands::for_home(cli.proxy.home.as_deref()), dispatch(cli)),
        Err(error) => (Commands::default(), answer_unparsed(&error, &arguments)),
    };
    let wrong_usage =
        |cause: &str| (exit::USAGE, usage::problem(cause, usage::command_named(&Cli::command(), &arguments)));
    let (status, problem) = match outcome {
        Ok(status) => return status,
        Err(error) if error.is_closed_pipe() => return exit::FAILURE,
        Err(Error::Usage(cause)) => wrong_usage(cause),
        Err(Error::Options(OptionsError::CommandLine(cause))) => wrong_usage(&cause),
        Err(error) => (exit::FAILURE, Problem::of(&error, &commands)),
    };
    console::report_problems(&[problem]);
    status
}

/// clap takes a request for help as a failure to parse too.
fn answer_unparsed(error: &clap::Error, arguments: &[OsString]) -> Outcome {
    let definition = Cli::command();
    match (error.kind(), usage::command_named(&definition, arguments)) {
        (ErrorKind::DisplayHelp, None) => console::print(|page| help::write(page, &definition))?,
        (ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand, None) => {
            console::print_to_stderr(|page| help::write(page, &definition))
        }
        (
            ErrorKind::DisplayHelp
            | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
            | ErrorKind::DisplayVersion,
            _,
        ) => error.print().map_err(Error::Output)?,
        _ => console::report_problems(&[usage::explain(error, &definition, arguments)]),
    }
    Ok(if error.use_stderr() { exit::USAGE } else { exit::OK })
}

fn dispatch(Cli { subcommand, proxy: ProxyArguments { home, options, command } }: Cli) -> Outcome {
    let Some(subcommand) = subcommand else { return run::run(home, options, command) };
    if options != ProxyLine::default() {
        return Err(Error::Usage("the proxy's options go before `--`, or after `run` or `wrap`"));
    }
    agent::admit_command(&subcommand)?;
    let context = || {
        Context::new(home.clone()).inspect(|it| {
            if let Some(step) = it.store.move_waits_for() {
                console::report(&format!(
                    "the store cannot leave AppData, so Claude Desktop may see another; {step}"
                ));
            }
        })
    };
    match subcommand {
        Command::Demo => demo::run(),
        Command::Wrap(args) => wrap::wrap(&context()?, args),
        Command::Unwrap(args) => wrap::unwrap(&context()?, args),
        Command::Doctor(args) => doctor::run(&context()?, args),
        Command::Review(args) => review::run(&context()?, args),
        Command::Upgrade(args) => upgrade::run(&context()?, args),
        Command::Approve(args) => approve::run(&context()?, args),
        Command::Reject(args) => reject::run(&context()?, args),
        Command::List(args) => list::run(&context()?, args),
        Command::Show(args) => show::run(&context()?, args),
        Command::Forget(args) => forget::run(&context()?, args),
        Command::Log(args) => log::run(&context()?, args),
        Command::Verify(args) => verify::run(&context()?, args),
        Command::Repair => repair::run(&context()?),
        Command::Lock(args) => lock::run(&context()?, args),
        Command::Disable(args) => switch::disable(&context()?, args),
        Command::Enable(args) => switch::enable(&context()?, args),
        Command::Secret(command) => secret::run(&context()?, command),
        #[cfg(feature = "remote")]
        Command::Login(args) => login::login(&context()?, args),
        #[cfg(feature = "remote")]
        Command::Logout { server } => login::logout(&context()?, &server),
        Command::Report(args) => report::run(&context()?, args),
        Command::Prune(args) => prune::run(&context()?, args),
        Command::Hash(args) => hash::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Run(args) => run::run(home, args.options, args.command),
        Command::Completions(args) => completions::run(&Cli::command(), args),
    }
}

#[cfg(all(test, feature = "remote"))]
mod tests;

/// The exit status, or the reason for a failure.
type Outcome = Result<i32, Error>;
