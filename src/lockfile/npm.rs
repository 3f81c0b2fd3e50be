//! Resolves and installs through npm. A tree is a `package-lock.json`.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Output;

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::release::{Asking, Release, Warning};
use super::tool::{Contents, Job, Resolved};
use super::{LockError, Result, Task};
use crate::clients::secrets::secret_in;
use crate::runner::{Package, Source, origin};

pub const PROGRAMS: &str = "node_modules/.bin";
/// Without the registry's address, a tree installs from whichever mirror a machine uses, and holds no credential.
const NO_ADDRESSES: &str = "--omit-lockfile-registry-resolved";
const ROOT: &str = "locked-server";

pub fn run(job: &Job, arguments: &[&str], more: &[String]) -> Result<Output> {
    // The project's .npmrc can hold a token, so its copy stays only as long as npm runs.
    if let Some(settings) = project_settings(job)? {
        job.write(".npmrc", settings)?;
    }
    // With this file npm takes the folder for the project, and looks no further up.
    if !job.folder.join("package.json").exists() {
        job.write("package.json", json!({ "name": ROOT, "private": true }).to_string())?;
    }
    let quiet = ["--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error", "--workspaces=false"];
    let output = job.run_in(job.folder, &[arguments, &quiet].concat(), more);
    let _ = fs::remove_file(job.folder.join(".npmrc"));
    output
}

/// The .npmrc that npx would read. Which folder above the working one is the project is for npm to say.
fn project_settings(job: &Job) -> Result<Option<Vec<u8>>> {
    let (cwd, home) = (job.request.cwd(), std::env::home_dir());
    let may_be_above =
        cwd.ancestors().skip(1).any(|it| Some(it) != home.as_deref() && it.join(".npmrc").exists());
    let project = match may_be_above {
        true => {
            PathBuf::from(job.require_success(job.run_in(&cwd, &["prefix"], &[])?, Task::Resolve)?.trim())
        }
        false => cwd,
    };
    Ok(fs::read(project.join(".npmrc")).ok())
}

pub fn ignores_scripts(job: &Job) -> Result<bool> {
    let answer = job.require_success(run(job, &["config", "get", "ignore-scripts"], &[])?, Task::Resolve)?;
    Ok(answer.trim() == "true")
}

fn packages(lock: &Value) -> impl Iterator<Item = (&String, &Value)> {
    lock["packages"].as_object().into_iter().flatten().filter(|(path, _)| !path.is_empty())
}

pub fn resolve(job: &Job, before: Option<Timestamp>, version: Option<&str>) -> Result<Resolved> {
    let arguments = [
        "install",
        "--package-lock-only",
        "--ignore-scripts",
        "--save-exact",
        "--save",
        "--lockfile-version=3",
        "--prefix=.",
        "--prefer-offline=false",
        "--prefer-online",
    ];
    let mut options = vec![NO_ADDRESSES.into()];
    options.extend(before.map(|before| format!("--before={before:.0}")));
    let (asked, mut specs) = (job.request.main(), job.request.requested());
    if let Some(version) = version {
        specs[0] = format!("{}@{version}", asked.name);
    }
    job.require_success(run(job, &arguments, &[&options[..], &specs].concat())?, Task::Resolve)?;
    let tree = job.read("package-lock.json")?;
    let lock: Value = serde_json::from_str(&tree).unwrap_or_default();
    for (path, package) in packages(&lock) {
        let address = package["resolved"].as_str().unwrap_or_default();
        if secret_in("", address).is_some() {
            return Err(LockError::Unpinnable(format!("the address of {path} holds a secret")));
        } else if address.starts_with("git") {
            job.require_scripts("a dependency comes from git, and is built as it is installed")?;
        } else if package["integrity"].is_null() && package["inBundle"] != true {
            return Err(LockError::Unpinnable(format!("the registry gives no integrity hash for {path}")));
        }
    }
    let (name, main) = main_package(&lock, asked)
        .ok_or_else(|| LockError::Unpinnable("npm did not resolve its package".into()))?;
    let programs = main["bin"].as_object().cloned().unwrap_or_default();
    let program = job
        .request
        .program()
        .map(Into::into)
        .or_else(|| default_program(&programs, main["name"].as_str().unwrap_or(name)));
    let program =
        program.ok_or_else(|| LockError::Unpinnable(format!("{name} has no single program to run")))?;
    Ok(Resolved {
        name: name.into(),
        version: main["version"].as_str().unwrap_or_default().into(),
        program,
        tree,
    })
}

