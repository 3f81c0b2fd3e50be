//! The data in one installed copy of a package, under names that are the same in every copy.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::core::surface::Digest;
use crate::packages::cached::modified;
use crate::packages::installed::{InstalledFile, Tree, files_in, is_code_by_name, sort_added};
use crate::packages::{CachedRelease, PackageError, Result, python};
use crate::store::disk;

/// Stands for the folder whose name has the version of Python.
const ANY_PYTHON: &str = "venv/lib/python/";
/// What uv itself keeps in an environment.
const OF_UV: [&str; 4] = ["venv/uv-receipt.toml", "venv/.lock", "venv/.gitignore", "venv/CACHEDIR.TAG"];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    Written(Digest),
    /// A file that the package came with.
    Deleted,
}

/// A file that is as it was installed is left out.
pub type Snapshot = BTreeMap<String, Content>;

pub struct DataFolder {
    pub files: Snapshot,
    /// `None` for a runner's copy, and for a tree whose record is lost.
    pub tree: Option<Tree>,
    /// Whether a session may have its files open.
    pub is_in_use: bool,
    layout: Layout,
}

/// How names become paths.
pub struct Layout {
    root: PathBuf,
    /// What a tree's names have before those in `root`.
    prefix: String,
    /// What [`ANY_PYTHON`] stands for here.
    python: Option<String>,
}

impl Layout {
    pub fn new(root: &Path, prefix: &str) -> Self {
        let environment = if prefix.is_empty() { root.join("venv") } else { root.into() };
        let packages = python::site_packages(&environment);
        let version = packages.as_ref().and_then(|it| it.parent()?.file_name()?.to_str());
        let python = version.filter(|it| *it != "Lib").map(|it| format!("venv/lib/{it}/"));
        Self { root: root.into(), prefix: prefix.into(), python }
    }

    fn common_name(&self, name: &str) -> String {
        let rest = self.python.as_ref().and_then(|python| name.strip_prefix(python));
        rest.map_or(name.into(), |rest| format!("{ANY_PYTHON}{rest}"))
    }

    /// As this folder's own record has it.
    fn own_name(&self, name: &str) -> String {
        let in_python = self.python.as_ref().zip(name.strip_prefix(ANY_PYTHON));
        in_python.map_or(name.into(), |(python, rest)| format!("{python}{rest}"))
    }

    /// `None` for a name that has no place here.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        let name = self.own_name(name);
        Some(self.root.join(PathBuf::from_iter(name.strip_prefix(&self.prefix)?.split('/'))))
    }
}

impl DataFolder {
    /// `current` tells what a tree with no record came with.
    pub fn of_tree(folder: &Path, current: Option<&Tree>, is_in_use: bool) -> Result<Self> {
        let layout = Layout::new(folder, "");
        let Some(tree) = Tree::at(folder) else {
            let written = written_by_comparison(&layout, current, |_, is_shipped| !is_shipped)?;
            return Self::new(layout, written, Vec::new(), None, is_in_use);
        };
        let (written, deleted) = tree.data().map_err(PackageError::io("read", folder))?;
        Self::new(layout, written, deleted, Some(tree), is_in_use)
    }

    /// npm keeps no list of a package's files. They are told from data by their times, and by the tree's own list.
    pub fn of_runner(
        cached: &CachedRelease,
        package: &str,
        tree: Option<&Tree>,
        known: &Snapshot,
    ) -> Result<Self> {
        let (layout, own_folder) = (cached.layout(), format!("node_modules/{package}/"));
        let digest = |path: Option<PathBuf>| Digest::of_reader(File::open(path?).ok()?).ok();
        let manifest = format!("{own_folder}package.json");
        let is_same_release = digest(layout.path(&manifest))
            .is_some_and(|it| tree.and_then(|tree| tree.record.files.get(&manifest)) == Some(&it));
        let written = written_by_comparison(&layout, tree, |file, is_shipped| {
            let inner = file.name.strip_prefix(&own_folder).filter(|it| !it.contains("node_modules/"));
            known.contains_key(&layout.common_name(&file.name))
                || modified(&file.path) > Some(cached.installed)
                || (is_same_release && inner.is_some() && !is_shipped)
        })?;
        Self::new(layout, written, Vec::new(), None, false)
    }

