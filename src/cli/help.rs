//! The first page of help, with the commands in groups. Each command's own help is clap's.

use clap::Command;

use crate::base::text::{Page, Style};

/// The words about each command are those of its definition.
pub const GROUPS: &[(&str, &[&str])] = &[
    ("Every day", &["wrap", "review", "upgrade"]),
    ("Pins", &["list", "show", "approve", "reject", "forget"]),
    ("This machine", &["demo", "doctor", "unwrap", "run", "completions"]),
    ("Teams and CI", &["lock", "hash", "diff"]),
    ("Access", &["disable", "enable", "secret", "login", "logout"]),
    ("The record", &["log", "verify", "repair", "prune", "report"]),
];

const USAGE: [&str; 3] = [
    "mcp-pin COMMAND [OPTIONS]",
    "mcp-pin --name NAME [OPTIONS] -- PROGRAM [ARG]...   in a client's config",
    "mcp-pin --name NAME [OPTIONS] --url URL             for a remote server",
];

pub fn write(page: &mut Page, definition: &Command) {
    let about = |command: &Command| command.get_about().map(ToString::to_string).unwrap_or_default();
    page.say(about(definition));
    for (title, names) in GROUPS {
        heading(page, title);
        // A build can lack a feature's commands.
        for command in names.iter().filter_map(|name| definition.find_subcommand(name)) {
            item(page, command.get_name(), &about(command));
        }
    }
    heading(page, "Usage");
    USAGE.iter().for_each(|form| page.line(&[Style::Plain.of(format!("  {form}"))]));
    heading(page, "Options");
    let home = definition.get_arguments().find(|argument| argument.get_id() == "home");
    item(
        page,
        "--home DIR",
        &home.and_then(|home| home.get_help()).map(ToString::to_string).unwrap_or_default(),
    );
    item(page, "--version", "Print the version");
    page.blank();
    page.say("`mcp-pin COMMAND --help` has a command's options, and `mcp-pin run --help` the proxy's.");
}

fn heading(page: &mut Page, title: &str) {
    page.blank();
    page.line(&[Style::Strong.of(format!("{title}:"))]);
}

fn item(page: &mut Page, name: &str, about: &str) {
    page.wrapped("  ", &" ".repeat(15), &[Style::Plain.of(format!("{name:13}{about}"))]);
}
