//! A config file, with whose it is.

use std::env::{join_paths, split_paths};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use wildmatch::WildMatch;

use super::plugins::Plugin;
use super::row::{ClientRow, PlainVariables};
use super::table::{CLIENTS, USUAL};
use crate::base::paths::RealPath;
use crate::base::variables;

#[derive(Clone, Debug)]
pub struct Location {
    pub path: PathBuf,
    /// `None` for a file that is no known client's.
    pub client: Option<&'static str>,
    pub owner: ConfigOwner,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ConfigOwner {
    User,
    /// Other people may use it. So is a file that is known only because it was named.
    Project,
    Administrator,
    Plugin(Box<Plugin>),
}

impl Location {
    pub(super) fn row(&self) -> &'static ClientRow {
        CLIENTS.iter().find(|row| Some(row.name) == self.client).unwrap_or(&USUAL)
    }

    /// The row that says how its servers are started. Kilo's older extension has Roo Code's code for that.
    pub(super) fn starter(&self) -> &'static ClientRow {
        let is_older_kilos = self.client == Some("Kilo")
            && ["mcp_settings.json", ".kilocode/mcp.json"].iter().any(|it| self.path.ends_with(it));
        CLIENTS.iter().find(|row| is_older_kilos && row.name == "Roo Code").unwrap_or(self.row())
    }

    /// What a server gets for a variable that its entry sets. Our `PATH` stands for its client's.
    pub(super) fn passed_value(&self, name: &str, value: &str) -> OsString {
        let is_added = self.row().adds_to_path && name.eq_ignore_ascii_case("PATH");
        let own = std::env::var_os("PATH").filter(|_| is_added);
        let both = own.and_then(|own| join_paths(split_paths(&own).chain(split_paths(value))).ok());
        both.unwrap_or_else(|| value.into())
    }

    /// The one key that has this file's servers, if its client says so.
    pub(super) fn sole_list(&self) -> Option<&'static str> {
        let (paths, key) = self.row().sole_list.filter(|_| self.plugin().is_none())?;
        WildMatch::new(paths).matches(&self.path.to_string_lossy().replace('\\', "/")).then_some(key)
    }

    /// Where its client works. For a file that is not a project's, that is where we are.
    pub fn project_folder(&self) -> PathBuf {
        let folder =
            self.path.parent().filter(|_| self.owner == ConfigOwner::Project).unwrap_or(Path::new(""));
        let is_clients = |folder: &&Path| {
            let mut patterns = self.row().project_files.iter();
            patterns.any(|pattern| pattern.split_once('/').is_some_and(|(first, _)| folder.ends_with(first)))
        };
        let project = folder.ancestors().find(is_clients).and_then(Path::parent).unwrap_or(folder);
        Path::new(".").join(project)
    }

    /// The client, if this is its file for the user.
    pub fn users_client(&self) -> Option<&'static str> {
        self.client.filter(|_| self.owner == ConfigOwner::User)
    }

    pub fn plugin(&self) -> Option<&Plugin> {
        if let ConfigOwner::Plugin(plugin) = &self.owner { Some(plugin) } else { None }
    }

    /// With braces around all that its client takes for a variable. A `$word` that has no value stays text, as in a query.
    pub fn url_with_braces(&self, url: &str) -> String {
        variables::with_braces(url, |name| {
            self.row().fills == PlainVariables::AlsoBare && std::env::var_os(name).is_some()
        })
    }

    pub fn header_with_braces(&self, value: &str) -> String {
        variables::with_braces(value, |_| self.row().fills == PlainVariables::AlsoBare)
    }

    /// Whether its client could write an older copy over an edit.
    pub fn quit_first(&self) -> bool {
        self.owner == ConfigOwner::User && self.row().quit_first
    }

    /// In a few words: a client, a client's plugin, or else the file.
    pub fn label(&self) -> String {
        match (self.client, &self.owner) {
            (Some(client), ConfigOwner::User) => client.into(),
            (Some(client), ConfigOwner::Plugin(plugin)) => format!("{client}'s {plugin}"),
            _ => self.path.display().to_string(),
        }
    }

    /// Equal for two paths to one file, unless that holds the servers of two plugins.
    pub(super) fn identity(&self) -> (PathBuf, Vec<String>) {
        let list = self.plugin().map(|plugin| plugin.list.clone()).unwrap_or_default();
        (self.path.real_path().unwrap_or_else(|_| self.path.clone()), list)
    }
}
