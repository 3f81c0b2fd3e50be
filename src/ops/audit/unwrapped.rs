//! What to tell a person of an entry that runs without mcp-pin, and how they can protect it.

use super::configs_for_lock;
use crate::base::advice::{Commands, Problem};
use crate::base::paths::is_same_file;
use crate::base::text::shell_word;
use crate::clients::history::WrapHistory;
use crate::clients::{ConfigOwner, Entry, Location, OtherMcpPin, WrapMethod};
use crate::trust::lock::LOCK_FILE;

/// The command that edits this file, as a next step.
pub fn wrap_step(location: &Location, commands: &Commands) -> String {
    let by_file = format!("wrap --config {}", shell_word(&location.path.to_string_lossy()));
    match location.owner {
        ConfigOwner::User => commands.run("wrap"),
        ConfigOwner::Administrator => format!("have an administrator {}", Commands::default().run(&by_file)),
        ConfigOwner::Project if is_for_a_lock(location) => {
            commands.run(&format!("{by_file} --lock {LOCK_FILE}"))
        }
        ConfigOwner::Project | ConfigOwner::Plugin(_) => commands.run(&by_file),
    }
}

/// Whether it is one of the configs that its project's lock is to cover.
fn is_for_a_lock(location: &Location) -> bool {
    configs_for_lock(&location.project_folder()).iter().any(|it| is_same_file(&it.path, &location.path))
}

pub fn explain(
    location: &Location,
    entry: &Entry,
    remedy: &WrapMethod,
    history: &WrapHistory,
    wrap_step: &str,
    commands: &Commands,
) -> Problem {
    let runs = match location.plugin() {
        _ if entry.target().is_some_and(|target| OtherMcpPin::of(target.command()).is_some()) => {
            "it runs through the npm package called mcp-pin, which is another project".into()
        }
        Some(plugin) => format!("the {plugin} starts it without mcp-pin"),
        None => "it runs without mcp-pin".to_owned(),
    };
    match (remedy, location.plugin()) {
        (WrapMethod::AfterStep(Problem { cause, next }), _) => Problem::new(format!("{runs}: {cause}"), next),
        (WrapMethod::None(reason), Some(plugin)) => Problem::new(
            format!("{runs}: {reason}"),
            format!(
                "turn the {} off, and add its server to a config of your own if you need it",
                plugin.noun
            ),
        ),
        (WrapMethod::None(reason), None) if entry.is_remote() => Problem::new(
            format!("{runs}: {reason}"),
            "if the server has an https address for Streamable HTTP, write its entry by hand as `mcp-pin --name NAME --url URL`; `mcp-pin run --help` has the options for headers",
        ),
        (WrapMethod::None(reason), None) => Problem::new(
            format!("{runs}: {reason}"),
            "start it through a command that mcp-pin can wrap, or remove it",
        ),
        (_, Some(plugin)) if history.options_of(location, entry).is_some() => Problem::new(
            format!("an update of the {plugin} has undone its wrap, and it runs without mcp-pin"),
            commands.run("wrap"),
        ),
        (WrapMethod::UntilUpdate(reason), Some(plugin)) => Problem::new(
            format!("{runs}, and no wrap can outlast an update: {reason}"),
            format!("{}, which holds until the next update; or turn the {} off", wrap_step, plugin.noun),
        ),
        (WrapMethod::Copy, _) => Problem::new(runs, commands.run("wrap")),
        _ => Problem::new(runs, wrap_step),
    }
}