fn main_package<'a>(lock: &'a Value, asked: &Package) -> Option<(&'a str, &'a Value)> {
    let direct = lock["packages"][""]["dependencies"].as_object()?.keys();
    let mut direct = direct.map(|name| (name.as_str(), &lock["packages"][format!("node_modules/{name}")]));
    direct.find(|(name, package)| match (asked.source(), package["resolved"].as_str()) {
        (Source::Git, address) => address
            .zip(asked.version.as_ref())
            .is_some_and(|(it, commit)| it.ends_with(&format!("#{commit}"))),
        (Source::Archive, address) => address.is_some(),
        _ => asked.name.split("@npm:").next() == Some(name),
    })
}

/// npx runs the only program, or the one called as the package is.
fn default_program(programs: &Map<String, Value>, package: &str) -> Option<String> {
    let only = programs.values().all(|file| Some(file) == programs.values().next());
    programs.keys().find(|name| only || package.rsplit('/').next() == Some(name)).cloned()
}

pub fn install(job: &Job, tree: &str) -> Result<()> {
    let lock: Value = serde_json::from_str(tree).unwrap_or_default();
    job.write("package.json", lock["packages"][""].to_string())?;
    job.write("package-lock.json", tree)?;
    let scripts = if job.scripts { "--ignore-scripts=false" } else { "--ignore-scripts" };
    job.require_success(run(job, &["ci", scripts, "--prefix=.", NO_ADDRESSES], &[])?, Task::Install)?;

    // npm keeps its own account of what it put there.
    let landed: Value =
        serde_json::from_str(&job.read("node_modules/.package-lock.json")?).unwrap_or_default();
    let identity = |package: &Value| {
        let commit = package["resolved"]
            .as_str()
            .filter(|it| it.starts_with("git"))
            .and_then(|it| it.rsplit('#').next());
        json!([package["version"], commit.map_or(package["integrity"].clone(), Value::from)])
    };
    let is_extra =
        |(path, package): &(&String, &Value)| identity(package) != identity(&lock["packages"][*path]);
    let is_missing =
        |(path, package): &(&String, &Value)| package["optional"] != true && !job.folder.join(path).is_dir();
    match packages(&landed).find(is_extra).or_else(|| packages(&lock).find(is_missing)) {
        Some(_) => Err(LockError::Altered("npm installed another tree".into())),
        None => Ok(()),
    }
}

pub fn describe(job: &Job, version: Option<&str>, asking: Asking) -> Result<Option<Release>> {
    let name = job.request.main().name.rsplit("@npm:").next().unwrap_or_default();
    let mut more = vec![format!("{name}@{}", version.unwrap_or("latest"))];
    if asking == Asking::OnlyTheRegistry {
        // npm answers from its cache when the registry is out of reach, and retries for over a minute without one.
        more.extend([format!("--cache={}", job.folder.join("cache").display()), "--fetch-retries=0".into()]);
    }
    let output = run(job, &["view", "--json"], &more)?;
    let about: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    if about["error"]["code"] == "E404" {
        return Ok(None);
    }
    job.require_success(output, Task::Resolve)?;
    let about = about.get(0).unwrap_or(&about);
    Ok(about["version"].as_str().map(|version| Release {
        version: version.into(),
        published: about["time"][version].as_str().and_then(|time| time.parse().ok()),
        origin: about["dist"]["tarball"].as_str().and_then(origin),
        warning: about["deprecated"]
            .as_str()
            .filter(|it| !it.is_empty())
            .map(|it| Warning::Deprecated(it.into())),
    }))
}

fn name_at(path: &str) -> &str {
    path.rsplit("node_modules/").next().unwrap_or(path)
}

/// An optional package is one that the rest has to work without.
pub fn scripted(tree: &str) -> Vec<String> {
    let lock: Value = serde_json::from_str(tree).unwrap_or_default();
    let scripted = packages(&lock).filter(|(_, it)| it["hasInstallScript"] == true && it["optional"] != true);
    BTreeSet::from_iter(scripted.map(|(path, _)| name_at(path).to_owned())).into_iter().collect()
}

/// By their real names, also where they are installed under an alias.
pub fn releases(tree: &str) -> Vec<(String, String)> {
    let lock: Value = serde_json::from_str(tree).unwrap_or_default();
    let release = |(path, package): (&String, &Value)| {
        let name = package["name"].as_str().unwrap_or(name_at(path));
        (name.into(), package["version"].as_str().unwrap_or_default().into())
    };
    packages(&lock).map(release).collect()
}

pub fn contents(tree: &str) -> Contents {
    let lock: Value = serde_json::from_str(tree).unwrap_or_default();
    let describe = |(path, package): (&String, &Value)| {
        let text = |member: &str| package[member].as_str().unwrap_or_default();
        let release = format!("{} {}", name_at(path), text("version"));
        // Two commits of a git source can have one version.
        (
            release,
            Some(text("integrity").into())
                .filter(|_| !text("resolved").starts_with("git"))
                .into_iter()
                .collect(),
        )
    };
    packages(&lock).map(describe).collect()
}
