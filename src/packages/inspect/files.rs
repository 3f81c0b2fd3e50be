//! The files of each package in a tree, wherever they are kept. No link is followed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::needs;
use super::roles::{ENTRY_POINTS, language_by_name};
use crate::core::surface::Digest;
use crate::launch::runner::{LINK, python_name};
use crate::packages::installed::{Tree, split};
use crate::packages::{TreeRelease, python};

/// A larger file is not read. If it is code, that is a finding.
pub const LARGEST_FILE: usize = 64 << 20;
/// Stands for the owner of a file that no Python package lists as its own.
pub const NO_PACKAGE: &str = "(no package)";

#[derive(Clone)]
pub struct PackageFile {
    pub digest: Digest,
    pub place: FilePlace,
}

#[derive(Clone)]
pub enum FilePlace {
    Disk(PathBuf),
    /// Of a native binary or a file over the limit, only the start is kept.
    Memory {
        start: Arc<[u8]>,
        is_whole: bool,
    },
}

/// One release of a package. An npm tree can have several of one name.
#[derive(Clone, Default)]
pub struct PackageFiles {
    pub name: String,
    pub version: String,
    /// By their names from the package's root, or for Python from `site-packages`.
    pub files: BTreeMap<String, PackageFile>,
    pub is_python: bool,
    /// It comes as source, which an install has to build.
    pub is_built: bool,
    /// The packages that an installed Python package asks for. An npm package has those among its files.
    pub needs: Vec<String>,
}

pub enum Content {
    Whole(Arc<[u8]>),
    /// With its first bytes.
    TooLarge(Arc<[u8]>),
    /// It is gone, or is not what was installed. A server may have written its data there, which is never shown.
    Lost,
}

impl PackageFile {
    pub fn content(&self) -> Content {
        let path = match &self.place {
            FilePlace::Memory { start, is_whole: true } => return Content::Whole(start.clone()),
            FilePlace::Memory { start, .. } => return Content::TooLarge(start.clone()),
            FilePlace::Disk(path) => path,
        };
        let Some(about) = path.symlink_metadata().ok().filter(fs::Metadata::is_file) else {
            return Content::Lost;
        };
        let (is_whole, mut bytes) = (about.len() <= LARGEST_FILE as u64, Vec::new());
        let limit = if is_whole { about.len() } else { 1024 };
        match File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)) {
            Ok(_) if !is_whole => Content::TooLarge(bytes.into()),
            Ok(_) if Digest::of_large(&bytes) == self.digest => Content::Whole(bytes.into()),
            _ => Content::Lost,
        }
    }

    /// `None` if it is not all there, or is no text. Code is text whatever it holds, or one NUL would hide it.
    pub fn text(&self, name: &str) -> Option<String> {
        match self.content() {
            Content::Whole(bytes) if !is_binary(&bytes) || language_by_name(name).is_some() => {
                Some(String::from_utf8_lossy(&bytes).into())
            }
            _ => None,
        }
    }
}

impl PackageFiles {
    pub fn text(&self, name: &str) -> Option<String> {
        self.files.get(name)?.text(name)
    }
}

pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.iter().take(8000).any(|it| *it == 0)
}

impl Tree {
    fn file(&self, name: &str) -> Option<PackageFile> {
        let (digest, path) = (*self.record.files.get(name)?, self.folder.join(name));
        // A file can have a name like a link's.
        (!name.ends_with(LINK) || path.is_file())
            .then_some(PackageFile { digest, place: FilePlace::Disk(path) })
    }

    /// Each of `releases` that is installed. What a package has bundled is among its own files.
    pub(super) fn npm_packages(&self, releases: &[TreeRelease]) -> Vec<PackageFiles> {
        let of_release = |it: &TreeRelease| {
            let package =
                PackageFiles { name: it.name.clone(), version: it.version.clone(), ..Default::default() };
            (it.folder.clone(), package)
        };
        let mut packages = BTreeMap::from_iter(releases.iter().filter(|it| !it.is_bundled).map(of_release));
        for name in self.record.files.keys() {
            let owner =
                name.rmatch_indices('/').map(|(at, _)| at).find(|at| packages.contains_key(&name[..*at]));
            if let Some((at, file)) = owner.zip(self.file(name)) {
                packages.entry(name[..at].into()).or_default().files.insert(name[at + 1..].into(), file);
            }
        }
        packages.into_values().filter(|it| !it.files.is_empty()).collect()
    }

