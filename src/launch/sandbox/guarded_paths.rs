//! Finds what is run or obeyed outside the sandbox under a name that does not say so.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::guard::{is_guarded, leads_to_guarded};
use super::runs_outside;
use crate::base::paths::in_user_home;

/// A link such as `apps/web/.cursor/mcp.json` is found, and a start in a large project stays quick.
const DEPTH: usize = 4;
const MAX_ENTRIES: usize = 20_000;
const MAX_LINKS: usize = 40;

pub struct GuardedPaths {
    /// Each has a guarded name, or is on the way to one.
    links: Vec<PathBuf>,
    /// What git, a client or mcp-pin itself is set to act on.
    named: Vec<PathBuf>,
}

impl GuardedPaths {
    pub fn of(folders: &[&Path], mut named: Vec<PathBuf>) -> Self {
        named.extend(std::env::current_exe());
        // People keep their start-up files in a repository, and link to them.
        let in_home = |home: PathBuf| guarded_links(&home, 2, is_guarded_or_leads_there);
        let mut links = std::env::home_dir().map(in_home).unwrap_or_default();
        for folder in folders {
            links.extend(guarded_links(folder, DEPTH, |path| {
                !path.ends_with("node_modules") && !path.ends_with(".git/objects")
            }));
        }
        let repositories = BTreeSet::from_iter(folders.iter().filter_map(|folder| repository_of(folder)));
        named.extend(repositories.into_iter().flat_map(named_by_git));
        Self { links, named }
    }

    /// Of the repository that each grant is in, since a link or a setting there can lead into the grant.
    pub fn around(grants: &[PathBuf], named: Vec<PathBuf>) -> Self {
        let around = |grant| repository_of(grant).or(Path::parent(grant));
        let folders = grants.iter().flat_map(|grant| [Some(grant.as_path()), around(grant)]).flatten();
        Self::of(&Vec::from_iter(BTreeSet::from_iter(folders)), named)
    }

    /// The real paths within `folders` that all of this leads to, and each link on the way there.
    #[cfg(target_os = "linux")]
    pub fn anchors(self, folders: &[&Path]) -> Vec<PathBuf> {
        let mut anchors = Vec::new();
        for path in [self.links, self.named, folders_on_path()].concat() {
            let real = trace(&path, &mut anchors);
            anchors.push(real);
        }
        anchors.retain(|anchor| folders.iter().any(|folder| anchor.starts_with(folder)));
        anchors.sort();
        anchors.dedup();
        anchors
    }

    /// Whether a server that may write `grant` can get something run outside its sandbox.
    pub fn leads_out(&self, grant: &Path) -> bool {
        let real_path = |path: &Path| trace(path, &mut Vec::new());
        let real = real_path(grant);
        // Guards go by real names, so below a link's end they no longer hold.
        let is_behind = |link: &Path| {
            let name = real.strip_prefix(real_path(link)).map(|rest| link.join(rest));
            name.is_ok_and(|name| runs_outside(&name) || leads_to_guarded(&name))
        };
        let programs = Some(&*real).filter(|it| it.is_dir()).or(real.parent());
        runs_outside(grant)
            || runs_outside(&real)
            || self.links.iter().any(|link| is_behind(link))
            || (grant.is_symlink() && is_behind(grant))
            || self.named.iter().any(|path| real.starts_with(real_path(path)))
            || folders_on_path().iter().map(|it| real_path(it)).any(|it| it == real || Some(&*it) == programs)
    }
}

fn folders_on_path() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .filter(|it| it.is_absolute())
        .collect()
}

fn repository_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|it| it.join(".git").exists())
}

fn is_guarded_or_leads_there(path: &Path) -> bool {
    is_guarded(path) || leads_to_guarded(path)
}

/// The shallow ones are looked at first, so that no large folder can use up the limit before them.
fn guarded_links(folder: &Path, depth: usize, enters: fn(&Path) -> bool) -> Vec<PathBuf> {
    let (mut level, mut links, mut left) = (vec![folder.to_owned()], Vec::new(), MAX_ENTRIES);
    for _ in 0..depth {
        let inside = |folder| WalkDir::new(folder).min_depth(1).max_depth(1).into_iter().flatten();
        for entry in std::mem::take(&mut level).into_iter().flat_map(inside).take(left) {
            let (path, kind) = (entry.path(), entry.file_type());
            let is_within_guarded = || path.ancestors().take_while(|it| *it != folder).any(is_guarded);
            if kind.is_symlink() && (leads_to_guarded(path) || is_within_guarded()) {
                links.push(path.into());
            } else if kind.is_dir() && enters(path) {
                level.push(path.into());
            }
            left -= 1;
        }
    }
    links
}

/// The hooks' folder with what is in it, and each file that git's config is made of.
fn named_by_git(root: &Path) -> Vec<PathBuf> {
    let listed = crate::base::git::ask(root, &["config", "--list", "--show-origin", "--includes", "--null"]);
    let listed = listed.map(|it| it.stdout).unwrap_or_default();
    let listed = String::from_utf8_lossy(&listed);
    let (fields, mut named) = (Vec::from_iter(listed.split('\0')), Vec::new());
    for pair in fields.chunks_exact(2) {
        let Some((file, (key, value))) = pair[0].strip_prefix("file:").zip(pair[1].split_once('\n')) else {
            continue;
        };
        let (file, value) = (root.join(file), in_user_home(value.into()));
        match key {
            "core.hookspath" => {
                named.extend(
                    std::fs::read_dir(root.join(&value)).into_iter().flatten().flatten().map(|it| it.path()),
                );
                named.push(root.join(value));
            }
            "core.fsmonitor" if value.components().count() > 1 => named.push(root.join(value)),
            _ if key.starts_with("include") && key.ends_with(".path") => {
                named.push(file.with_file_name("").join(value))
            }
            _ => {}
        }
        named.push(file);
    }
    named
}

/// Follows `path` as the system would, but on through what does not exist yet, and notes each link that it `passed`.
fn trace(path: &Path, passed: &mut Vec<PathBuf>) -> PathBuf {
    let parts = |path: &Path| Vec::from_iter(path.iter().rev().map(ToOwned::to_owned));
    let (mut real, mut rest, mut links) =
        (PathBuf::new(), parts(&std::path::absolute(path).unwrap_or_default()), 0);
    while let Some(part) = rest.pop().filter(|_| links < MAX_LINKS) {
        if part == ".." {
            real.pop();
            continue;
        }
        real.push(part);
        if let Ok(target) = real.read_link() {
            passed.push(real.clone());
            real.pop();
            rest.extend(parts(&target));
            links += 1;
        }
    }
    real.components().collect()
}
