//! Resolves and installs through uv. A tree is a requirements file with hashes, for every platform.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Output;

use jiff::Timestamp;
use serde_json::Value;
use toml_edit::{DocumentMut, Item};

use super::release::{Asking, Release, Warning};
use super::request::Request;
use super::tool::{Contents, Job, Resolved};
use super::{LockError, Result, Task};
use crate::clients::secrets::secret_in;
use crate::runner::{Invocation, Package, Source, origin, python_name};

pub const PROGRAMS: &str = if cfg!(windows) { "venv/Scripts" } else { "venv/bin" };
const PYTHON_OPTIONS: &[&str] = &["-p", "--python"];

pub fn asked_for(invocation: &Invocation) -> Option<String> {
    invocation
        .options
        .iter()
        .rfind(|(name, _)| PYTHON_OPTIONS.contains(&name.as_str()))
        .map(|(_, value)| value.clone())
}

pub fn run(job: &Job, arguments: &[&str], more: &[String]) -> Result<Output> {
    // uvx reads no project's settings. This file keeps uv from looking for any further up.
    job.write("uv.toml", "")?;
    job.run_in(job.folder, arguments, more)
}

fn python_option(job: &Job) -> Vec<String> {
    Vec::from_iter(job.request.python().map(|python| format!("--python={python}")))
}

fn pip(job: &Job, arguments: &[&str], mut more: Vec<String>) -> Result<Output> {
    more.extend(job.settings.for_uv_pip.iter().cloned());
    // Building a source distribution runs its code.
    more.extend((!job.scripts).then(|| "--no-build".into()));
    let output = run(job, &[&["pip"], arguments].concat(), &more)?;
    if !output.status.success()
        && ["no usable wheels", "--no-build"].iter().any(|it| said(&output).contains(it))
    {
        job.require_scripts("a package comes only as source, and has to be built")?;
    }
    Ok(output)
}

