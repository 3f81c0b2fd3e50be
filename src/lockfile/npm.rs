//! Resolves and installs through npm. A tree is a `package-lock.json`.

use std::fs;

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::tool::{Contents, Job, Resolved};
use super::{LockError, Result, Task};
use crate::clients::secrets::secret_in;
use crate::runner::{Package, Source};

pub const PROGRAMS: &str = "node_modules/.bin";
const ROOT: &str = "locked-server";

fn npm(job: &Job, arguments: &[&str], more: Vec<String>, task: Task) -> Result<()> {
    // npx would read the project's .npmrc. It can hold a token, so it stays only as long as npm runs.
    let settings = fs::read(job.spec.cwd.clone().unwrap_or_default().join(".npmrc")).ok();
    settings.iter().try_for_each(|settings| job.write(".npmrc", settings))?;
    let quiet = ["--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error", "--prefix=."];
    let done =
        job.run("npm", &[arguments, &quiet].concat(), &[more, job.options(&["--registry"])].concat(), task);
    let _ = fs::remove_file(job.folder.join(".npmrc"));
    done
}

fn packages(lock: &Value) -> impl Iterator<Item = (&String, &Value)> {
    lock["packages"].as_object().into_iter().flatten().filter(|(path, _)| !path.is_empty())
}

pub fn resolve(job: &Job, before: Timestamp) -> Result<Resolved> {
    job.write("package.json", json!({ "name": ROOT, "private": true }).to_string())?;
    let arguments = [
        "install",
        "--package-lock-only",
        "--ignore-scripts",
        "--save-exact",
        "--save",
        "--lockfile-version=3",
    ];
    // Without the registry's address, the tree installs from whichever mirror a machine uses.
    let options = ["--omit-lockfile-registry-resolved".into(), format!("--before={before:.0}")];
    let specs = job.invocation.packages.iter().map(|package| package.spec.clone());
    npm(job, &arguments, options.into_iter().chain(specs).collect(), Task::Resolve)?;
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
    let asked = &job.invocation.packages[0];
    let (name, main) = main_package(&lock, asked)
        .ok_or_else(|| LockError::Unpinnable("npm did not resolve its package".into()))?;
    let programs = main["bin"].as_object().cloned().unwrap_or_default();
    let program = job
        .invocation
        .program
        .clone()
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
    npm(
        job,
        &["ci", if job.scripts { "--ignore-scripts=false" } else { "--ignore-scripts" }],
        Vec::new(),
        Task::Install,
    )?;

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

pub fn contents(tree: &str) -> Contents {
    let lock: Value = serde_json::from_str(tree).unwrap_or_default();
    let describe = |(path, package): (&String, &Value)| {
        let text = |member: &str| package[member].as_str().unwrap_or_default();
        let release = format!("{} {}", path.rsplit("node_modules/").next().unwrap_or(path), text("version"));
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
