//! Runs npm or uv for one server, with that server's environment and registry options.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Output, Stdio};

use super::settings::Settings;
use super::{InstallerFailure, PackageError, PackageRequest, Result, Task, npm, python};
use crate::base::text::Visible;
use crate::core::surface::Installer;
use crate::launch::secrets::KnownSecrets;
use crate::launch::upstream::Spec;

/// Each package of a tree, as "name version", with the hashes of its downloads.
pub type TreeContents = BTreeMap<String, BTreeSet<String>>;

/// What an installer made of a request.
pub struct Resolved {
    pub name: String,
    pub version: String,
    pub program: String,
    pub tree: String,
}

pub struct InstallerJob<'a> {
    pub request: &'a PackageRequest,
    pub folder: &'a Path,
    pub settings: Settings,
    /// Whether the packages' own code may run while they are installed.
    pub scripts: bool,
}

impl Installer {
    pub fn program(self) -> &'static str {
        ["npm", "uv"][self as usize]
    }
}

impl<'a> InstallerJob<'a> {
    pub fn new(request: &'a PackageRequest, folder: &'a Path, scripts: bool) -> Self {
        Self { request, folder, settings: Settings::of(request), scripts }
    }

    /// Runs the installer in `folder`. What it prints is kept, since stdout may be the client's.
    pub fn run_in(&self, folder: &Path, arguments: &[&str], more: &[String]) -> Result<Output> {
        let Settings { program, env, for_all, .. } = &self.settings;
        let mut command = self.request.spec.command_for(program);
        for (name, _) in std::env::vars_os() {
            if env.iter().any(|(set, _)| {
                set.eq_ignore_ascii_case(&name) && super::steers_installer(&set.to_string_lossy())
            }) {
                command.env_remove(name);
            }
        }
        command.args(arguments).args(more).args(for_all).envs(env.iter().cloned());
        let output = command.current_dir(folder).stdin(Stdio::null()).output();
        output.map_err(|error| PackageError::NoInstaller(self.request.installer, error.to_string()))
    }

    /// Its stdout if it succeeded. Otherwise its own account of the failure goes to stderr.
    pub fn require_success(&self, output: Output, task: Task) -> Result<String> {
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into());
        }
        let secrets = KnownSecrets::to(&Spec::Command(self.request.spec.clone()));
        let (said, installer) = (String::from_utf8_lossy(&output.stderr), self.request.installer);
        for line in secrets.hidden_in(&said).lines() {
            let _ = writeln!(io::stderr(), "{}", Visible(line));
        }
        let cause = match installer {
            Installer::Npm => npm::cause_of(&said),
            Installer::Uv => python::cause_of(&said),
        };
        Err(PackageError::Installer(InstallerFailure {
            installer,
            status: output.status.to_string(),
            task,
            cause,
        }))
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> Result<()> {
        let path = self.folder.join(name);
        fs::write(&path, text).map_err(PackageError::io("write", &path))
    }

    pub fn read(&self, name: &str) -> Result<String> {
        let path = self.folder.join(name);
        fs::read_to_string(&path)
            .map(|text| text.replace("\r\n", "\n"))
            .map_err(PackageError::io("read", &path))
    }

    pub fn require_scripts(&self, reason: &str) -> Result<()> {
        if self.scripts { Ok(()) } else { Err(PackageError::NeedsScripts(reason.into())) }
    }
}
