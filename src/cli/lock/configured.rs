//! The servers of the config that is locked, as a client would start them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::cli::console;
use crate::cli::error::Error;
use crate::clients::variables::{as_a_client_has, expand};
use crate::clients::{Config, Doubt, Entry, Wrapper, is_same_file, lock_path, named_locations, slug};
use crate::lockfile::require_visible_settings;
use crate::options::Policies;
use crate::runner::Target;
use crate::upstream::{CommandSpec, Spec, UrlSpec};

pub struct Configured {
    pub entry: Entry,
    /// The folder that its client works in.
    project: PathBuf,
}

/// A config's servers, by the names that they are locked under.
pub fn configured(path: &Path) -> Result<BTreeMap<String, Configured>, Error> {
    let location = named_locations([path.into()]).swap_remove(0);
    let config = Config::read(&location)?;
    console::report_problems(&Vec::from_iter(config.doubts().iter().map(Doubt::problem)));
    let mut servers = BTreeMap::new();
    for entry in config.entries() {
        let name = entry.pinned_name().unwrap_or_else(|| slug(&entry.name));
        let server = Configured { entry: entry.clone(), project: config.location.project_folder() };
        if servers.insert(name.clone(), server).is_some() {
            return Err(Error::new(
                format!("two servers in {} are called {name}", path.display()),
                "rename one",
            ));
        }
    }
    if servers.is_empty() {
        return Err(Error::new(format!("{} has no MCP server", path.display()), "use --config FILE"));
    }
    Ok(servers)
}

impl Configured {
    /// False if a client would start something else than mcp-pin, under its name.
    pub fn is_genuine(&self) -> bool {
        self.entry.wrapper().is_none_or(|wrapper| wrapper.is_genuine(&self.project))
    }

    /// By its own words, since a policy is this machine's alone.
    pub fn pins_prompts(&self) -> bool {
        self.entry.wrapper().is_some_and(|wrapper| wrapper.options.has("--pin-prompts"))
    }

    pub fn is_under(&self, lock: &Path) -> bool {
        // No policy counts here, since it is this machine's alone.
        let in_force = |wrapper: Wrapper| wrapper.in_force(&Policies::default(), &self.project).ok()?.ok();
        let in_force = self.entry.wrapper().and_then(in_force);
        let named =
            in_force.and_then(|it| lock_path(&it.options, &self.project, self.entry.cwd.as_deref())?.ok());
        let absolute = |path: &Path| std::path::absolute(path).unwrap_or_default();
        self.is_genuine() && named.is_some_and(|named| is_same_file(&absolute(&named), &absolute(lock)))
    }

    /// How a client would start it. With `only_to_install`, an argument may keep a variable that has no value.
    pub fn spec(&self, name: &str, only_to_install: bool) -> Result<Spec, Error> {
        require_visible_settings(&self.entry, &self.project)?;
        let value_of = |name: &str| as_a_client_has(name, &self.project);
        let fill = |text: &String| match expand(text, value_of) {
            Err(_) if only_to_install => Ok(text.clone()),
            filled => filled.map_err(|variable| {
                Error::new(format!("the variable {variable} has no value"), "set it in the environment")
            }),
        };
        let mut spec = match self.entry.target() {
            Some(Target::Command(words)) => Spec::Command(CommandSpec {
                command: words.iter().map(|word| fill(word).map(Into::into)).collect::<Result<_, _>>()?,
                cwd: self.entry.cwd.as_ref().map(fill).transpose()?.map(Into::into),
                ..CommandSpec::default()
            }),
            Some(Target::Url(url)) => {
                Spec::Url(UrlSpec { headers: self.entry.headers(), ..UrlSpec::new(fill(&url)?) })
            }
            None => {
                let next = "move it to a config that is not locked";
                return Err(Error::new("it has no command that mcp-pin can start", next));
            }
        };
        for (variable, value) in &self.entry.env {
            // Most servers list without their token, which CI then need not have.
            match expand(value, value_of) {
                Ok(value) => spec.set_variable(variable, &value),
                Err(unset) => console::report(&format!(
                    "{name} starts without {variable}, because {unset} has no value"
                )),
            }
        }
        Ok(spec)
    }
}
