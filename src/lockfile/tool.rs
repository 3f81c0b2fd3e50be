//! Runs npm or uv for one server, with that server's environment and registry options.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use super::{LockError, Result, Task};
use crate::runner::Invocation;
use crate::upstream::CommandSpec;

/// Each package of a tree, as "name version", with the hashes of its downloads.
pub type Contents = BTreeMap<String, BTreeSet<String>>;

/// What an installer made of a request.
pub struct Resolved {
    pub name: String,
    pub version: String,
    pub program: String,
    pub tree: String,
}

pub struct Job<'a> {
    pub folder: &'a Path,
    pub invocation: &'a Invocation,
    pub spec: &'a CommandSpec,
    /// Whether the packages' own code may run while they are installed.
    pub scripts: bool,
}

impl Job<'_> {
    /// The runner's options among `names`, to be given to its installer too.
    pub fn options(&self, names: &[&str]) -> Vec<String> {
        let given = self.invocation.options.iter().filter(|(name, _)| names.contains(&name.as_str()));
        given.flat_map(|(name, value)| [name.clone(), value.clone()]).collect()
    }

    /// What the tool prints goes to stderr, since stdout may be the client's.
    pub fn run(&self, program: &'static str, fixed: &[&str], more: &[String], task: Task) -> Result<()> {
        let mut command = Command::new(which::which(program).unwrap_or_else(|_| program.into()));
        command.args(fixed).args(more).envs(self.spec.env.iter().cloned()).current_dir(self.folder);
        match command.stdin(Stdio::null()).stdout(std::io::stderr()).status() {
            Ok(status) if status.success() => Ok(()),
            Ok(status) => Err(LockError::Installer { program, status, task }),
            Err(source) => Err(LockError::NoInstaller { program, source }),
        }
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> Result<()> {
        let path = self.folder.join(name);
        fs::write(&path, text).map_err(LockError::io("write", &path))
    }

    pub fn read(&self, name: &str) -> Result<String> {
        let path = self.folder.join(name);
        fs::read_to_string(&path).map(|text| text.replace("\r\n", "\n")).map_err(LockError::io("read", &path))
    }

    pub fn require_scripts(&self, reason: &'static str) -> Result<()> {
        if self.scripts { Ok(()) } else { Err(LockError::NeedsScripts(reason)) }
    }
}
