//! The first page of help, which fits one screen. Each command's own help is clap's.

use clap::Command;

use crate::base::text::{Page, Style};

/// These get a line each, with the words of their definitions.
pub const EXPLAINED: &[(&str, &[&str])] =
    &[("Every day", &["wrap", "review", "upgrade"]), ("Now and then", &["list", "doctor", "demo", "unwrap"])];
/// These are only named.
pub const NAMED: &[(&str, &[&str])] = &[
    ("One server", &["show", "approve", "reject", "forget", "disable", "enable"]),
    ("Credentials", &["secret", "login", "logout"]),
    ("Teams and CI", &["lock", "diff", "hash", "report"]),
    ("The record", &["log", "verify", "repair", "prune"]),
    ("Setting up", &["run", "completions"]),
];

pub fn write(page: &mut Page, definition: &Command) {
    let about = |command: &Command| command.get_about().map(ToString::to_string).unwrap_or_default();
    // A build can lack a feature's commands.
    let defined = |names: &'static [&str]| names.iter().filter_map(|name| definition.find_subcommand(name));
    page.say(about(definition));
    for (title, names) in EXPLAINED {
        heading(page, title);
        defined(names).for_each(|command| item(page, &format!("{:10}", command.get_name()), &about(command)));
    }
    heading(page, "More");
    for (title, names) in NAMED {
        item(page, &format!("{title:14}"), &Vec::from_iter(defined(names).map(Command::get_name)).join(", "));
    }
    page.blank();
    page.say("`mcp-pin COMMAND --help` explains a command; `mcp-pin --version` names this one.");
}

fn heading(page: &mut Page, title: &str) {
    page.blank();
    page.line(&[Style::Strong.of(format!("{title}:"))]);
}

fn item(page: &mut Page, padded_name: &str, text: &str) {
    page.wrapped(
        "  ",
        &" ".repeat(2 + padded_name.len()),
        &[Style::Plain.of(format!("{padded_name}{text}"))],
    );
}
