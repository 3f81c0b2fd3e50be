//! What `wrap` and `unwrap` do and say once the configs are saved.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::Files;
use crate::base::advice::Problem;
use crate::base::paths::RealPath;
use crate::base::text::{count, shell_word};
use crate::cli::console;
use crate::cli::terminal::Terminal;
use crate::clients::{Config, ConfigSet, Entry, EntryRole};
use crate::core::surface::CodePin;
use crate::ops::wrap::{
    Plan, SandboxSummary, WrapRequest, Written, awaiting_a_lock, install, servers_to_install,
};
use crate::ops::{Context, Error, InstallAsker};
use crate::options::WrittenOptions;
use crate::trust::code_pin::{Certainty, ChosenTree};

pub fn write_not_in_force(
    context: &Context,
    request: &WrapRequest,
    plan: &Plan,
    configs: &[Config],
) -> Result<(), Error> {
    let has_recommended = plan.new_policy().is_some();
    let written = Written { layer: &request.layer, servers: &request.selection.servers, has_recommended };
    written.overruled(context, configs).into_iter().try_for_each(console::say)?;
    let names = Vec::from_iter(awaiting_a_lock(context, configs)).join(", ");
    if names.is_empty() {
        return Ok(());
    }
    console::say(format!("The lock has other options for {names}. Run `mcp-pin lock` to put these in."))
}

/// Says whether all went well. One server's failure does not stop the rest.
pub fn install_ahead(context: &Context, files: &Files, configs: &[Config]) -> Result<bool, Error> {
    let (servers, mut all_well) = (servers_to_install(context, &files.server, configs), true);
    if !servers.is_empty() {
        console::say(format!("Pinning the code of {}:", count(servers.len(), "server")))?;
    }
    let terminal = Terminal::new(files.yes);
    for (place, configured) in servers.iter().enumerate() {
        let (name, progress) = (configured.server.handle(), format!("[{}/{}]", place + 1, servers.len()));
        match install(context, configured, InstallAsker::about(&terminal, name).asking(files.yes)) {
            Ok(Some(ChosenTree { code: CodePin { package, .. }, certainty, .. })) => {
                let until = match certainty {
                    Certainty::Certain => String::new(),
                    Certainty::Likely => ", which is pinned once it has shown what you approved".into(),
                    Certainty::Unknown => format!(
                        ", which may not be what you approved. To pin it, start it and {}",
                        context.commands.run_review(name)
                    ),
                };
                console::say(format!("{progress} {name} runs {} {}{until}", package.name, package.version))?
            }
            Ok(None) => console::say(format!(
                "{progress} {name} cannot have its code pinned; `mcp-pin doctor` says why"
            ))?,
            Err(error) => {
                let Problem { cause, next } = Problem::of(&error, &context.commands.about(name));
                console::report_problems(&[Problem::new(
                    format!("{name} is wrapped, and is not installed: {cause}"),
                    next,
                )]);
                all_well = false;
            }
        }
    }
    Ok(all_well)
}

pub fn write_sandboxes(context: &Context, request: &WrapRequest, configs: &[Config]) -> Result<(), Error> {
    if !WrittenOptions::of(&request.layer).speaks_of_sandbox() {
        return Ok(());
    }
    let SandboxSummary { allowed, commands, problems } =
        SandboxSummary::of(context, &request.selection.servers, configs);
    console::report_problems(&problems);
    console::print(|page| {
        allowed.iter().for_each(|sentence| page.say(sentence));
        if !commands.is_empty() {
            page.say("These servers name paths or hosts that their sandboxes keep from them. To grant those, with --allow-read where reading will do:");
        }
        commands.iter().for_each(|command| page.command(command));
    })
}

/// Projects' files are edited only by name, and their servers would not start once mcp-pin is gone.
pub fn write_still_wrapped(context: &Context, config_set: &ConfigSet) -> Result<(), Error> {
    let wrapped = config_set
        .beside
        .iter()
        .filter(|config| config.entries().iter().any(|entry| entry.wrapper().is_some()));
    write_files(context, "Other files still start mcp-pin. To take it out of those too:", "unwrap", wrapped)
}

/// A project's file or an administrator's is edited only by name, and must not be taken for done.
pub fn write_left_to_others(context: &Context, config_set: &ConfigSet) -> Result<(), Error> {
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
    let paths: BTreeSet<_> = configs.filter_map(|config| config.location.path.real_path().ok()).collect();
    console::print(|page| {
        if !paths.is_empty() {
            page.say(heading);
        }
        let words = |path: &PathBuf| format!("{command} --config {}", shell_word(&path.to_string_lossy()));
        paths.iter().for_each(|path| page.command(&context.commands.spell(&words(path))));
    })
}
