//! Words a wrong command line as every other error is worded.

use std::ffi::OsString;

use clap::Command;
use clap::error::{ContextKind, ErrorKind};

use crate::advice::Problem;
use crate::text::did_you_mean;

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

pub fn explain(error: &clap::Error, definition: &Command, named: Option<&Command>) -> Problem {
    let part = |kind| error.get(kind).map(ToString::to_string);
    let word = part(ContextKind::InvalidArg).or(part(ContextKind::InvalidSubcommand)).unwrap_or_default();
    if !matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand) {
        return problem(&first_paragraph(error), named);
    }
    if word.starts_with('-') {
        let hint =
            part(ContextKind::SuggestedArg).map(|it| format!("; did you mean {it}?")).unwrap_or_default();
        return problem(&format!("there is no option {word}{hint}"), named);
    }
    // A word that has lost its quotes may be a secret, and clients log this message.
    let is_plain = word.len() <= 16 && word.chars().all(|c| c.is_ascii_lowercase() || c == '-');
    let shown = if is_plain { format!("\"{word}\"") } else { "one of the arguments".into() };
    let commands: Vec<_> = named.unwrap_or(definition).get_subcommands().map(Command::get_name).collect();
    match did_you_mean(if is_plain { &word } else { "" }, &commands) {
        _ if commands.is_empty() => problem(&format!("{shown} is not expected"), named),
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

/// clap's own words, without the usage that follows them.
fn first_paragraph(error: &clap::Error) -> String {
    let text = error.render().to_string();
    let lines = text.trim_start_matches("error: ").lines().map(str::trim).take_while(|line| !line.is_empty());
    lines.collect::<Vec<_>>().join(" ")
}
