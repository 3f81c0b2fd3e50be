//! An npm or Python package, pinned with its whole dependency tree.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::tool::{Contents, Job, Resolved};
use super::{LockError, Result, npm, python};
use crate::runner::{Invocation, Source};
use crate::surface::Digest;
use crate::text::decode;
use crate::upstream::CommandSpec;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Package {
    pub installer: Installer,
    /// What the command asks for.
    pub requested: Vec<String>,
    pub name: String,
    pub version: String,
    /// The program in the tree that is run.
    pub program: String,
    /// The interpreter that the command asks uv for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub python: Option<String>,
    pub install_scripts: bool,
    pub tree: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Installer {
    Npm,
    Uv,
}

pub struct Resolving<'a> {
    pub old: Option<&'a Package>,
    pub upgrade: bool,
    pub install_scripts: bool,
    /// Nothing published after this is taken.
    pub published_before: Timestamp,
    /// Takes each tree that is resolved.
    pub trees: &'a mut BTreeMap<Digest, String>,
}

impl Package {
    pub(super) fn pin(
        installer: Installer,
        invocation: &Invocation,
        spec: &CommandSpec,
        resolving: Resolving,
    ) -> Result<Self> {
        let requested: Vec<_> = invocation.packages.iter().map(|package| package.spec.clone()).collect();
        let (install_scripts, python) =
            (resolving.install_scripts, python::asked_for(invocation).filter(|_| installer == Installer::Uv));
        match resolving.old.filter(|_| !resolving.upgrade) {
            Some(old) if old.requested == requested => {
                let program = invocation.program.clone().unwrap_or_else(|| old.program.clone());
                return Ok(Self { install_scripts, program, python, ..old.clone() });
            }
            Some(_) => return Err(LockError::NeedsUpgrade),
            None => {}
        }
        let scratch = tempfile::tempdir().map_err(LockError::io("create", &std::env::temp_dir()))?;
        let job = Job { folder: scratch.path(), invocation, spec, scripts: install_scripts };
        if invocation.packages.iter().any(|package| package.source() == Source::Git) {
            job.require_scripts("a git source is built as it is installed")?;
        }
        let Resolved { name, version, program, tree } = match installer {
            Installer::Npm => npm::resolve(&job, resolving.published_before)?,
            Installer::Uv => python::resolve(&job, resolving.published_before)?,
        };
        let digest = Digest::of(&tree);
        resolving.trees.insert(digest, tree);
        Ok(Self { installer, requested, name, version, program, python, install_scripts, tree: digest })
    }

    /// Named by content, so that an upgrade adds a file and a lock never meets another's tree.
    pub fn tree_file(&self) -> String {
        let stem: String = self
            .name
            .chars()
            .filter(|c| *c != '@')
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
            .collect();
        let ending = if self.installer == Installer::Npm { "package-lock.json" } else { "requirements.txt" };
        format!("{stem}-{}.{ending}", self.tree.short())
    }

    pub fn read_tree(&self, lock: &Path) -> Result<String> {
        let path = trees_folder(lock).join(self.tree_file());
        let bytes = fs::read(&path).map_err(LockError::io("read", &path))?;
        let text = decode(&bytes)
            .ok()
            .map(|text| text.replace("\r\n", "\n"))
            .filter(|text| Digest::of(text) == self.tree);
        let (cause, next) =
            ("this is not the tree that the lock names".into(), "restore it from version control");
        text.ok_or(LockError::File { path, line: None, cause, next })
    }

    pub fn contents(&self, tree: &str) -> Contents {
        match self.installer {
            Installer::Npm => npm::contents(tree),
            Installer::Uv => python::contents(tree),
        }
    }
}

impl Installer {
    pub(super) fn install(self, job: &Job, tree: &str) -> Result<()> {
        match self {
            Self::Npm => npm::install(job, tree),
            Self::Uv => python::install(job, tree),
        }
    }

    /// Where an installed tree has its programs.
    pub(super) fn programs(self) -> &'static str {
        match self {
            Self::Npm => npm::PROGRAMS,
            Self::Uv => python::PROGRAMS,
        }
    }
}

pub fn trees_folder(lock: &Path) -> PathBuf {
    lock.with_added_extension("d")
}
