//! What a command asks of npm or of PyPI, and the way from there to a launch that runs one installed tree.
//!
//! A team's lock and a person's code pin both go through here.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::release::{Asking, Cached, Release};
use super::settings::Settings;
use super::tool::{Job, Resolved};
use super::{LockError, Result, installed, npm, python};
use crate::runner::{self, Ecosystem, Invocation, Source, Target, program_name, without_prefix, words};
use crate::surface::{Digest, Installer, PackageTree};
use crate::upstream::CommandSpec;

pub struct Request {
    pub installer: Installer,
    pub(super) invocation: Invocation,
    pub(super) spec: CommandSpec,
}

/// The bounds of one resolution.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    /// Nothing published after this is taken. `None` for a registry that gives no dates.
    pub before: Option<Timestamp>,
    /// Whether the packages' own code may run while they are installed.
    pub scripts: bool,
    /// The main package's, in place of the newest that the command allows.
    pub version: Option<&'a str>,
}

impl Request {
    /// `None` for a command that runs no npm or Python package.
    pub fn of(spec: &CommandSpec) -> Result<Option<Self>> {
        let invocation = Invocation::of(&words(&spec.command)).filter(Invocation::runs_npm_or_python_package);
        let Some(invocation) = invocation else { return Ok(None) };
        let unpinnable = |cause: &str| Err(LockError::Unpinnable(cause.into()));
        require_known_package(&invocation)?;
        let is_npm = invocation.packages.iter().any(|it| it.ecosystem == Ecosystem::Npm);
        let installer = if is_npm { Installer::Npm } else { Installer::Uv };
        if let Some(loose) = invocation.packages.iter().find(|it| it.source() == Source::Git && it.floats()) {
            return unpinnable(&format!("the git source {} has no full commit", loose.name));
        }
        if invocation.packages.iter().any(|package| package.source() == Source::Local) {
            return unpinnable("its package is a local folder or archive");
        }
        Ok(Some(Self { installer, invocation, spec: spec.clone() }))
    }

    /// The one that is run comes first.
    pub fn packages(&self) -> &[runner::Package] {
        &self.invocation.packages
    }

    pub fn main(&self) -> &runner::Package {
        &self.invocation.packages[0]
    }

    pub fn target(&self) -> Target {
        Target::Command(words(&self.spec.command))
    }

    pub fn requested(&self) -> Vec<String> {
        self.packages().iter().map(|package| package.spec.clone()).collect()
    }

    /// The program inside the package, if the command names it.
    pub fn program(&self) -> Option<&str> {
        self.invocation.program.as_deref()
    }

    pub fn python(&self) -> Option<String> {
        python::asked_for(&self.invocation).filter(|_| self.installer == Installer::Uv)
    }

    /// Whether the command, or npm's settings, say that no install script is to run.
    pub fn forbids_scripts(&self) -> Result<bool> {
        Ok(self.invocation.switches.iter().any(|switch| switch == "--ignore-scripts")
            || (self.installer == Installer::Npm && self.in_scratch(false, npm::ignores_scripts)?))
    }

    /// The command in two: the runner with its options and packages, and the server's own arguments.
    pub fn parts(&self) -> (&[OsString], &[OsString]) {
        self.spec.command.split_at(self.spec.command.len() - self.invocation.arguments)
    }

    /// The words of a leading `env NAME=VALUE`.
    pub(super) fn prefix(&self) -> &[OsString] {
        let command = words(&self.spec.command);
        let length = command.len() - without_prefix(&command).len();
        if program_name(&command[0]) == "env" { &self.spec.command[..length] } else { &[] }
    }

    /// If the command names the runner by its path.
    pub(super) fn runners_folder(&self) -> Option<PathBuf> {
        let command = words(&self.spec.command);
        let folder = Path::new(without_prefix(&command).first()?).parent()?;
        (!folder.as_os_str().is_empty()).then(|| self.cwd().join(folder))
    }

    pub fn cwd(&self) -> PathBuf {
        let cwd = self.spec.cwd.clone().unwrap_or(".".into());
        std::path::absolute(&cwd).unwrap_or(cwd)
    }

    /// Fails if the runner has an option that a start from the tree would leave out.
    pub fn require_known_options(&self) -> Result<()> {
        Settings::of(self).require_known_options(self)
    }

