//! mcp-pin's own command line, as a config file spells it.

use std::io;
use std::path::{Path, PathBuf};

use super::is_same_file;
use super::variables::{as_a_client_has, expand, has_variable};
use crate::runner::program_name;
use crate::store::in_user_home;

/// The proxy options that take no value.
const SWITCHES: &[&str] = &["--clean-env", "--sandbox", "--allow-daemon", "--no-call-log"];

/// Proxy options in their order, each with its value if it takes one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options(pub Vec<(String, Option<String>)>);

impl Options {
    pub fn add(&mut self, option: &str, value: Option<impl Into<String>>) {
        self.0.push((option.into(), value.map(Into::into)));
    }

    pub fn has(&self, option: &str) -> bool {
        self.0.iter().any(|(name, _)| name == option)
    }

    pub fn values<'a>(&'a self, option: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(name, _)| name == option).filter_map(|(_, value)| value.as_deref())
    }

    pub fn value<'a>(&'a self, option: &'a str) -> Option<&'a str> {
        self.values(option).next()
    }

    /// These options, with each that `newer` sets differently replaced.
    pub fn updated(&self, newer: &Self) -> Self {
        let differs =
            |name: &str| newer.has(name) && !(self.has(name) && self.values(name).eq(newer.values(name)));
        let kept = self.0.iter().filter(|(name, _)| !differs(name));
        Self(kept.chain(newer.0.iter().filter(|(name, _)| differs(name))).cloned().collect())
    }

    /// The sandbox's paths that are not there. A relative one depends on the client, and is left out.
    pub fn missing_grants(&self) -> impl Iterator<Item = &str> {
        let is_missing = |path: PathBuf| path.is_absolute() && !path.exists();
        let grants = self.values("--allow-read").chain(self.values("--allow-write"));
        grants.filter(move |path| !has_variable(path) && is_missing(in_user_home(path.into())))
    }

    pub fn words(&self) -> Vec<String> {
        let words = |(name, value): &(String, Option<String>)| match value {
            Some(value) if value.starts_with('-') => vec![format!("{name}={value}")],
            _ => [name].into_iter().chain(value).cloned().collect(),
        };
        self.0.iter().flat_map(words).collect()
    }
}

#[derive(Debug)]
pub struct Wrapper<'a> {
    pub program: &'a str,
    pub options: Options,
    /// The server's own command.
    pub command: &'a [String],
    pub uses_run: bool,
}

impl<'a> Wrapper<'a> {
    /// `None` if these words do not start the proxy.
    pub fn of(words: &'a [String]) -> Option<Self> {
        let (program, mut rest) = words.split_first()?;
        let name = program_name(program);
        if name != "mcp-pin"
            && !std::env::current_exe().is_ok_and(|own| program_name(&own.to_string_lossy()) == name)
        {
            return None;
        }
        let (mut options, mut uses_run) = (Options::default(), false);
        while let Some((word, after)) = rest.split_first() {
            match word.split_once('=') {
                _ if word == "--" => return Some(Self { program, options, command: after, uses_run }),
                _ if word == "run" && !uses_run => uses_run = true,
                _ if !word.starts_with("--") => break,
                Some((option, value)) => options.add(option, Some(value)),
                None if SWITCHES.contains(&word.as_str()) => options.add(word, None::<String>),
                None => {
                    options.add(word, Some(after.first()?));
                    rest = &rest[1..];
                }
            }
            rest = &rest[1..];
        }
        (uses_run || options.has("--url")).then_some(Self { program, options, command: rest, uses_run })
    }

    /// Whether the program is this binary, or the one on PATH. A project can hold any file under that name.
    pub fn is_genuine(&self, project: &Path) -> bool {
        let is_this_one =
            |path: String| std::env::current_exe().is_ok_and(|own| is_same_file(&own, &project.join(path)));
        !self.program.contains(['/', '\\', '$', '{'])
            || expand(self.program, |name| as_a_client_has(name, project)).is_ok_and(is_this_one)
    }

    /// The lock that it names, for a proxy that is started in `cwd`. The error is a variable with no value.
    pub fn lock_path(&self, project: &Path, cwd: Option<&str>) -> Option<Result<PathBuf, String>> {
        let fill = |text| expand(text, |name| as_a_client_has(name, project));
        let path = fill(self.options.value("--lock")?);
        Some(path.and_then(|path| Ok(project.join(fill(cwd.unwrap_or_default())?).join(path))))
    }
}

/// This binary's absolute path. A link on PATH is preferred, since it outlasts a package manager's upgrade.
pub fn own_path() -> io::Result<PathBuf> {
    let own = std::env::current_exe()?;
    let is_own = |path: &PathBuf| path.is_absolute() && path.canonicalize().ok() == own.canonicalize().ok();
    Ok(which::which_all("mcp-pin").into_iter().flatten().find(is_own).unwrap_or(own))
}

/// `--header-env NAME=VAR` as a `--header`.
pub fn header_from_variable(pair: &str) -> String {
    pair.split_once('=').map(|(name, variable)| format!("{name}: ${{{variable}}}")).unwrap_or_default()
}
