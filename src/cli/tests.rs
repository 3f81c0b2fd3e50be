//! Holds the help, the manual and the reading of wrapped entries to the definitions of the arguments.

use std::fs;
use std::path::Path;

use super::*;
use crate::clients::Wrapper;

/// The README and each page of the manual.
fn manual() -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|page| page.unwrap().path());
    pages.chain([root.join("README.md")]).map(|path| fs::read_to_string(path).unwrap()).collect()
}

#[test]
fn every_command_is_in_one_group_of_the_help() {
    let definition = Cli::command();
    definition.clone().debug_assert();
    let mut defined: Vec<_> = definition.get_subcommands().map(clap::Command::get_name).collect();
    let groups = help::EXPLAINED.iter().chain(help::NAMED);
    let mut grouped: Vec<_> = groups.flat_map(|(_, names)| names.iter().copied()).collect();
    defined.sort_unstable();
    grouped.sort_unstable();
    assert_eq!(defined, grouped);
}

#[test]
fn every_command_that_the_manual_shows_parses() {
    let manual = manual();
    let blocks = manual
        .iter()
        .flat_map(|page| page.split("```sh\n").skip(1))
        .filter_map(|rest| rest.split("```").next());
    let commands: Vec<_> = blocks.flat_map(str::lines).filter(|line| line.starts_with("mcp-pin ")).collect();
    assert!(commands.len() > 15);
    for line in commands {
        // Odd parts are in quotes.
        let parts = line.split(['#', '>', '|']).next().unwrap().split('\'').enumerate();
        let words = parts
            .flat_map(|(at, part)| if at % 2 == 1 { vec![part] } else { part.split_whitespace().collect() });
        assert!(Cli::try_parse_from(words).is_ok(), "{line}");
    }
}

#[test]
fn a_wrapped_entry_is_read_as_the_proxy_reads_it() {
    for option in Cli::command().get_arguments().filter(|argument| argument.get_long().is_some()) {
        let name = format!("--{}", option.get_long().unwrap());
        let value = option.get_action().takes_values().then_some("value");
        let words: Vec<String> =
            ["mcp-pin", &name].into_iter().chain(value).chain(["--", "server"]).map(Into::into).collect();
        let wrapper = Wrapper::of(&words).expect(&name);
        assert_eq!((wrapper.command, wrapper.options.value(&name)), (&words[words.len() - 1..], value));
    }
}

#[test]
fn no_option_that_a_person_has_for_less_swallows_ours() {
    for (theirs, ended) in [
        ("-Psmine", "-Psmine$"),
        ("--use-color -Dd+r$Du+b", "--use-color -Dd+r$Du+b$"),
        ("-i --mouse", "-i --mouse"),
    ] {
        let options = super::pager::less_options(theirs);
        assert!(options.ends_with(&format!("$ {ended} -RXKe -+S")), "{options}");
    }
}
