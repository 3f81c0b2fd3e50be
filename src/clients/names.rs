//! Chooses the names that entries are pinned under, so that only the same server shares a pin.

use std::collections::HashMap;

use super::{Config, Entry, Location};
use crate::runner::Target;
use crate::surface::Launch;

/// What makes two entries the same server.
#[derive(PartialEq)]
struct Sameness {
    target: Option<Target>,
    env: Vec<(String, String)>,
    /// Whatever says which folder its paths are relative to.
    folder: [Option<String>; 3],
}

impl Sameness {
    fn of(entry: &Entry, location: &Location) -> Self {
        let of_one_project = location.users_client().is_none();
        let file =
            of_one_project.then(|| location.path.canonicalize().unwrap_or_default().to_string_lossy().into());
        let env = if entry.is_remote() { Vec::new() } else { entry.env.clone() };
        Self { target: entry.target(), env, folder: [entry.cwd.clone(), entry.project.clone(), file] }
    }
}

#[derive(Default)]
pub struct Names {
    taken: HashMap<String, Sameness>,
    pinned: HashMap<String, Vec<Launch>>,
}

impl Names {
    /// `pinned` has the names in the store, which another program must not be given.
    pub fn beside(pinned: HashMap<String, Vec<Launch>>) -> Self {
        Self { taken: HashMap::new(), pinned }
    }

    /// Notes the names that wrapped entries already have.
    pub fn reserve(&mut self, config: &Config) {
        for entry in config.entries() {
            if let Some(name) = entry.pinned_name() {
                self.taken.entry(name).or_insert_with(|| Sameness::of(entry, &config.location));
            }
        }
    }

    /// The entry's own name if that is free or this very server's, else with the client's or a number.
    pub(super) fn choose(&mut self, entry: &Entry, location: &Location, launch: &Launch) -> String {
        let (sameness, base) = (Sameness::of(entry, location), slug(&entry.name));
        let project = entry.project.as_deref().and_then(|it| it.rsplit(['/', '\\']).next());
        let placed =
            project.or(location.client).map(|place| format!("{base}-{}", slug(place).to_lowercase()));
        let numbered = (2..).map(|number| format!("{base}-{number}"));
        let is_free = |name: &String| match self.taken.get(name) {
            Some(holder) => *holder == sameness,
            None => self.pinned.get(name).is_none_or(|launches| launches.contains(launch)),
        };
        let mut candidates = [base.clone()].into_iter().chain(placed).chain(numbered);
        let name = candidates.find(is_free).expect("numbers do not run out");
        self.taken.insert(name.clone(), sameness);
        name
    }
}

/// A name that no client splits or expands, and that needs no quotes in a shell.
pub fn slug(name: &str) -> String {
    let parts: Vec<_> = name
        .split(|c: char| !c.is_alphanumeric() && !"_.-".contains(c))
        .filter(|part| !part.is_empty())
        .collect();
    let slug = parts.join("-").trim_start_matches(|c: char| !c.is_alphanumeric()).to_owned();
    if slug.is_empty() { "server".into() } else { slug }
}
