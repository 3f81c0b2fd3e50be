//! Words a wrong command line as every other error is worded.

use std::ffi::OsString;

use clap::Command;
use clap::error::{ContextKind, ErrorKind};

use crate::base::advice::Problem;
use crate::base::text::did_you_mean;
use crate::options::wrong_usage;

/// The command that the arguments are for, though they may not parse.
pub fn command_named<'a>(definition: &'a Command, arguments: &[OsString]) -> Option<&'a Command> {
    let ours = arguments.split(|word| word == "--").next().unwrap_or_default();
    let takes_next = |word: &str| word.starts_with("--") && !word.contains('=');
    let mut operands = ours.windows(2).filter(|pair| !takes_next(&pair[0].to_string_lossy()));
    operands.find_map(|pair| definition.find_subcommand(&pair[1]))
}

/// `named` is the command whose arguments are wrong, if there is one.
pub fn problem(cause: &str, named: Option<&Command>) -> Problem {
    // With none, the arguments are the proxy's.
    Problem::new(cause, format!("run `mcp-pin {} --help`", named.map_or("run", Command::get_name)))
}

pub fn explain(error: &clap::Error, definition: &Command, arguments: &[OsString]) -> Problem {
    let named = command_named(definition, arguments);
    let part = |kind| error.get(kind).map(ToString::to_string);
    let word = part(ContextKind::InvalidArg).or(part(ContextKind::InvalidSubcommand)).unwrap_or_default();
    match error.kind() {
        ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand if !word.starts_with('-') => {
            unexpected_word(&word, definition, named)
        }
        ErrorKind::UnknownArgument
            if named.is_none() && arguments.iter().any(|it| definition.find_subcommand(it).is_some()) =>
        {
            Problem::new(format!("{word} does not go before a command"), "put it after the command")
        }
        _ => problem(&wrong_usage(error), named),
    }
}

fn unexpected_word(word: &str, definition: &Command, named: Option<&Command>) -> Problem {
    if word == "version" && named.is_none() {
        return Problem::new("\"version\" is not a command of mcp-pin", "run `mcp-pin --version`");
    }
    if named.into_iter().flat_map(Command::get_arguments).any(|it| it.get_long() == Some(word)) {
        return problem(&format!("\"{word}\" is an option, and is written --{word}"), named);
    }
    // A word that has lost its quotes may be a secret, and clients log this message.
    let is_plain = word.len() <= 16 && word.chars().all(|c| c.is_ascii_lowercase() || c == '-');
    let shown = if is_plain { format!("\"{word}\"") } else { "one of the arguments".into() };
    let commands: Vec<_> = named.unwrap_or(definition).get_subcommands().map(Command::get_name).collect();
    match did_you_mean(if is_plain { word } else { "" }, &commands) {
        _ if commands.is_empty() => {
            let has = |option: &&str| {
                named.into_iter().flat_map(Command::get_arguments).any(|it| it.get_long() == Some(option))
            };
            let options: Vec<_> = ["server", "config"].into_iter().filter(has).collect();
            let hint = if options.is_empty() {
                String::new()
            } else {
                format!(" without --{}", options.join(" or --"))
            };
            problem(&format!("{shown} is not expected{hint}"), named)
        }
        hint if hint.is_empty() && named.is_none() => Problem::new(
            format!("{shown} is not a command of mcp-pin"),
            "put `--` before a server's command, or run `mcp-pin --help`",
        ),
        hint => {
            let parent = named.map(|command| format!(" {}", command.get_name())).unwrap_or_default();
            Problem::new(
                format!("{shown} is not a command of mcp-pin{parent}{hint}"),
                format!("run `mcp-pin{parent} --help`"),
            )
        }
    }
}
