//! What a sandboxed server may do at each real path.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::guard::{git_folder_of, is_guarded, leads_to_guarded};
use crate::launch::runner::{could_be_code, is_fetched_helper};

/// What a database or a careful writer keeps beside a file.
const COMPANIONS: [&str; 5] = ["-journal", "-wal", "-shm", ".lock", ".tmp"];
/// A folder is looked through before it is moved, and a larger one stays.
const MAX_MOVED: usize = 100_000;

#[derive(Default)]
pub struct AllowedPaths {
    /// Landlock lets it read these.
    pub read: Vec<PathBuf>,
    /// And write these: its home, its temporary folder and devices.
    pub own: Vec<PathBuf>,
    /// Its home, and the person's for which that stands.
    pub homes: Option<(PathBuf, PathBuf)>,
    /// The broker writes in these for it.
    pub folders: Vec<PathBuf>,
    /// And these single files, and whatever is named within a folder above. They need not exist.
    pub files: Vec<PathBuf>,
    /// Its installed code, beside which it may keep data.
    pub tree: Option<PathBuf>,
    /// Guarded beside those that have a guarded name.
    pub anchors: Vec<PathBuf>,
}

#[derive(Debug, PartialEq)]
pub enum Zone {
    Own,
    InFolder,
    /// Granted by its own name. No link may be put here.
    File,
    InTree,
    /// With the path that would have to be granted.
    Guarded(PathBuf),
    Outside,
}

impl AllowedPaths {
    pub fn can_read(&self, path: &Path) -> bool {
        self.read.iter().chain(&self.own).chain(&self.folders).any(|open| path.starts_with(open))
    }

    /// The person's file that a server misses when it looks for `path` in its own home.
    pub fn missed_at_home(&self, path: &Path) -> Option<PathBuf> {
        let (own, persons) = self.homes.as_ref()?;
        let file = persons.join(path.strip_prefix(own).ok().filter(|_| !path.exists())?);
        (file.is_file() && !self.can_read(&file)).then_some(file)
    }

    /// Where a write to `path` stands.
    pub fn zone(&self, path: &Path) -> Zone {
        let is_below = |folder: &&PathBuf| path.starts_with(folder) && path != *folder;
        if self.own.iter().any(|own| path.starts_with(own)) {
            return Zone::Own;
        }
        if let Some(tree) = self.tree.as_ref().filter(is_below) {
            return if is_code(tree, path) { Zone::Outside } else { Zone::InTree };
        }
        if self.files.iter().any(|file| file == path) {
            return Zone::File;
        }
        // The nearest grant decides, which is how naming a guarded folder lifts its guard.
        let lifted = self.files.iter().filter(|it| self.is_in_a_folder(it));
        match self.folders.iter().chain(lifted).filter(is_below).max_by_key(|folder| folder.as_os_str().len())
        {
            Some(folder) => self.guard_on(path, folder).map_or(Zone::InFolder, |it| Zone::Guarded(it.into())),
            None if self.is_companion(path) && !is_guarded(path) => Zone::File,
            None => Zone::Outside,
        }
    }

    fn guard_on<'a>(&self, path: &'a Path, folder: &Path) -> Option<&'a Path> {
        let guarded = |it: &&Path| is_guarded(it) || self.anchors.iter().any(|anchor| anchor == it);
        // A new `.git` or `HEAD` makes a repository, whose config git then obeys.
        let makes_a_repository = path.file_name().is_some_and(|name| {
            name.eq_ignore_ascii_case(".git") || (name == "HEAD" && git_folder_of(path).is_none())
        });
        let nearest = path.ancestors().take_while(|it| *it != folder).find(guarded);
        nearest.or(makes_a_repository.then_some(path))
    }

    fn is_companion(&self, path: &Path) -> bool {
        let of = |file: &PathBuf| {
            path.as_os_str().as_encoded_bytes().strip_prefix(file.as_os_str().as_encoded_bytes())
        };
        self.files.iter().filter_map(of).any(|ending| COMPANIONS.iter().any(|it| it.as_bytes() == ending))
    }

    /// Whether a link or a whole folder may be put at `path`, or be taken from there.
    pub fn may_redirect(&self, path: &Path) -> bool {
        let is_on_the_way = |other: &PathBuf| other.starts_with(path);
        !leads_to_guarded(path)
            && !self.anchors.iter().chain(&self.folders).chain(&self.files).any(is_on_the_way)
    }

    pub fn may_link_at(&self, path: &Path) -> bool {
        self.zone(path) == Zone::InFolder && self.may_redirect(path) && git_folder_of(path).is_none()
    }

    /// Whether nothing in the folder is guarded, where it is or where it would be.
    pub fn may_move_folder(&self, from: &Path, to: &Path) -> bool {
        let is_free = |entry: walkdir::DirEntry| {
            let inner = entry.path().strip_prefix(from).unwrap_or(entry.path());
            [from.join(inner), to.join(inner)].iter().all(|path| match self.zone(path) {
                _ if entry.path_is_symlink() => self.may_link_at(path),
                zone => matches!(zone, Zone::InFolder | Zone::InTree),
            })
        };
        let mut entries = WalkDir::new(from).min_depth(1).into_iter();
        self.may_redirect(from)
            && self.may_redirect(to)
            && entries.by_ref().take(MAX_MOVED).all(|entry| entry.is_ok_and(is_free))
            && entries.next().is_none()
    }

    pub fn is_in_a_folder(&self, path: &Path) -> bool {
        self.folders.iter().any(|folder| path.starts_with(folder))
    }

    pub fn is_in_tree(&self, path: &Path) -> bool {
        self.tree.as_ref().is_some_and(|tree| path.starts_with(tree))
    }
}

fn is_code(tree: &Path, path: &Path) -> bool {
    let name = path.strip_prefix(tree).unwrap_or(path).to_string_lossy();
    !path.is_dir() && (could_be_code(&name) || is_fetched_helper(&name) || name.ends_with("pyvenv.cfg"))
}
