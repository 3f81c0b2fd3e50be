//! Finds, at a start, what is run or obeyed outside the sandbox under a name that does not say so.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use walkdir::WalkDir;

use super::guard::{is_guarded, leads_to_guarded};

/// A link such as `apps/web/.cursor/mcp.json` is found, and a start in a large project stays quick.
const DEPTH: usize = 4;
const MAX_ENTRIES: usize = 20_000;
const MAX_LINKS: usize = 40;

/// The real paths within `folders` that `known` paths and guarded links lead to, and each link on the way there.
pub fn anchors(folders: &[&Path], mut known: Vec<PathBuf>) -> Vec<PathBuf> {
    known.extend(std::env::current_exe());
    known.extend(
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).filter(|it| it.is_absolute()),
    );
    // People keep their start-up files in a repository, and link to them.
    known.extend(
        std::env::home_dir().iter().flat_map(|home| guarded_links(home, 2, is_guarded_or_leads_there)),
    );
    for folder in folders {
        known.extend(guarded_links(folder, DEPTH, |path| {
            !path.ends_with("node_modules") && !path.ends_with(".git/objects")
        }));
        known.extend(named_by_git(folder));
    }
    let mut anchors = Vec::new();
    known.iter().for_each(|path| trace(path, &mut anchors));
    anchors.retain(|anchor| folders.iter().any(|folder| anchor.starts_with(folder)));
    anchors.sort();
    anchors.dedup();
    anchors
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
fn named_by_git(folder: &Path) -> Vec<PathBuf> {
    let Some(root) = folder.ancestors().find(|it| it.join(".git").exists()) else { return Vec::new() };
    let ask = |git: PathBuf| {
        let arguments = ["config", "--list", "--show-origin", "--includes", "--null"];
        Command::new(git)
            .args(arguments)
            .current_dir(root)
            .stdin(Stdio::null())
            .stderr(Stdio::null())
            .output()
            .ok()
    };
    let listed = which::which_global("git").ok().and_then(ask).map(|it| it.stdout).unwrap_or_default();
    let listed = String::from_utf8_lossy(&listed);
    let (fields, mut named) = (Vec::from_iter(listed.split('\0')), Vec::new());
    for pair in fields.chunks_exact(2) {
        let Some((file, (key, value))) = pair[0].strip_prefix("file:").zip(pair[1].split_once('\n')) else {
            continue;
        };
        let (file, value) = (root.join(file), crate::store::in_user_home(value.into()));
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

/// Follows `path` as the system would, but on through what does not exist yet.
fn trace(path: &Path, anchors: &mut Vec<PathBuf>) {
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
            anchors.push(real.clone());
            real.pop();
            rest.extend(parts(&target));
            links += 1;
        }
    }
    anchors.push(real.components().collect());
}
