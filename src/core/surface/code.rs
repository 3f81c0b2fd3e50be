//! Which code a server runs, as a lock or a pin says it.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Digest, Launch};

/// An npm or Python package with its whole dependency tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PackageTree {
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ecosystem {
    Npm,
    Python,
    Container,
    Deno,
    Nix,
    Go,
    Maven,
    /// NuGet and RubyGems, which have a name and a version.
    Other,
}

/// What a server was started from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StartedCode {
    pub ecosystem: Ecosystem,
    pub package: String,
    /// `None` if its runner chose.
    pub version: Option<String>,
    /// `None` if its dependencies were not pinned.
    pub tree: Option<Digest>,
}

impl From<Installer> for Ecosystem {
    fn from(installer: Installer) -> Self {
        if installer == Installer::Npm { Self::Npm } else { Self::Python }
    }
}

impl From<&PackageTree> for StartedCode {
    fn from(it: &PackageTree) -> Self {
        let (package, version) = (it.name.clone(), Some(it.version.clone()));
        Self { ecosystem: it.installer.into(), package, version, tree: Some(it.tree) }
    }
}

impl fmt::Display for StartedCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.package, self.version.as_deref().unwrap_or("(version not known)"))?;
        self.tree.map_or(Ok(()), |tree| write!(f, " (tree {})", tree.short()))
    }
}

/// The tree that a person's own pin holds a server to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct CodePin {
    pub package: PackageTree,
    /// The packages of the launches that run from it.
    pub launched: Vec<String>,
    /// Nothing in the tree was published after this.
    pub as_of: Timestamp,
    /// The origin that the package was downloaded from, if that could be told.
    pub origin: Option<String>,
    /// The packages that have install scripts, whether or not those are run.
    pub scripted: Vec<String>,
}

impl CodePin {
    pub fn is_for(&self, launch: &Launch) -> bool {
        self.launched == launch.packages
    }

    /// The packages whose install scripts were not run.
    pub fn skipped_scripts(&self) -> &[String] {
        if self.package.install_scripts { &[] } else { &self.scripted }
    }
}

impl PackageTree {
    /// Whether the two come to the same files, however they were asked for.
    pub fn installs_as(&self, other: &Self) -> bool {
        (self.tree, &self.python, self.install_scripts) == (other.tree, &other.python, other.install_scripts)
    }

    pub fn differs_only_in_dependencies(&self, other: &Self) -> bool {
        self.version == other.version && self.tree != other.tree
    }
}

impl fmt::Display for PackageTree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scripts = if self.install_scripts { ", with install scripts" } else { "" };
        write!(f, "{} {} (tree {}{scripts})", self.name, self.version, self.tree.short())
    }
}
