//! An entry as its client would start it, with the variables that have a value here filled in.

use std::path::Path;

use super::{Entry, Location};
use crate::base::variables::{fill, fill_or_keep};
use crate::launch::upstream::{CommandSpec, Spec, UrlSpec};

pub struct FilledEntry {
    /// A word whose variable has no value stays as it is written.
    pub spec: Spec,
    /// The first such variable in its command, its folder or its URL.
    pub unset: Option<String>,
    /// Each variable of its `env` that is left out, with the variable that it lacks.
    pub env_left_out: Vec<(String, String)>,
}

impl Entry {
    /// The URL that its client would reach, as far as the variables have values here.
    #[cfg(feature = "remote")]
    pub fn filled_url(&self, location: &Location) -> Option<String> {
        Some(fill_or_keep(&location.url_with_braces(self.target()?.url()?), &self.project_folder(location)))
    }

    /// `project` is the folder that its client works in. `None` if the entry has no command and no URL.
    pub fn filled(&self, location: &Location, project: &Path) -> Option<FilledEntry> {
        let target = self.target()?;
        let mut spec = match target.url() {
            Some(url) => {
                Spec::Url(UrlSpec { headers: self.headers(), ..UrlSpec::new(fill_or_keep(url, project)) })
            }
            None => {
                let command =
                    target.command().iter().map(|word| fill_or_keep(word, project).into()).collect();
                let cwd = self.working_folder(project);
                let cwd = Some(std::path::absolute(&cwd).unwrap_or(cwd));
                Spec::Command(CommandSpec { cwd, ..CommandSpec::new(command) })
            }
        };
        let mut env_left_out = Vec::new();
        for (name, value) in &self.env {
            match fill(value, project) {
                Ok(value) => spec.set_variable(name, location.passed_value(name, &value)),
                Err(unset) => env_left_out.push((name.clone(), unset)),
            }
        }
        let cwd = self.cwd.clone().filter(|_| target.url().is_none());
        let unset = target.stored_words().into_iter().chain(cwd).find_map(|word| fill(&word, project).err());
        Some(FilledEntry { spec, unset, env_left_out })
    }
}
