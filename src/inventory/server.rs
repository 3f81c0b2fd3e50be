//! One entry of one config, and how it is protected.

use crate::clients::{Entry, Location, Options};
use crate::lockfile::Locked;
use crate::runner::{Invocation, Package, Target};
use crate::store::Server;
use crate::surface::Launch;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Unwrapped,
    /// It has not been started since.
    Wrapped,
    Pinned,
    Locked,
    Held,
    /// Its store or its lock cannot be read from here, or it may not be mcp-pin that runs.
    Unknown,
}

impl Status {
    pub fn name(self) -> &'static str {
        ["unwrapped", "wrapped", "pinned", "locked", "held", "unknown"][self as usize]
    }
}

pub struct ServerEntry {
    pub location: Location,
    pub entry: Entry,
    /// The proxy's options, if it is wrapped.
    pub options: Option<Options>,
    /// `None` if the entry cannot be read as a command or a URL.
    pub target: Option<Target>,
    pub status: Status,
    /// What its lock has for it.
    pub locked: Option<Locked>,
}

impl ServerEntry {
    /// The name that it is pinned under, or else the entry's.
    pub fn name(&self) -> &str {
        self.options.as_ref().and_then(|options| options.value("--name")).unwrap_or(&self.entry.name)
    }

    pub fn launch(&self) -> Option<Launch> {
        self.target.as_ref().map(Target::launch)
    }

    /// The server's own program and arguments, if it is started by a command.
    pub fn command(&self) -> &[String] {
        self.target.as_ref().map_or(&[], Target::command)
    }

    pub fn has(&self, option: &str) -> bool {
        self.options.as_ref().is_some_and(|options| options.has(option))
    }

    pub fn values(&self, option: &str) -> Vec<String> {
        self.options.iter().flat_map(|options| options.values(option)).map(Into::into).collect()
    }

    pub fn has_locked_code(&self) -> bool {
        self.locked.as_ref().is_some_and(|locked| !locked.code.definitions_only)
    }

    pub fn server(&self) -> Server {
        let unnamed = || Server::unnamed(self.target.iter().flat_map(Target::stored_words));
        self.options.as_ref().and_then(|options| options.value("--name")).map_or_else(unnamed, Server::named)
    }

    pub fn is_local(&self) -> bool {
        !matches!(self.target, Some(Target::Url(_)))
    }

    pub fn records_calls(&self) -> bool {
        self.options.is_some() && !self.has("--no-call-log")
    }

    pub fn packages(&self) -> Vec<Package> {
        Invocation::of(self.command()).map(|invocation| invocation.packages).unwrap_or_default()
    }
}
