//! Which code a launch runs: a package with its whole tree, an image, or local files.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::local::{LocalFile, local_files};
use super::package::trees_folder;
use super::request::{Request, Terms, require_known_package};
use super::{LockError, Result, installed, python};
use crate::clients::variables::has_variable;
use crate::runner::{Ecosystem, Invocation, words};
use crate::store::Store;
use crate::surface::{Digest, Installer, PackageTree};
use crate::upstream::{CommandSpec, Spec};

pub struct Resolving<'a> {
    pub old: Option<&'a PackageTree>,
    pub upgrade: bool,
    pub install_scripts: bool,
    /// Nothing published after this is taken.
    pub published_before: Timestamp,
    /// Takes each tree that is resolved.
    pub trees: &'a mut BTreeMap<Digest, String>,
}

impl Resolving<'_> {
    fn package_for(self, request: &Request) -> Result<PackageTree> {
        let install_scripts = self.install_scripts;
        match self.old.filter(|_| !self.upgrade) {
            Some(old) if old.requested == request.requested() => {
                let program = request.program().unwrap_or(&old.program).into();
                Ok(PackageTree { install_scripts, program, python: request.python(), ..old.clone() })
            }
            Some(_) => Err(LockError::NeedsUpgrade),
            None => {
                let terms =
                    Terms { before: Some(self.published_before), scripts: install_scripts, version: None };
                let (package, tree) = request.resolve(terms)?;
                self.trees.insert(package.tree, tree);
                Ok(package)
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Code {
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub definitions_only: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub package: Option<PackageTree>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    image: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    files: Vec<LocalFile>,
}

impl Code {
    pub fn none() -> Self {
        Self { definitions_only: true, ..Self::default() }
    }

    /// `spelled` is the command as the lock holds it, and `spec` the same with its variables filled in.
    pub fn pin(spelled: &[String], spec: &CommandSpec, resolving: Resolving) -> Result<Self> {
        let command = words(&spec.command);
        let invocation =
            Invocation::of(&command).filter(|it| !it.packages.is_empty() || !it.unsure.is_empty());
        let mut code = Self { files: local_files(&command, spec, invocation.is_some())?, ..Self::default() };
        let Some(invocation) = invocation else { return Ok(code) };
        require_known_package(&invocation)?;
        let (as_spelled, request) = (Invocation::of(spelled), Request::of(spec)?);
        let unpinnable = |cause: &str| Err(LockError::Unpinnable(cause.into()));
        if request.as_ref().is_some_and(|it| it.installer == Installer::Uv)
            && as_spelled.as_ref().and_then(python::asked_for).is_some_and(|python| has_variable(&python))
        {
            return unpinnable("its Python is named with a variable");
        }
        if as_spelled.iter().flat_map(|it| &it.packages).any(|package| has_variable(&package.spec)) {
            return unpinnable("its package is named with a variable or a secret");
        }
        match (request, invocation.packages.first().filter(|it| it.ecosystem == Ecosystem::Container)) {
            (Some(request), _) => code.package = Some(resolving.package_for(&request)?),
            (None, Some(image)) if !image.floats() && image.spec.contains("@sha256:") => {
                code.image = Some(image.spec.clone())
            }
            (None, Some(image)) => {
                return unpinnable(&format!("the image {} has no @sha256: digest", image.name));
            }
            (None, None) => return unpinnable("`uv run` runs a project, whose packages mcp-pin cannot pin"),
        }
        Ok(code)
    }

    pub fn check_files(&self, spec: &CommandSpec) -> Result<()> {
        let command = words(&spec.command);
        self.files.iter().try_for_each(|file| file.check(&command, spec))
    }

    /// The launch that runs exactly this code. `tree` is for a package that is not in the lock's folder yet.
    pub fn prepare(&self, spec: Spec, lock: &Path, tree: Option<&str>, store: &Store) -> Result<Spec> {
        let Spec::Command(spec) = spec else { return Ok(spec) };
        self.check_files(&spec)?;
        let Some(package) = &self.package else { return Ok(Spec::Command(spec)) };
        let request =
            Request::of(&spec)?.ok_or_else(|| LockError::Changed("the command names no package".into()))?;
        let tree = || tree.map_or_else(|| package.read_tree(&trees_folder(lock)), |tree| Ok(tree.into()));
        let folder = request.install(package, &installed::home_of(store, None, package), tree)?;
        Ok(Spec::Command(request.launch(package, folder)))
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let package = self.package.iter().map(PackageTree::to_string);
        let files = self.files.iter().map(LocalFile::to_string);
        let opted_out = self.definitions_only.then(|| "not pinned (definitions only)".into());
        f.write_str(
            &package.chain(self.image.clone()).chain(files).chain(opted_out).collect::<Vec<_>>().join("; "),
        )
    }
}
