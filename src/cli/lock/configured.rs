//! The servers of the config that is locked, as a client would start them.

use std::collections::BTreeMap;
use std::path::Path;

use crate::cli::console;
use crate::cli::error::Error;
use crate::clients::variables::{as_a_client_has, expand};
use crate::clients::{Config, Entry, Location, slug};
use crate::lockfile::Locked;
use crate::upstream::Spec;

pub struct Configured {
    entry: Entry,
    /// The server's own command, without mcp-pin in front.
    pub command: Vec<String>,
    /// That command as the lock holds it.
    pub spelled: Vec<String>,
}

/// A config's servers, by the names that they are locked under.
pub fn configured(path: &Path) -> Result<BTreeMap<String, Configured>, Error> {
    let config = Config::read(&Location::named(path.into()))?;
    let mut servers = BTreeMap::new();
    for entry in config.entries() {
        let name = entry.pinned_name().unwrap_or_else(|| slug(&entry.name));
        let command = entry.server_command();
        let spelled = Locked::spelling(&command, &entry.env);
        if servers.insert(name.clone(), Configured { entry: entry.clone(), command, spelled }).is_some() {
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
    /// How a client would start it. With `only_to_install`, an argument may keep a variable that has no value.
    pub fn spec(&self, name: &str, only_to_install: bool) -> Result<Spec, Error> {
        let fill = |text: &String| match expand(text, as_a_client_has) {
            Err(_) if only_to_install => Ok(text.clone()),
            filled => filled.map_err(|variable| {
                Error::new(format!("the variable {variable} has no value"), "set it in the environment")
            }),
        };
        if self.command.is_empty() {
            return Err(Error::new(
                "it has no command that mcp-pin can start",
                "move it to a config that is not locked",
            ));
        }
        let mut spec =
            Spec::new(self.command.iter().map(|word| fill(word).map(Into::into)).collect::<Result<_, _>>()?);
        spec.headers = self.entry.headers();
        spec.cwd = self.entry.cwd.as_ref().map(fill).transpose()?.map(Into::into);
        for (variable, value) in &self.entry.env {
            // Most servers list without their token, which CI then need not have.
            match expand(value, as_a_client_has) {
                Ok(value) => spec.env.push((variable.into(), value.into())),
                Err(unset) => console::report(&format!(
                    "{name} starts without {variable}, because {unset} has no value"
                )),
            }
        }
        Ok(spec)
    }
}
