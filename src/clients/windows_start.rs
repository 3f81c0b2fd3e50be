//! What clients do on Windows to start a command, and would not do for it once it is behind mcp-pin.

use super::row::WindowsStart;
use super::{ConfigOwner, Entry, Location, Machine, Transport};
use crate::base::advice::Problem;
use crate::base::variables::fill_or_keep;
use crate::launch::runner::{WINDOWS_ENDINGS, has_windows_ending, is_script, starts_with_cmd};
use crate::launch::upstream::CommandSpec;

/// Whether `cmd.exe` could cut the wrapped command. A URL could so lose its `&read_only=true`, and `cd x && npx` its server.
pub fn cut_by_cmd(machine: &Machine, location: &Location, before: &Entry, after: &Entry) -> Option<String> {
    let Transport::Command(words) = &after.transport else { return None };
    let cuts_at = |word: &String| {
        let is_new = !matches!(&before.transport, Transport::Command(old) if old.contains(word));
        match (location.starter().starts, machine.os == "windows", is_new) {
            (WindowsStart::ThroughCmd, true, true) => " &|<>^",
            (WindowsStart::ThroughCmd, true, false) | (WindowsStart::Unknown, true, true) => "&|<>^",
            // A project's file goes to teammates too.
            (WindowsStart::ThroughCmd, false, true) if location.owner == ConfigOwner::Project => "&|<>^",
            _ => "",
        }
    };
    // Its client fills the variables in first.
    let project = location.project_folder();
    let found = words
        .iter()
        .find_map(|word| fill_or_keep(word, &project).chars().find(|it| cuts_at(word).contains(*it)))?;
    let place =
        if found == ' ' { "a space in mcp-pin's path or options".into() } else { format!("its `{found}`") };
    Some(format!("on Windows its client may cut the wrapped command at {place}"))
}

/// Why an entry that is not wrapped yet needs its client to start it.
pub fn needs_its_client(machine: &Machine, location: &Location, entry: &Entry) -> Option<Problem> {
    let Transport::Command(words) = &entry.transport else { return None };
    let program = words.first().filter(|_| machine.os == "windows")?;
    let (program, place) =
        (fill_or_keep(program, &entry.project_folder(location)), entry.launch_place(location));
    if !starts_with_cmd(words) && words.iter().any(|word| place.has_variable_for_cmd(word)) {
        let reason = "its client may fill in its %NAME% through cmd.exe, and mcp-pin would not";
        return Some(Problem::new(reason, "write the value, or put `cmd /c` first"));
    }
    is_a_script(&program, &place).then(|| {
        Problem::new(
            "on Windows mcp-pin cannot start a script by its name alone",
            "make its interpreter the command",
        )
    })
}

/// Many clients start a script by its `#!` line, or with the program that opens its kind of file. Windows itself does neither.
fn is_a_script(program: &str, place: &CommandSpec) -> bool {
    let path = place.path();
    let on_path = std::env::split_paths(&path).filter(|_| !program.contains(['/', '\\']));
    let folders = Vec::from_iter(on_path.chain(place.cwd.clone()));
    let exists = |ending: &str| folders.iter().any(|it| it.join(format!("{program}{ending}")).is_file());
    !has_windows_ending(program)
        && !WINDOWS_ENDINGS.into_iter().any(exists)
        && (is_script(program) || ["", ".js", ".py", ".ps1", ".vbs"].into_iter().any(exists))
}
