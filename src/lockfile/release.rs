//! One release of a package: as its registry describes it, and as a runner has left it on this machine.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use sha2::{Digest as _, Sha512};

use super::tool::Job;
use super::{LockError, Result, Task, npm, python};
use crate::runner::python_name;

#[derive(Clone, Debug)]
pub struct Release {
    pub version: String,
    pub published: Option<Timestamp>,
    /// Where it is downloaded from.
    pub origin: Option<String>,
    pub warning: Option<Warning>,
}

/// Where an answer about a release may come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Asking {
    OnlyTheRegistry,
    /// So that a server which runs without a network can be pinned without one.
    TheCacheToo,
}

/// A registry's word against a release, with the reason that its maintainers gave.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", content = "reason", rename_all = "lowercase")]
pub enum Warning {
    Deprecated(String),
    Withdrawn(String),
}

impl Warning {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Deprecated(_) => "deprecated",
            Self::Withdrawn(_) => "withdrawn",
        }
    }
}

/// The copy that the plain runner would start.
pub struct Cached {
    pub version: String,
    /// When the runner resolved it.
    pub time: Timestamp,
    /// The package's own folder, or Python's `site-packages`. The server may have kept data there.
    pub folder: PathBuf,
}

pub fn modified(path: &Path) -> Option<Timestamp> {
    fs::metadata(path).and_then(|it| it.modified()).ok()?.try_into().ok()
}

impl Cached {
    /// npx takes a bare name from the project, then from the global packages, and anything else from its cache.
    pub(super) fn by_npx(job: &Job) -> Result<Option<Self>> {
        let (main, cwd) = (job.request.main(), job.request.cwd());
        let name = main.name.split("@npm:").next().unwrap_or_default();
        let read = |folder: PathBuf, resolved: &Path| {
            let manifest: Value =
                serde_json::from_slice(&fs::read(folder.join("package.json")).ok()?).ok()?;
            Some(Self { version: manifest["version"].as_str()?.into(), time: modified(resolved)?, folder })
        };
        let in_modules =
            |modules: PathBuf| read(modules.join(name), &modules.join(name).join("package.json"));
        let is_asked_for = |it: &Self| main.version.as_ref().is_none_or(|version| *version == it.version);
        if cwd
            .ancestors()
            .filter_map(|folder| in_modules(folder.join("node_modules")))
            .any(|it| is_asked_for(&it))
        {
            return Err(LockError::Unpinnable(
                "npx runs the project's own copy of it, from node_modules".into(),
            ));
        }
        let answer =
            job.require_success(npm::run(job, &["config", "get", "cache", "prefix"], &[])?, Task::Resolve)?;
        let setting = |name: &str| answer.lines().find_map(|line| line.strip_prefix(name)).map(Path::new);
        let modules = if cfg!(windows) { "node_modules" } else { "lib/node_modules" };
        let global =
            setting("prefix=").and_then(|prefix| in_modules(prefix.join(modules))).filter(is_asked_for);
        let mut specs = job.request.requested();
        specs.sort();
        let key = hex::encode(&Sha512::digest(specs.join("\n"))[..8]);
        let entry = setting("cache=").map(|cache| cache.join("_npx").join(key));
        let cached = || {
            read(entry.as_ref()?.join("node_modules").join(name), &entry.as_ref()?.join("package-lock.json"))
        };
        Ok(global.or_else(cached))
    }

    /// uvx prefers an installed tool. Its cache does not say which command an environment was for, so the newest
    /// one counts that has the package and its program.
    pub(super) fn by_uvx(job: &Job) -> Result<Option<Self>> {
        let main = job.request.main();
        let folder_of = |command: &str| -> Result<PathBuf> {
            Ok(job.require_success(python::run(job, &[command, "dir"], &[])?, Task::Resolve)?.trim().into())
        };
        let read = |environment: PathBuf| {
            let folder = python::site_packages(&environment)?;
            let is_main = |(name, _): &(String, String)| python_name(name) == main.name;
            let (_, version) =
                python::records(&folder).iter().map(|it| python::release_of(it)).find(is_main)?;
            let has_program = python::has_program(&environment, &python::program(job.request, &main.name));
            let is_asked_for = main.is_open() || main.exact_version() == Some(&version);
            let time = modified(&environment.join("pyvenv.cfg"))?;
            (has_program && is_asked_for).then_some(Self { version, time, folder })
        };
        let tool =
            read(folder_of("tool")?.join(&main.name)).filter(|_| main.version.as_deref() != Some("latest"));
        let archives = fs::read_dir(folder_of("cache")?.join("archive-v0")).into_iter().flatten().flatten();
        let environments = archives.map(|it| it.path()).filter(|it| it.join("pyvenv.cfg").exists());
        Ok(tool.or_else(|| environments.filter_map(read).max_by_key(|it| it.time)))
    }
}