/// uv wraps its messages.
fn said(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// uvx also takes `name@1.0` and `name@latest`.
fn requirement(package: &Package) -> String {
    match package.spec.split_once('@').filter(|_| package.source() == Source::Registry) {
        Some((name, "latest")) => name.into(),
        Some((name, version)) => format!("{name}=={version}"),
        None => package.spec.clone(),
    }
}

/// Each requirement's name, and its version or its source.
fn requirements(tree: &str) -> impl Iterator<Item = (String, &str)> {
    let heads = tree.lines().filter(|line| line.starts_with(char::is_alphanumeric));
    heads.filter_map(|line| {
        line.split_once(" @ ")
            .or(line.split_once("=="))
            .map(|(name, rest)| (python_name(name), rest.split(' ').next().unwrap_or(rest)))
    })
}

pub fn resolve(job: &Job, before: Option<Timestamp>, version: Option<&str>) -> Result<Resolved> {
    let asked = job.request.main();
    let wanted = job.request.packages().iter().map(requirement);
    let wanted = wanted.chain(version.map(|version| format!("{}=={version}", asked.name)));
    job.write("wanted.in", wanted.map(|line| line + "\n").collect::<String>())?;
    let arguments =
        ["compile", "--quiet", "--universal", "--generate-hashes", "--no-header", "--no-annotate"];
    let (files, mut options) = (["wanted.in", "--output-file", "tree.txt"], python_option(job));
    options.extend(before.map(|before| format!("--exclude-newer={before:.0}")));
    job.require_success(pip(job, &[&arguments[..], &files].concat(), options)?, Task::Resolve)?;
    // uv can be set to write its indexes into the file, credentials and all.
    let tree: String =
        job.read("tree.txt")?.split_inclusive('\n').filter(|line| !line.starts_with('-')).collect();
    if let Some((name, _)) = requirements(&tree).find(|(_, source)| secret_in("", source).is_some()) {
        return Err(LockError::Unpinnable(format!("the address of {name} holds a secret")));
    }
    let is_main = |(name, version): &(String, &str)| match (asked.source(), &asked.version) {
        (Source::Registry, _) => *name == asked.name,
        (Source::Git, Some(commit)) => version.contains(&format!("@{commit}")),
        _ => version.contains("://"),
    };
    let (name, version) = requirements(&tree)
        .find(is_main)
        .ok_or_else(|| LockError::Unpinnable("uv did not resolve its package".into()))?;
    Ok(Resolved { program: program(job.request, &name), name, version: version.into(), tree })
}

/// The program that the command runs, in the package called `name`.
pub fn program(request: &Request, name: &str) -> String {
    let asked = request.main();
    let as_typed = asked.spec.split(|c: char| "[=<>!~@".contains(c)).next();
    request.program().or(as_typed.filter(|_| asked.source() == Source::Registry)).unwrap_or(name).into()
}

pub fn has_program(environment: &Path, program: &str) -> bool {
    let programs = environment.join(PROGRAMS.trim_start_matches("venv/"));
    which::which_in(program, Some(programs), environment).is_ok()
}

pub fn describe(job: &Job, version: Option<&str>, asking: Asking) -> Result<Option<Release>> {
    let name = &job.request.main().name;
    job.write("wanted.in", version.map_or(name.clone(), |version| format!("{name}=={version}")))?;
    let arguments = ["compile", "--no-deps", "--universal", "wanted.in", "--output-file", "pylock.toml"];
    let mut options = python_option(job);
    options.extend((asking == Asking::OnlyTheRegistry).then(|| format!("--refresh-package={name}")));
    let output = pip(job, &arguments, options)?;
    let said = said(&output);
    let is_unlisted = ["there is no version of", "was not found in"].iter().any(|it| said.contains(it));
    if !output.status.success() && is_unlisted && !said.contains("network was disabled") {
        return Ok(None);
    }
    job.require_success(output, Task::Resolve)?;
    let document: DocumentMut = job.read("pylock.toml")?.parse().unwrap_or_default();
    let Some(package) = document.get("packages").and_then(|packages| packages.get(0)) else {
        return Ok(None);
    };
    let download = package.get("wheels").and_then(|wheels| wheels.get(0)).or(package.get("sdist"));
    let reason = |rest: &str| rest.split('"').nth(1).unwrap_or_default().into();
    Ok(package.get("version").and_then(Item::as_str).map(|version| Release {
        version: version.into(),
        published: download.and_then(|it| it.get("upload-time")?.as_datetime()?.to_string().parse().ok()),
        origin: download.and_then(|it| origin(it.get("url")?.as_str()?)),
        warning: said.split_once(" is yanked").map(|(_, rest)| Warning::Withdrawn(reason(rest))),
    }))
}

pub fn install(job: &Job, tree: &str) -> Result<()> {
    // A git source has a commit in place of a hash, and uv will not mix the two.
    let (from_git, hashed): (Vec<_>, Vec<_>) =
        tree.split_inclusive('\n').partition(|line| line.contains(" @ git+"));
    job.require_success(
        run(job, &["venv", "--quiet", "--no-project", "venv"], &python_option(job))?,
        Task::Install,
    )?;
    let install = [
        "install",
        "--quiet",
        "--python",
        "venv",
        "--no-deps",
        "--compile-bytecode",
        "--link-mode=copy",
        "-r",
        "tree.txt",
    ];
    for (lines, checks) in [(hashed, &["--require-hashes"][..]), (from_git, &[])] {
        if !lines.is_empty() {
            job.write("tree.txt", lines.concat())?;
            job.require_success(pip(job, &[&install[..], checks].concat(), Vec::new())?, Task::Install)?;
        }
    }
    let wanted: Vec<_> = requirements(tree).collect();
    for record in site_packages(&job.folder.join("venv")).iter().flat_map(|folder| records(folder)) {
        let (name, version) = release_of(&record);
        let origin: Value =
            serde_json::from_slice(&fs::read(record.join("direct_url.json")).unwrap_or_default())
                .unwrap_or_default();
        let is_wanted = |locked: &str| match origin["vcs_info"]["commit_id"].as_str() {
            Some(commit) => locked.contains(&format!("@{commit}")),
            None => locked == version || (!origin.is_null() && !locked.starts_with("git+")),
        };
        if !wanted.iter().any(|(locked_name, locked)| *locked_name == python_name(&name) && is_wanted(locked))
        {
            return Err(LockError::Altered("uv installed another tree".into()));
        }
    }
    Ok(())
}

/// Where an environment has its packages. The path names the Python's version, except on Windows.
pub fn site_packages(environment: &Path) -> Option<PathBuf> {
    let versions = fs::read_dir(environment.join("lib")).into_iter().flatten().flatten().map(|it| it.path());
    let mut folders = versions.chain([environment.join("Lib")]).map(|it| it.join("site-packages"));
    folders.find(|folder| folder.is_dir())
}

/// The `.dist-info` folders among the packages.
pub fn records(site_packages: &Path) -> Vec<PathBuf> {
    let inside = fs::read_dir(site_packages).into_iter().flatten().flatten().map(|file| file.path());
    inside.filter(|path| path.extension().is_some_and(|ending| ending == "dist-info")).collect()
}

/// The files that the packages came with.
pub fn shipped_files(site_packages: &Path) -> BTreeSet<PathBuf> {
    let lists =
        records(site_packages).into_iter().filter_map(|it| fs::read_to_string(it.join("RECORD")).ok());
    let file = |line: &str| Some(site_packages.join(line.rsplitn(3, ',').last()?.trim_matches('"')));
    lists.flat_map(|list| list.lines().filter_map(file).collect::<Vec<_>>()).collect()
}

/// The name and the version that such a folder is for.
pub fn release_of(record: &Path) -> (String, String) {
    let stem = record.file_stem().unwrap_or_default().to_string_lossy();
    let (name, version) = stem.split_once('-').unwrap_or_default();
    (name.into(), version.into())
}

pub fn contents(tree: &str) -> Contents {
    let describe = |line: &str| {
        let (name, version) = requirements(line).next()?;
        Some((
            format!("{name} {version}"),
            line.split(' ').filter(|word| word.starts_with("--hash=")).map(Into::into).collect(),
        ))
    };
    tree.replace("\\\n", "").lines().filter_map(describe).collect()
}
