//! `installed.json`: what a tree had when it was installed, and what its server has fetched since.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Bound;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::kinds::{is_a_bare_script, is_code_by_content};
use super::{InstalledFile, home_of_tree, is_code_by_name};
use crate::core::surface::Digest;
use crate::packages::old_formats::{node_of, programs_among};
use crate::packages::{PackageError, Result};
use crate::store::disk::{self, Keep};
use crate::store::require_known_version;

pub(super) const VERSION: u64 = 2;
const RECORD: &str = "installed.json";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    pub(super) version: u64,
    /// From its home.
    folder: String,
    pub files: BTreeMap<String, Digest>,
    /// The files that are code by their content, whatever their names.
    #[serde(default)]
    programs: BTreeSet<String>,
    /// The code that the server has added, and what came with it.
    #[serde(default)]
    pub fetched: BTreeMap<String, Digest>,
    /// The Node that its native modules were built for, if they work with no other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
}

#[derive(Clone)]
pub struct Tree {
    pub folder: PathBuf,
    pub record: Record,
}

pub(super) fn record_path(home: &Path) -> PathBuf {
    home.join(RECORD)
}

pub fn is_installed(home: &Path) -> bool {
    record_path(home).exists()
}

/// A tree that is out of use keeps its record here, by which its data is still told from what it came with.
pub(super) fn retired_record_path(folder: &Path) -> PathBuf {
    folder.with_extension("json")
}

impl Record {
    fn read(path: &Path) -> Result<Option<Self>> {
        let Some(bytes) = disk::read(path)? else { return Ok(None) };
        match serde_json::from_slice::<Self>(&bytes) {
            Ok(record) if record.version == VERSION => Ok(Some(record)),
            Ok(record) if record.version == 1 => {
                let (programs, node) =
                    (programs_among(record.files.keys()), node_of(path, record.files.keys()));
                Ok(Some(Self { programs, node, ..record }))
            }
            _ => {
                require_known_version(&bytes, VERSION, path)?;
                Err(PackageError::Altered(format!("{} cannot be read", path.display())))
            }
        }
    }

    pub(super) fn write(&self, path: &Path) -> Result<()> {
        let bytes = serde_json::to_vec(&Self { version: VERSION, ..self.clone() });
        let bytes = bytes.map_err(|error| PackageError::io("write", path)(error.into()))?;
        Ok(disk::replace(path, &bytes, Keep::Durably)?)
    }

    pub fn is_code(&self, name: &str) -> bool {
        is_code_by_name(name) || self.programs.contains(name)
    }

    /// The installed files whose names start so.
    pub(super) fn names_from<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        let from_there = self.files.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        from_there.map(|(name, _)| name.as_str()).take_while(move |name| name.starts_with(prefix))
    }

    pub fn has_folder(&self, folder: &str) -> bool {
        folder.is_empty() || self.names_from(&format!("{folder}/")).next().is_some()
    }

    pub(super) fn has_code_in(&self, folder: &str) -> bool {
        self.names_from(&format!("{folder}/")).any(|name| self.is_code(name))
    }
}

impl Tree {
    /// `None` if nothing is installed there.
    pub fn in_home(home: &Path) -> Result<Option<Self>> {
        let in_home =
            |record: Record| Self { folder: home.join(PathBuf::from_iter(record.folder.split('/'))), record };
        Ok(Record::read(&record_path(home))?.map(in_home))
    }

    /// Whether it is in use or not. `None` if its record is lost.
    pub fn at(folder: &Path) -> Option<Self> {
        let in_use = Self::in_home(home_of_tree(folder)).ok().flatten().filter(|it| it.folder == folder);
        let retired = || Record::read(&retired_record_path(folder)).ok()?;
        in_use.or_else(|| Some(Self { folder: folder.into(), record: retired()? }))
    }

    pub(super) fn of_fresh_install(
        folder: &Path,
        files: &[InstalledFile],
        node: Option<String>,
    ) -> io::Result<Self> {
        let from_home = folder.strip_prefix(home_of_tree(folder)).unwrap_or(folder);
        let mut record =
            Record { folder: from_home.to_string_lossy().replace(MAIN_SEPARATOR, "/"), ..Record::default() };
        for file in files {
            let (name, content) = (&file.name, file.content()?);
            if !is_code_by_name(name)
                && (is_code_by_content(name, &content) || is_a_bare_script(name, &content))
            {
                record.programs.insert(name.clone());
            }
            // A module that goes through Node-API works with any Node.
            if name.ends_with(".node") && memchr::memmem::find(&content, b"napi_").is_none() {
                record.node.clone_from(&node);
            }
            record.files.insert(name.clone(), Digest::of(content));
        }
        Ok(Self { folder: folder.into(), record })
    }

    pub fn home(&self) -> &Path {
        home_of_tree(&self.folder)
    }

    /// `checked` is when its files were seen to be as recorded, if that is not now.
    pub(super) fn save_as_of(&self, checked: Option<SystemTime>) -> Result<()> {
        let path = record_path(self.home());
        self.record.write(&path)?;
        let dated = checked.map(|time| disk::open(&path).map(|file| file.set_modified(time))).transpose()?;
        dated.unwrap_or(Ok(())).map_err(PackageError::io("write", &path))
    }

    /// After this its home counts as empty. Its files stay, since the server's data is among them.
    pub(super) fn retire(&self) -> Result<()> {
        self.record.write(&retired_record_path(&self.folder))?;
        Ok(disk::remove(&record_path(self.home()))?)
    }
}