    /// A wheel's list of its files can leave one out or name another's, so every file is given to some package.
    pub(super) fn python_packages(&self) -> Vec<PackageFiles> {
        let Some(site) = python::site_packages(&self.folder.join("venv")) else { return Vec::new() };
        let site_in_tree = site.strip_prefix(&self.folder).unwrap_or(&site);
        let prefix = format!("{}/", in_tree(site_in_tree, "").unwrap_or_default());
        // By where it is, however the list spells that.
        let name_of =
            |path: &str| path.strip_prefix(&prefix).map_or(Some(format!("../{path}")), without_records);
        let (mut packages, mut owned) = (Vec::new(), BTreeSet::new());
        let package = |name: String, version: String, files| PackageFiles {
            name,
            version,
            files,
            is_python: true,
            ..Default::default()
        };
        for record in python::records(&site) {
            let paths = Vec::from_iter(
                python::listed_files(&record).iter().filter_map(|it| in_tree(site_in_tree, it)),
            );
            let files = BTreeMap::from_iter(paths.iter().filter_map(|it| name_of(it).zip(self.file(it))));
            let entry_points =
                files.get(ENTRY_POINTS).and_then(|it| it.text(ENTRY_POINTS)).unwrap_or_default();
            let files =
                files.into_iter().filter_map(|(name, file)| self.as_shipped(name, file, &entry_points));
            let (name, version) = python::release_of(&record);
            let metadata = fs::read_to_string(record.join("METADATA")).unwrap_or_default();
            let needs = needs::in_metadata(&metadata);
            packages.push(PackageFiles { needs, ..package(python_name(&name), version, files.collect()) });
            owned.extend(paths);
        }
        let is_uvs_own = |name: &str| {
            ["_virtualenv.py", "_virtualenv.pth"].contains(&name)
                || (split(name).0.ends_with("__pycache__") && name.ends_with(".pyc"))
        };
        let unowned =
            self.record.files.keys().filter(|it| {
                !owned.contains(*it) && it.strip_prefix(&prefix).is_some_and(|it| !is_uvs_own(it))
            });
        packages.push(package(
            NO_PACKAGE.into(),
            String::new(),
            unowned.filter_map(|it| name_of(it).zip(self.file(it))).collect(),
        ));
        packages
    }

    /// uv writes a launcher for each entry point, and this tree's Python into each script that a package ships.
    fn as_shipped(
        &self,
        name: String,
        file: PackageFile,
        entry_points: &str,
    ) -> Option<(String, PackageFile)> {
        const LONGEST_LAUNCHER: usize = 1000;
        if !name.starts_with("../") {
            return Some((name, file));
        }
        let (program, text) = (split(&name).1.trim_end_matches(".exe"), file.text(&name));
        let is_an_entry_point =
            entry_points.lines().any(|it| it.split('=').next().is_some_and(|it| it.trim() == program));
        match text.map(|it| it.replace(&*self.folder.to_string_lossy(), "").into_bytes()) {
            None if is_an_entry_point && cfg!(windows) => None,
            None => Some((name, file)),
            Some(shipped) if is_an_entry_point && shipped.len() < LONGEST_LAUNCHER => None,
            Some(shipped) => {
                let digest = Digest::of(&shipped);
                Some((
                    name,
                    PackageFile {
                        digest,
                        place: FilePlace::Memory { start: shipped.into(), is_whole: true },
                    },
                ))
            }
        }
    }
}

/// For a name from `site-packages`. `None` for the records of an install, which nothing runs.
pub fn without_records(name: &str) -> Option<String> {
    match name.split_once('/').filter(|(folder, _)| folder.ends_with(".dist-info")) {
        Some((_, ENTRY_POINTS)) => Some(ENTRY_POINTS.into()),
        Some((_, file)) if language_by_name(file).is_none() => None,
        _ => Some(name.into()),
    }
}

/// Where `listed` leads from `folder`, without asking the disk. `None` if that is outside the root.
pub fn in_tree(folder: &Path, listed: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.components().chain(Path::new(listed.trim_start_matches('/')).components()) {
        match part {
            Component::Normal(name) => parts.push(name.to_str()?),
            Component::ParentDir => drop(parts.pop()?),
            _ => {}
        }
    }
    Some(parts.join("/"))
}
