//! Which code a launch runs: a package with its whole tree, an image, or local files.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::local::{LocalFile, local_files};
use super::package::{Installer, Package, Resolving};
use super::tool::Job;
use super::{LockError, Result, installed, python};
use crate::clients::variables::has_variable;
use crate::runner::{Ecosystem, Invocation, Source, program_name, without_prefix, words};
use crate::store::Store;
use crate::upstream::{CommandSpec, Spec};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Code {
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub definitions_only: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub package: Option<Package>,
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
        let as_spelled = Invocation::of(spelled);
        let unpinnable = |cause: &str| Err(LockError::Unpinnable(cause.into()));
        let Some(main) = invocation.packages.first().filter(|_| invocation.unsure.is_empty()) else {
            return unpinnable(
                "its runner has an option that mcp-pin does not know; write that as --option=value",
            );
        };
        if main.ecosystem == Ecosystem::Python
            && as_spelled.as_ref().and_then(python::asked_for).is_some_and(|python| has_variable(&python))
        {
            return unpinnable("its Python is named with a variable");
        }
        if as_spelled.iter().flat_map(|it| &it.packages).any(|package| has_variable(&package.spec)) {
            return unpinnable("its package is named with a variable or a secret");
        }
        if let Some(loose) = invocation.packages.iter().find(|it| it.source() == Source::Git && it.floats()) {
            return unpinnable(&format!("the git source {} has no full commit", loose.name));
        }
        if invocation.packages.iter().any(|package| package.source() == Source::Local) {
            return unpinnable("its package is a local folder or archive");
        }
        let installer = match (main.ecosystem, invocation.runner.as_str()) {
            (Ecosystem::Container, _) if !main.floats() && main.spec.contains("@sha256:") => {
                return Ok(Self { image: Some(main.spec.clone()), ..code });
            }
            (Ecosystem::Container, _) => {
                return unpinnable(&format!("the image {} has no @sha256: digest", main.name));
            }
            (_, "npx" | "npm") => Installer::Npm,
            (_, "uvx" | "uv") if invocation.runs_package => Installer::Uv,
            (_, runner) => {
                return unpinnable(&format!(
                    "only npx and uvx packages can be pinned, not those of `{runner}`"
                ));
            }
        };
        code.package = Some(Package::pin(installer, &invocation, spec, resolving)?);
        Ok(code)
    }

    pub fn check_files(&self, spec: &CommandSpec) -> Result<()> {
        let command = words(&spec.command);
        self.files.iter().try_for_each(|file| file.check(&command, spec))
    }

    /// The launch that runs exactly this code. `tree` is for a package that is not in the lock's folder yet.
    pub fn prepare(&self, spec: Spec, lock: &Path, tree: Option<&str>, store: &Store) -> Result<Spec> {
        let Spec::Command(mut spec) = spec else { return Ok(spec) };
        self.check_files(&spec)?;
        let command = words(&spec.command);
        let Some(package) = &self.package else { return Ok(Spec::Command(spec)) };
        let invocation = Invocation::of(&command)
            .ok_or_else(|| LockError::Changed("the command names no package".into()))?;
        if package.program.contains(['/', '\\']) {
            return Err(LockError::Unpinnable("the program that it runs is not one of its package's".into()));
        }
        let folder = installed::ensure(store, package, |folder| {
            let tree = tree.map_or_else(|| package.read_tree(lock), |tree| Ok(tree.into()))?;
            let job = Job { folder, invocation: &invocation, spec: &spec, scripts: package.install_scripts };
            package.installer.install(&job, &tree)
        })?;
        let programs = folder.join(package.installer.programs());
        let variables = command.len() - without_prefix(&command).len();
        let prefix = if program_name(&command[0]) == "env" { &spec.command[..variables] } else { &[] };
        let arguments = &spec.command[spec.command.len() - invocation.arguments..];
        spec.command = [prefix, &[programs.join(&package.program).into()], arguments].concat();
        spec.prepend_to_path(&programs);
        // New bytecode would look like altered code.
        spec.env.extend(
            (package.installer == Installer::Uv).then(|| ("PYTHONDONTWRITEBYTECODE".into(), "1".into())),
        );
        spec.code = Some(folder);
        Ok(Spec::Command(spec))
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let package = self.package.iter().map(|it| {
            let scripts = if it.install_scripts { ", with install scripts" } else { "" };
            format!("{} {} (tree {}{scripts})", it.name, it.version, it.tree.short())
        });
        let files = self.files.iter().map(LocalFile::to_string);
        let opted_out = self.definitions_only.then(|| "not pinned (definitions only)".into());
        f.write_str(
            &package.chain(self.image.clone()).chain(files).chain(opted_out).collect::<Vec<_>>().join("; "),
        )
    }
}
