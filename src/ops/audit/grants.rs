//! What an entry's grants come to on this machine: which lead out of the sandbox, and which are not there.

use std::path::PathBuf;

use crate::base::advice::{Commands, Problem};
use crate::base::paths::in_user_home;
use crate::base::text::shell_word;
use crate::base::variables::fill_or_keep;
use crate::clients::{Entry, Location, lock_path, missing_grants};
use crate::launch::sandbox::GuardedPaths;
use crate::options::{EffectiveOptions, OptionSource, Options};
use crate::trust::guarded_files;

/// The whole path of each write grant, in their order.
pub fn writable(location: &Location, entry: &Entry, options: &Options) -> Vec<PathBuf> {
    let project = entry.project_folder(location);
    let filled = |text: &str| in_user_home(fill_or_keep(text, &project).into());
    let folder = entry.working_folder(&project);
    options.allow_write.iter().map(|path| folder.join(filled(&path.to_string_lossy()))).collect()
}

/// The write grants by which the server can get something run outside its sandbox.
pub fn ways_out<'a>(location: &Location, entry: &Entry, options: &'a Options) -> Vec<&'a PathBuf> {
    let whole = writable(location, entry, options);
    if whole.is_empty() {
        return Vec::new();
    }
    let project = entry.project_folder(location);
    let lock = options.lock.as_ref().and_then(|lock| lock_path(lock, &project, entry.cwd.as_deref()).ok());
    let config_set = GuardedPaths::around(&whole, guarded_files(options, lock.as_deref()));
    let grants = options.allow_write.iter().zip(&whole);
    grants.filter(|(_, whole)| config_set.leads_out(whole)).map(|(grant, _)| grant).collect()
}

/// One for each granted path that does not exist, and so keeps the server from starting.
pub fn stale_grants(name: &str, in_force: &EffectiveOptions, commands: &Commands) -> Vec<Problem> {
    let options = &in_force.options;
    let missing = Vec::from_iter(missing_grants(options));
    let lists = [("allow-read", &options.allow_read), ("allow-write", &options.allow_write)];
    let mut words = format!("wrap --server {}", shell_word(name));
    let mut are_the_entrys = true;
    for (option, paths) in lists.iter().filter(|(_, paths)| paths.iter().any(|it| missing.contains(&it))) {
        are_the_entrys &= in_force.source_of(option) == Some(&OptionSource::CommandLine);
        words += &format!(" --unset {option}");
        for path in paths.iter().filter(|it| !missing.contains(it)) {
            words += &format!(" --{option} {}", shell_word(&path.to_string_lossy()));
        }
    }
    let next = if are_the_entrys { commands.run(&words) } else { "correct that option".into() };
    let problem = |path: &PathBuf| {
        let cause = format!("its sandbox is granted {}, which does not exist", path.display());
        Problem::new(cause, format!("create it, or {next}"))
    };
    missing.into_iter().map(problem).collect()
}
