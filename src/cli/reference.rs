//! Writes docs/commands.md from the definitions of the arguments. `INSTA_UPDATE=always cargo test` saves it.

use std::fs;
use std::path::Path;

use clap::{Arg, Command, CommandFactory};

use super::{Cli, help};

const OPENING: &str = "\
# Commands

<!-- Made from the definitions in src/cli and src/options. Edit those. -->

This is what `--help` says. [Output](output.md) has the JSON, the exit statuses and the errors.

Every command takes `--home DIR`, which names the [store](store.md). SERVER is a name, an id or at least 4 digits from the start of one.
A command that has `--yes` shows what it will do and asks; with no terminal and no `--yes`, it exits 1.
";

fn page() -> String {
    let mut definition = Cli::command();
    definition.build();
    let mut page = String::from(OPENING);
    for (title, names) in help::GROUPS {
        page += &format!("\n## {title}\n");
        page.extend(names.iter().map(|name| section(definition.find_subcommand(name).unwrap(), "")));
    }
    page
}

fn section(command: &Command, parent: &str) -> String {
    let name = format!("{parent}{}", command.get_name());
    if command.has_subcommands() {
        let own = command.get_subcommands().filter(|it| it.get_name() != "help");
        return own.map(|it| section(it, &format!("{name} "))).collect();
    }
    let mut text = format!("\n### {name}\n\n{}.\n", command.get_about().unwrap());
    let shown = command
        .get_arguments()
        .filter(|it| !it.is_hide_set() && !["help", "home"].contains(&it.get_id().as_str()));
    let (shared, rows): (Vec<_>, Vec<_>) =
        shown.partition(|it| name != "run" && it.get_help_heading().is_some());
    if !shared.is_empty() {
        text += "It also takes the options of [`run`](#run), from `--lock` on.\n";
    }
    if let Some(more) = command.get_after_help().filter(|_| shared.is_empty()) {
        text += &format!("{more}\n");
    }
    if !rows.is_empty() {
        text += "\n| | |\n|---|---|\n";
        text.extend(rows.into_iter().map(row));
    }
    text
}

fn row(argument: &Arg) -> String {
    let mut meaning = argument.get_help().map(ToString::to_string).unwrap_or_default();
    if argument.get_action().takes_values() {
        let spelled = |value: &clap::builder::PossibleValue| {
            let is_default = argument.get_default_values().iter().any(|it| it == value.get_name());
            format!("`{}`{}", value.get_name(), if is_default { " (default)" } else { "" })
        };
        match (&argument.get_possible_values()[..], argument.get_default_values()) {
            ([], [default]) => meaning += &format!(" [default: {}]", default.display()),
            ([], _) => {}
            (values, _) => meaning += &format!(": {}", Vec::from_iter(values.iter().map(spelled)).join(", ")),
        }
    }
    let short = argument.get_short().map(|letter| format!(", `-{letter}`")).unwrap_or_default();
    format!("| `{}`{short} | {meaning} |\n", argument.to_string().replace(['<', '>'], ""))
}

#[test]
fn the_reference_is_that_of_the_definitions() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/commands.md");
    if std::env::var("INSTA_UPDATE").is_ok_and(|it| it == "always") {
        fs::write(&path, page()).unwrap();
    }
    assert_eq!(fs::read_to_string(path).unwrap(), page(), "run `INSTA_UPDATE=always cargo test`");
}
