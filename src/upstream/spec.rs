//! How a server is to be started.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::runner;
use crate::surface::Launch;

/// Beside these, every `LC_*`.
const NEEDED_TO_RUN: &str = "PATH HOME USER LOGNAME SHELL TERM LANG TZ TMPDIR SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS \
    APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA PROGRAMFILES SYSTEMDRIVE \
    SYSTEMROOT TEMP TMP USERNAME USERPROFILE WINDIR";

#[derive(Clone, Default)]
pub struct Spec {
    pub command: Vec<OsString>,
    /// Set on top of our own environment.
    pub env: Vec<(OsString, OsString)>,
    /// If set, only these variables of ours pass, beside those that programs need to run.
    pub kept_env: Option<Vec<String>>,
    /// For a remote server: `Name: value`, with variables still to be filled in.
    pub headers: Vec<String>,
    pub cwd: Option<PathBuf>,
    /// The folder that its code was installed in, under a lock.
    pub code: Option<PathBuf>,
}

impl Spec {
    pub fn new(command: Vec<OsString>) -> Self {
        Self { command, ..Self::default() }
    }

    pub fn launch(&self) -> Launch {
        runner::launch_of(&runner::words(&self.command))
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        let own = self.env.iter().rfind(|(set, _)| set == name).map(|(_, value)| value.clone());
        own.or_else(|| std::env::var_os(name))?.into_string().ok()
    }

    pub fn path(&self) -> OsString {
        let own = self
            .env
            .iter()
            .rfind(|(name, _)| name.eq_ignore_ascii_case("PATH"))
            .map(|(_, path)| path.clone());
        own.or_else(|| std::env::var_os("PATH")).unwrap_or_default()
    }

    pub fn prepend_to_path(&mut self, folder: &Path) {
        let path = self.path();
        let folders = [folder.to_owned()].into_iter().chain(std::env::split_paths(&path));
        self.env.extend(std::env::join_paths(folders).map(|path| ("PATH".into(), path)));
    }

    pub(super) fn apply(&self, command: &mut tokio::process::Command) {
        if let Some(kept) = &self.kept_env {
            let passes = |name: &str| {
                let is = |other: &str| other == name || (cfg!(windows) && other.eq_ignore_ascii_case(name));
                name.starts_with("LC_")
                    || NEEDED_TO_RUN.split(' ').chain(kept.iter().map(String::as_str)).any(is)
            };
            command
                .env_clear()
                .envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(passes)));
        }
        command.envs(self.env.iter().cloned());
        if let Some(folder) = &self.cwd {
            command.current_dir(folder);
        }
    }
}
