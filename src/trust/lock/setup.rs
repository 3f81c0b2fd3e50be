//! What a team has decided about a server, beside its command: from its entry's options and from `mcp-pin.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::advice::{Commands, Problem};
use crate::base::paths::path_from;
use crate::base::variables::{self, has_variable};
use crate::clients::{Entry, Location, slug};
use crate::core::surface::Field;
use crate::options::{Layer, ListingSettings, ProjectPolicy, ProxyLine};

/// All paths in it hold from the project's folder.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LockedSetup {
    /// Where the server starts. It is empty for the project's folder, and `None` if only its client can tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    #[serde(skip_serializing_if = "Layer::is_empty")]
    pub options: Layer,
    /// The headers of a remote server, sealed as its variables are.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<String>,
    /// The entry's `--home`, which takes its record and its kill switch elsewhere.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub home: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub notes: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub varying: Vec<Field>,
}

/// An entry, in the project that locks it.
pub struct EntryInProject<'a> {
    entry: &'a Entry,
    policy: &'a ProjectPolicy,
    /// The one that it is locked under.
    pub name: String,
    /// The folder that its client works in.
    pub workspace: PathBuf,
    /// The way there from the project's.
    way: String,
}

impl<'a> EntryInProject<'a> {
    pub fn of(entry: &'a Entry, location: &Location, project: &Path, policy: &'a ProjectPolicy) -> Self {
        let workspace = if location.client.is_some() { location.project_folder() } else { project.into() };
        let name = entry.pinned_name().unwrap_or_else(|| slug(&entry.name));
        Self { entry, policy, name, way: path_from(project, &workspace), workspace }
    }

    /// The proxy's command line, or for an entry that is not wrapped the one that `wrap` would give it.
    pub fn line(&self) -> Result<ProxyLine, Problem> {
        let line = self.entry.wrapper().map(|wrapper| wrapper.line(&self.workspace)).transpose();
        let line = line.map_err(|unset| {
            Problem::new(
                format!("its options have the variable {unset}, with no value"),
                "set it in the environment",
            )
        })?;
        let line = line.transpose().map_err(|error| Problem::of(&error, &Commands::default()))?;
        let url = self.entry.target().and_then(|target| target.url().map(Into::into));
        Ok(ProxyLine { name: Some(self.name.clone()), url, ..line.unwrap_or_default() })
    }

    pub fn setup(&self) -> Result<LockedSetup, Problem> {
        let (Self { entry, policy, name, .. }, workspace) = (self, self.way.as_str());
        let folder = placed(entry.cwd.as_deref().unwrap_or_default(), workspace, workspace);
        let place = |path: &str, is_entrys: bool| {
            let (start, workspace) = if is_entrys { (folder.as_deref(), workspace) } else { (Some(""), "") };
            start
                .and_then(|start| placed(path, start, workspace))
                .map_or(path.into(), |path| format!("./{path}"))
        };
        let options = policy.options_to_lock(&self.line()?, place);
        let mut options = options.map_err(|error| Problem::of(&error, &Commands::default()))?;
        options.pass_variables(entry.env.iter().map(|(name, _)| name));
        if options.values("notify").any(has_variable) {
            let next = "give its path from the project's folder or from ~, or a name that is on PATH";
            return Err(Problem::new("a variable could make its --notify any program", next));
        }
        let wrapper = entry.wrapper().filter(|wrapper| wrapper.options.has("--lock"));
        let ListingSettings { files, varying, .. } = policy.reading(name);
        Ok(LockedSetup {
            folder,
            options,
            headers: super::redacted::sealed_headers(entry),
            home: wrapper.and_then(|wrapper| wrapper.options.value("--home").map(Into::into)),
            notes: policy.notes(name),
            files,
            varying,
        })
    }
}

/// `path`, which holds from `start`, from the project's folder. `None` if it is not relative to either.
pub(super) fn placed(path: &str, start: &str, workspace: &str) -> Option<String> {
    let names_workspace = |at: &std::ops::Range<usize>| {
        at.start == 0
            && ["workspaceFolder}", "CLAUDE_PROJECT_DIR"].iter().any(|it| path[at.clone()].contains(it))
    };
    let (start, rest) = match variables::spans(path).next() {
        Some(at) if names_workspace(&at) => (workspace, &path[at.end..]),
        Some(at) if at.start == 0 => return None,
        _ if path.starts_with(['~', '/', '\\']) || path.get(1..2) == Some(":") => return None,
        _ => (start, path),
    };
    let parts = start.split('/').chain(rest.split(['/', '\\'])).filter(|part| !["", "."].contains(part));
    Some(parts.collect::<Vec<_>>().join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_locked_the_same_in_every_clients_spelling() {
        for path in ["data", "./data/", "${workspaceFolder}/sub/data", "${CLAUDE_PROJECT_DIR:-.}\\sub\\data"]
        {
            assert_eq!(placed(path, "app/sub", "app").as_deref(), Some("app/sub/data"), "{path}");
        }
        for path in ["/data", "~/data", "${HOME}/data", "${workspaceFolderBasename}", "C:\\data"] {
            assert_eq!(placed(path, "app/sub", "app"), None, "{path}");
        }
    }
}
