//! Finds the config files that exist on this machine.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::table::{CLIENTS, ClientFiles};

#[derive(Clone, Debug)]
pub struct Location {
    pub path: PathBuf,
    /// `None` for a file that is no known client's.
    pub client: Option<&'static str>,
    pub quit_first: bool,
    /// Whether it lies in a project, where other people may use it.
    pub shared: bool,
}

impl Location {
    /// Where its client works. For a user's own file that is where we are.
    pub fn project_folder(&self) -> PathBuf {
        let folder = self.path.parent().filter(|_| self.users_client().is_none()).unwrap_or(Path::new(""));
        let is_clients = |folder: &&Path| {
            let mut patterns = CLIENTS.iter().flat_map(|client| client.project_files);
            patterns.any(|pattern| pattern.split_once('/').is_some_and(|(first, _)| folder.ends_with(first)))
        };
        let project = folder.ancestors().take(2).find(is_clients).and_then(Path::parent).unwrap_or(folder);
        Path::new(".").join(project)
    }

    /// The client, if this is its file for the user and not one of a project's.
    pub fn users_client(&self) -> Option<&'static str> {
        self.client.filter(|_| !self.shared)
    }

    pub fn named(path: PathBuf) -> Self {
        let real = path.canonicalize().ok();
        let mut known = user_locations().into_iter().chain(project_locations());
        match known.find(|it| real.is_some() && it.path.canonicalize().ok() == real) {
            Some(known) => Self { path, ..known },
            None => Self { path, client: None, quit_first: false, shared: false },
        }
    }
}

/// The user's own config files that exist.
pub fn user_locations() -> Vec<Location> {
    locations_on(std::env::consts::OS, std::env::home_dir(), |name| std::env::var_os(name))
}

pub(super) fn locations_on(
    os: &str,
    home: Option<PathBuf>,
    variable: impl Fn(&str) -> Option<OsString>,
) -> Vec<Location> {
    let folder = |name: &str| variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let in_home = |rest: &str| home.as_ref().map(|home| home.join(rest));
    let base = |name: &str| match (name, os) {
        ("~", _) => home.clone(),
        ("CFG", "windows") => folder("APPDATA").or_else(|| in_home("AppData/Roaming")),
        ("CFG", "macos") => in_home("Library/Application Support"),
        ("CFG", _) => folder("XDG_CONFIG_HOME").or_else(|| in_home(".config")),
        _ => folder(name.trim_start_matches('$')),
    };
    let find = |pattern: &str| {
        let (start, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
        Some(expand(base(start)?, rest))
    };
    locations(|client| client.files.iter().filter_map(|pattern| find(pattern)).flatten().collect(), false)
}

/// The user's, and those of the project in the working directory.
pub fn all_locations() -> Vec<Location> {
    [user_locations(), project_locations()].concat()
}

fn project_locations() -> Vec<Location> {
    let own = user_locations();
    let mut found = locations(
        |client| client.project_files.iter().flat_map(|it| expand(PathBuf::new(), it)).collect(),
        true,
    );
    found.retain(|it| !own.iter().any(|own| is_same_file(&own.path, &it.path)));
    found
}

fn locations(paths: impl Fn(&ClientFiles) -> Vec<PathBuf>, shared: bool) -> Vec<Location> {
    let mut found: Vec<Location> = Vec::new();
    for client in CLIENTS {
        for path in paths(client) {
            if !found.iter().any(|known| is_same_file(&known.path, &path)) {
                found.push(Location {
                    path,
                    client: Some(client.name),
                    quit_first: client.quit_first && !shared,
                    shared,
                });
            }
        }
    }
    found
}

pub fn is_same_file(a: &Path, b: &Path) -> bool {
    a == b || a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

fn expand(base: PathBuf, pattern: &str) -> Vec<PathBuf> {
    let mut paths = vec![base];
    for part in pattern.split_terminator('/') {
        let matches = |folder: PathBuf| match part.split_once('*') {
            None => vec![folder.join(part)],
            Some((start, end)) => {
                let names = fs::read_dir(&folder)
                    .into_iter()
                    .flatten()
                    .flatten()
                    .filter_map(|it| it.file_name().into_string().ok());
                names
                    .filter(|name| name.starts_with(start) && name.ends_with(end))
                    .map(|name| folder.join(name))
                    .collect()
            }
        };
        paths = paths.into_iter().flat_map(matches).collect();
    }
    paths.retain(|path| path.exists());
    paths.sort();
    paths
}
