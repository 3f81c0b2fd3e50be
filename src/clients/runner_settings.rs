//! Settings for a runner that only the entry's client can see. Without them a terminal would ask the default
//! registry for a private package's name.

use std::path::Path;

use super::Entry;
use crate::base::advice::Problem;
use crate::base::text::decode;
use crate::base::variables;
use crate::launch::runner::Target;
use crate::packages::steers_installer;

/// `project` is the folder that the entry's client works in.
pub fn require_visible_settings(entry: &Entry, project: &Path) -> Result<(), Problem> {
    let Some(target) = entry.target().filter(Target::runs_package) else { return Ok(()) };
    let (command, arguments) = (target.command(), target.runner().map_or(0, |it| it.arguments));
    let fill = |text: &str| variables::fill(text, project);
    let is_for_runner = |word: &&String| {
        word.split_once('=').is_none_or(|(name, _)| name.starts_with('-') || steers_installer(name))
    };
    let in_command = command[..command.len() - arguments].iter().filter(is_for_runner);
    let in_env = entry.env.iter().filter(|(name, _)| steers_installer(name)).map(|(_, value)| value);
    if let Some(unset) = in_command.chain(in_env).find_map(|text| fill(text).err()) {
        let cause = format!("its runner is given the variable {unset}, which has no value here");
        return Err(Problem::new(cause, "set it in the environment"));
    }
    let Some(file) = &entry.env_file else { return Ok(()) };
    let bytes = fill(file).ok().map(|file| std::fs::read(project.join(file)));
    let text = match bytes {
        // As in a fresh clone. The client would set nothing from it either.
        Some(Err(error)) if error.kind() == std::io::ErrorKind::NotFound => return Ok(()),
        bytes => bytes.and_then(|bytes| decode(&bytes.ok()?).ok()),
    };
    let flaw = match text {
        Some(text) if !sets_a_runners_variable(&text) => return Ok(()),
        Some(_) => "has settings for its runner",
        None => "cannot be read, and could name a registry",
    };
    Err(Problem::new(format!("its envFile {file} {flaw}"), "move any such setting to the entry's `env`"))
}

/// VS Code also takes `NAME: value`, and a line that ends in CR alone.
fn sets_a_runners_variable(env_file: &str) -> bool {
    let settings = env_file.split(['\n', '\r']).filter(|line| !line.trim_start().starts_with('#'));
    settings
        .filter_map(|line| line.split_once(['=', ':'])?.0.split_whitespace().next_back())
        .any(steers_installer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registry_is_seen_in_every_form_of_an_env_file() {
        for line in ["UV_INDEX=x", " export  npm_config_registry = 'x'", "UV_INDEX: https://x.example/?a=b"] {
            for end in ["\n", "\r\n", "\r"] {
                assert!(sets_a_runners_variable(&["# settings", "A=b", line].join(end)), "{line} {end:?}");
            }
        }
        assert!(!sets_a_runners_variable("# UV_INDEX=x\nNOTE=see UV_INDEX: x\n"));
    }
}
