//! Resolves and installs through uv. A tree is a requirements file with hashes, for every platform.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use super::tool::{Contents, Job, Resolved};
use super::{LockError, Result, Task};
use crate::runner::{Invocation, Package, Source, python_name};

pub const PROGRAMS: &str = if cfg!(windows) { "venv/Scripts" } else { "venv/bin" };
const INDEX_OPTIONS: &[&str] = &[
    "-i",
    "--index",
    "--index-url",
    "--default-index",
    "--extra-index-url",
    "--index-strategy",
    "-f",
    "--find-links",
];
const PYTHON_OPTIONS: &[&str] = &["-p", "--python"];

pub fn asked_for(invocation: &Invocation) -> Option<String> {
    invocation
        .options
        .iter()
        .rfind(|(name, _)| PYTHON_OPTIONS.contains(&name.as_str()))
        .map(|(_, value)| value.clone())
}

fn options(job: &Job, more: &[&str]) -> Vec<String> {
    let mut options = job.options(&[INDEX_OPTIONS, more].concat());
    // Building a source distribution runs its code.
    options.extend((!job.scripts).then(|| "--no-build".into()));
    options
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

pub fn resolve(job: &Job, before: Timestamp) -> Result<Resolved> {
    let unfollowed = [
        "--with-requirements",
        "--with-editable",
        "-c",
        "--constraints",
        "--overrides",
        "--env-file",
        "--directory",
    ];
    if let Some(option) = job.options(&unfollowed).first() {
        return Err(LockError::Unpinnable(format!("the lock cannot follow uvx's {option}")));
    }
    job.write(
        "wanted.in",
        job.invocation.packages.iter().map(|package| requirement(package) + "\n").collect::<String>(),
    )?;
    let arguments =
        ["pip", "compile", "--quiet", "--universal", "--generate-hashes", "--no-header", "--no-annotate"];
    let files = ["wanted.in", "--output-file", "tree.txt", "--exclude-newer", &format!("{before:.0}")];
    job.run(
        "uv",
        &[&arguments[..], &files].concat(),
        &options(job, &[PYTHON_OPTIONS, &["--prerelease"]].concat()),
        Task::Resolve,
    )?;
    let tree = job.read("tree.txt")?;
    let asked = &job.invocation.packages[0];
    let is_main = |(name, version): &(String, &str)| match (asked.source(), &asked.version) {
        (Source::Registry, _) => *name == asked.name,
        (Source::Git, Some(commit)) => version.contains(&format!("@{commit}")),
        _ => version.contains("://"),
    };
    let (name, version) = requirements(&tree)
        .find(is_main)
        .ok_or_else(|| LockError::Unpinnable("uv did not resolve its package".into()))?;
    let as_typed = asked
        .spec
        .split(|c: char| "[=<>!~@".contains(c))
        .next()
        .filter(|_| asked.source() == Source::Registry);
    let program = job.invocation.program.clone().or(as_typed.map(Into::into)).unwrap_or_else(|| name.clone());
    Ok(Resolved { name, version: version.into(), program, tree })
}

pub fn install(job: &Job, tree: &str) -> Result<()> {
    // A git source has a commit in place of a hash, and uv will not mix the two.
    let (from_git, hashed): (Vec<_>, Vec<_>) =
        tree.split_inclusive('\n').partition(|line| line.contains(" @ git+"));
    job.run("uv", &["venv", "--quiet", "--no-project", "venv"], &job.options(PYTHON_OPTIONS), Task::Install)?;
    let install = [
        "pip",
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
            job.run("uv", &[&install[..], checks].concat(), &options(job, &[]), Task::Install)?;
        }
    }
    let wanted: Vec<_> = requirements(tree).collect();
    for record in records(&job.folder.join("venv"), 3) {
        let stem = record.file_stem().unwrap_or_default().to_string_lossy();
        let (name, version) = stem.split_once('-').unwrap_or_default();
        let origin: Value =
            serde_json::from_slice(&fs::read(record.join("direct_url.json")).unwrap_or_default())
                .unwrap_or_default();
        let is_wanted = |locked: &str| match origin["vcs_info"]["commit_id"].as_str() {
            Some(commit) => locked.contains(&format!("@{commit}")),
            None => locked == version || (!origin.is_null() && !locked.starts_with("git+")),
        };
        if !wanted.iter().any(|(locked_name, locked)| *locked_name == python_name(name) && is_wanted(locked))
        {
            return Err(LockError::Altered("uv installed another tree".into()));
        }
    }
    Ok(())
}

/// The `.dist-info` folders of an environment.
fn records(folder: &Path, depth: u8) -> Vec<PathBuf> {
    let inside = fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.path());
    match (folder.ends_with("site-packages"), depth) {
        (true, _) => {
            inside.filter(|path| path.extension().is_some_and(|ending| ending == "dist-info")).collect()
        }
        (false, 0) => Vec::new(),
        (false, _) => inside.flat_map(|path| records(&path, depth - 1)).collect(),
    }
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