    fn in_scratch<T>(&self, scripts: bool, work: impl FnOnce(&Job) -> Result<T>) -> Result<T> {
        let scratch = tempfile::tempdir().map_err(LockError::io("create", &std::env::temp_dir()))?;
        let job = Job::new(self, scratch.path(), scripts);
        job.settings.require_known_options(self)?;
        job.settings.require_same_registries(self)?;
        work(&job)
    }

    /// The package, and the text of its tree.
    pub fn resolve(&self, terms: Terms) -> Result<(PackageTree, String)> {
        let Resolved { name, version, program, tree } = self.in_scratch(terms.scripts, |job| {
            if self.packages().iter().any(|package| package.source() == Source::Git) {
                job.require_scripts("a git source is built as it is installed")?;
            }
            let before = job.settings.own_limit.into_iter().chain(terms.before).min();
            match self.installer {
                Installer::Npm => npm::resolve(job, before, terms.version),
                Installer::Uv => python::resolve(job, before, terms.version),
            }
        })?;
        let package = PackageTree {
            installer: self.installer,
            requested: self.requested(),
            name,
            version,
            program,
            python: self.python(),
            install_scripts: terms.scripts,
            tree: Digest::of(&tree),
        };
        Ok((package, tree))
    }

    /// What the registry says of one release of the main package, or of its newest. `None` if it has no such
    /// release, or the package comes from elsewhere.
    pub fn describe(&self, version: Option<&str>, asking: Asking) -> Result<Option<Release>> {
        if self.main().source() != Source::Registry {
            return Ok(None);
        }
        self.in_scratch(false, |job| match self.installer {
            Installer::Npm => npm::describe(job, version, asking),
            Installer::Uv => python::describe(job, version, asking),
        })
    }

    /// What the runner has installed for this command already, where that can be told. It asks no registry.
    pub fn cached(&self) -> Result<Option<Cached>> {
        if self.main().source() != Source::Registry {
            return Ok(None);
        }
        self.in_scratch(false, |job| match self.invocation.runner.as_str() {
            "npx" | "npm" => Cached::by_npx(job),
            "uvx" | "uv" => Cached::by_uvx(job),
            _ => Ok(None),
        })
    }

    /// The folder in `home` that holds the tree. `tree` is asked for its text only if it has to be installed.
    pub fn install(
        &self,
        package: &PackageTree,
        home: &Path,
        tree: impl FnOnce() -> Result<String>,
    ) -> Result<PathBuf> {
        if package.program.contains(['/', '\\']) {
            return Err(LockError::Unpinnable("the program that it runs is not one of its package's".into()));
        }
        installed::ensure(home, |folder| {
            let (job, tree) = (Job::new(self, folder, package.install_scripts), tree()?);
            match package.installer {
                Installer::Npm => npm::install(&job, &tree),
                Installer::Uv => python::install(&job, &tree),
            }
        })
    }

    /// The launch that runs the tree in `folder`, with the command's own variables and arguments.
    pub fn launch(&self, package: &PackageTree, folder: PathBuf) -> CommandSpec {
        let (mut spec, programs) = (self.spec.clone(), programs_in(&folder, package.installer));
        let mut arguments = self.parts().1.to_vec();
        // `npm exec` takes the first `--` for itself.
        if let Some(at) = arguments.iter().position(|word| word == "--" && self.invocation.runner == "npm") {
            arguments.remove(at);
        }
        spec.command = [self.prefix(), &[programs.join(&package.program).into()], &arguments].concat();
        // A runner that is named by its path may have its Node or Bun beside it, and nowhere on a client's PATH.
        spec.extend_path(&programs, self.runners_folder().as_deref());
        if package.installer == Installer::Uv {
            // New bytecode would look like altered code.
            spec.env.push(("PYTHONDONTWRITEBYTECODE".into(), "1".into()));
        }
        spec.code = Some(folder);
        spec
    }
}

pub(super) fn require_known_package(invocation: &Invocation) -> Result<()> {
    let cause = "its runner has an option that mcp-pin does not know; write that as --option=value";
    if invocation.unsure.is_empty() { Ok(()) } else { Err(LockError::Unpinnable(cause.into())) }
}

pub fn has_program(folder: &Path, package: &PackageTree) -> bool {
    which::which_in(&package.program, Some(programs_in(folder, package.installer)), folder).is_ok()
}

/// Where an installed tree has its programs.
fn programs_in(folder: &Path, installer: Installer) -> PathBuf {
    folder.join(if installer == Installer::Npm { npm::PROGRAMS } else { python::PROGRAMS })
}