    fn new(
        layout: Layout,
        written: Vec<InstalledFile>,
        deleted: Vec<String>,
        tree: Option<Tree>,
        is_in_use: bool,
    ) -> Result<Self> {
        let mut files: Snapshot =
            deleted.iter().map(|it| (layout.common_name(it), Content::Deleted)).collect();
        for file in written.iter().filter(|file| !is_transient(file)) {
            let digest = disk::if_present(file.digest()).map_err(PackageError::io("read", &file.path))?;
            files.extend(digest.map(|it| (layout.common_name(&file.name), Content::Written(it))));
        }
        Ok(Self { files, tree, is_in_use, layout })
    }

    pub fn content(&self, name: &str) -> Option<Content> {
        self.files.get(name).copied()
    }

    pub fn is_written(&self, name: &str) -> bool {
        matches!(self.content(name), Some(Content::Written(_)))
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.layout.path(name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).is_some_and(|path| path.exists())
    }

    /// Whether the file is so already, which it can also be as it was installed.
    pub fn holds(&self, name: &str, content: Option<Content>) -> bool {
        match content {
            _ if content == self.content(name) => true,
            Some(Content::Written(digest)) => {
                self.content(name).is_none() && self.shipped(name) == Some(digest)
            }
            Some(Content::Deleted) => !self.has(name),
            None => false,
        }
    }

    /// The digest of the file of that name that its tree came with.
    pub fn shipped(&self, name: &str) -> Option<Digest> {
        self.tree.as_ref()?.record.files.get(&self.layout.own_name(name)).copied()
    }

    /// Where a data file of that name can be written. `None` if it would be taken for code here, or has no place.
    pub fn place_for(&self, name: &str) -> Option<PathBuf> {
        let (path, own_name) = (self.path(name)?, self.layout.own_name(name));
        let is_code = |tree: &Tree| match tree.record.files.contains_key(&own_name) {
            true => tree.record.is_code(&own_name),
            false => tree.is_shadowed_by(&own_name),
        };
        let mut folders = path.ancestors().skip(1).take_while(|it| *it != self.layout.root);
        let is_blocked = path.is_dir() || folders.any(|it| it.is_symlink() || it.is_file());
        (!is_blocked && !self.tree.as_ref().is_some_and(is_code)).then_some(path)
    }

    pub fn put_back_original(&self, name: &str) -> Option<()> {
        self.tree.as_ref()?.originals().ok()?.put_back(&self.layout.own_name(name)).ok()
    }

    pub fn written_until(mut self, time: Timestamp) -> Snapshot {
        self.files.retain(|name, _| {
            self.layout.path(name).and_then(|it| modified(&it)).is_some_and(|it| it <= time)
        });
        self.files
    }

    pub fn last_write(&self) -> Option<SystemTime> {
        self.files.keys().filter_map(|name| self.path(name)?.metadata().ok()?.modified().ok()).max()
    }
}

/// SQLite makes its `-shm` anew, and a journal that is empty holds nothing.
fn is_transient(file: &InstalledFile) -> bool {
    let is_empty = || file.path.metadata().is_ok_and(|it| it.len() == 0);
    file.name.ends_with("-shm")
        || (file.name.ends_with("-wal") && is_empty())
        || disk::is_temporary(&file.path)
        || OF_UV.contains(&file.name.as_str())
}

/// The data in a copy that has no record. `is_written` is also told whether `tree` came with a file of that name.
fn written_by_comparison(
    layout: &Layout,
    tree: Option<&Tree>,
    is_written: impl Fn(&InstalledFile, bool) -> bool,
) -> Result<Vec<InstalledFile>> {
    let trees_layout = tree.map(|tree| Layout::new(&tree.folder, ""));
    let name_in_tree = |name: &str| Some(trees_layout.as_ref()?.own_name(&layout.common_name(name)));
    let (mut written, mut shipped_folders) = (Vec::new(), BTreeSet::new());
    for mut file in files_in(&layout.root, None).map_err(PackageError::io("read", &layout.root))? {
        file.name.insert_str(0, &layout.prefix);
        let in_tree = tree.zip(name_in_tree(&file.name));
        let shipped = in_tree.as_ref().and_then(|(tree, name)| tree.record.files.get(name));
        let is_shipped_code =
            shipped.is_some() && in_tree.as_ref().is_some_and(|(it, name)| it.record.is_code(name));
        if is_shipped_code || !is_written(&file, shipped.is_some()) {
            shipped_folders.extend(file.name.match_indices('/').map(|(at, _)| file.name[..at].to_owned()));
        } else if is_code_by_name(&file.name) || !file.has_digest(shipped) {
            written.push(file);
        }
    }
    Ok(sort_added(written, |folder| shipped_folders.contains(folder), |_| false).data)
}
