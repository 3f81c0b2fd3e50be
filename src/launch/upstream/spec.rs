//! How a server is to be started.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use crate::base::variables::expand;
use crate::launch::runner::{Target, has_windows_ending, origin, words};

/// Beside these, every `LC_*`.
const NEEDED_TO_RUN: &str = "PATH HOME USER LOGNAME SHELL TERM LANG TZ TMPDIR SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS \
    APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA PROGRAMFILES SYSTEMDRIVE \
    SYSTEMROOT TEMP TMP USERNAME USERPROFILE WINDIR";

/// A [`Target`], with all else that it takes to start or reach it.
#[derive(Clone)]
pub enum Spec {
    Command(CommandSpec),
    Url(UrlSpec),
}

/// The URL and the headers still have their variables in them.
#[derive(Clone, Default)]
pub struct UrlSpec {
    pub url: String,
    /// Each is `Name: value`.
    pub headers: Vec<String>,
    /// Values for those variables, beside our own environment's.
    pub env: Vec<(OsString, OsString)>,
}

#[derive(Clone, Default)]
pub struct CommandSpec {
    pub command: Vec<OsString>,
    /// Set on top of our own environment.
    pub env: Vec<(OsString, OsString)>,
    /// If set, only these variables of ours pass, beside those that programs need to run.
    pub kept_env: Option<Vec<String>>,
    pub cwd: Option<PathBuf>,
    /// The folder that its pinned code was installed in.
    pub code: Option<PathBuf>,
    /// The files of a repository that are its pinned code.
    pub sources: Vec<PathBuf>,
    /// Keeps the folder of its code from being cleaned up, for as long as it is open.
    pub claim: Option<Arc<File>>,
    /// The folder in which each session from that code leaves its [mark](super::session_mark).
    pub marks: Option<PathBuf>,
    /// Takes what it writes to stderr, in place of ours.
    pub stderr: Option<Arc<File>>,
    /// Whether a process that the server has detached may outlive it.
    pub allow_daemon: bool,
    /// Whether a `cmd /c` was taken off with the runner, and has left its variables to be filled in.
    pub had_cmd: bool,
}

impl Spec {
    pub fn target(&self) -> Target {
        match self {
            Self::Command(spec) => spec.target(),
            Self::Url(spec) => Target::Url(spec.url.clone()),
        }
    }

    pub fn command(&self) -> Option<&CommandSpec> {
        if let Self::Command(spec) = self { Some(spec) } else { None }
    }

    pub fn set_variable(&mut self, name: &str, value: impl Into<OsString>) {
        let (Self::Command(CommandSpec { env, .. }) | Self::Url(UrlSpec { env, .. })) = self;
        env.push((name.into(), value.into()));
    }
}

impl UrlSpec {
    pub fn new(url: String) -> Self {
        Self { url, ..Self::default() }
    }

    /// The URL that will be reached. A variable with no value becomes a NUL, which no origin can hold.
    pub fn filled_url(&self) -> String {
        let mut unset = Vec::<String>::new();
        // One at a time, so that a variable with a default keeps it.
        loop {
            let value_of =
                |name: &str| self.variable(name).or(unset.iter().any(|it| it == name).then(|| "\0".into()));
            match expand(&self.url, value_of) {
                Ok(url) => return url,
                Err(name) => unset.push(name),
            }
        }
    }

    /// `None` if the URL has none, or a variable in it has no value.
    pub fn origin(&self) -> Option<String> {
        origin(&self.filled_url()).filter(|origin| !origin.contains('\0'))
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        let own = self.env.iter().rfind(|(set, _)| set == name).map(|(_, value)| value.clone());
        own.or_else(|| std::env::var_os(name))?.into_string().ok()
    }
}

impl CommandSpec {
    pub fn new(command: Vec<OsString>) -> Self {
        Self { command, ..Self::default() }
    }

    pub fn target(&self) -> Target {
        Target::of_command(words(&self.command))
    }

    pub fn path(&self) -> OsString {
        self.own_variable("PATH").or_else(|| std::env::var_os("PATH")).unwrap_or_default()
    }

    /// Case does not count, as on Windows.
    pub(super) fn own_variable(&self, name: &str) -> Option<OsString> {
        self.env.iter().rfind(|(set, _)| set.eq_ignore_ascii_case(name)).map(|(_, value)| value.clone())
    }

    /// The full path of the folder that it starts in.
    pub(super) fn folder(&self) -> Option<PathBuf> {
        std::path::absolute(self.cwd.as_deref().unwrap_or(Path::new(".")).join("."))
            .ok()
            .map(|it| it.components().collect())
    }

    /// On Windows, clients look in the working folder too. It comes last here, so that a project's `npx.cmd` is not taken for npx.
    pub fn find_program(&self, name: impl AsRef<OsStr>) -> Option<PathBuf> {
        let folder = self.folder()?;
        let find = |name: &OsStr| {
            let mut found = which::which_in_all(name, Some(self.path()), &folder).ok()?;
            let first = found.next()?;
            // Beside `a.b.cmd` npm writes a shell script `a.b`, which passes for a program because of its dot.
            let can_start = |path: &PathBuf| !cfg!(windows) || has_windows_ending(&path.to_string_lossy());
            Some([first.clone()].into_iter().chain(found).find(can_start).unwrap_or(first))
        };
        let in_folder = || cfg!(windows).then(|| find(folder.join(name.as_ref()).as_os_str()))?;
        find(name.as_ref()).or_else(in_folder)
    }

    pub fn extend_path(
        &mut self,
        first: impl IntoIterator<Item = PathBuf>,
        last: impl IntoIterator<Item = PathBuf>,
    ) {
        let path = self.path();
        // A folder whose name has the separator in it cannot be on a PATH.
        let folders = first.into_iter().chain(std::env::split_paths(&path)).chain(last);
        let folders = folders.filter(|it| std::env::join_paths([it]).is_ok());
        self.env.extend(std::env::join_paths(folders).map(|path| ("PATH".into(), path)));
    }

    /// A command for the server or for its installer, with only those of our variables that the server may have.
    pub fn command_for(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        self.clean_env_of(&mut command);
        command
    }

    fn clean_env_of(&self, command: &mut Command) {
        if let Some(kept) = &self.kept_env {
            let passes = |name: &OsString| name.to_str().is_some_and(|name| passes_clean_env(name, kept));
            command.env_clear().envs(std::env::vars_os().filter(|(name, _)| passes(name)));
        }
    }

    pub(super) fn apply(&self, command: &mut tokio::process::Command) {
        self.clean_env_of(command.as_std_mut());
        command.envs(self.env.iter().cloned());
        if let Some(folder) = &self.cwd {
            command.current_dir(folder);
        }
        if let Some(Ok(file)) = self.stderr.as_deref().map(File::try_clone) {
            command.stderr(file);
        }
    }
}

pub fn passes_clean_env(name: &str, kept: &[String]) -> bool {
    let is = |other: &str| other == name || (cfg!(windows) && other.eq_ignore_ascii_case(name));
    name.starts_with("LC_") || NEEDED_TO_RUN.split(' ').chain(kept.iter().map(String::as_str)).any(is)
}
