//! A denial in words, and the option that would grant it.

use std::fmt;
use std::path::Path;

use super::shows_store;
use crate::base::advice::Commands;
use crate::base::text::{shell_word, shorten};
use crate::store::{Access, Denial};

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = shorten(&self.subject, 300);
        match self.access {
            Access::Read => write!(f, "reading {subject}"),
            Access::Write => write!(f, "writing to {subject}"),
            Access::Guarded => write!(f, "writing to {subject}, which is run or obeyed outside the sandbox"),
            Access::Linked => write!(f, "writing to {subject}, which has a second name by a hard link"),
            Access::Move => {
                write!(f, "moving {subject}, which holds or leads to what is run outside the sandbox")
            }
            Access::Net => write!(f, "reaching {subject}"),
            Access::Detour => write!(f, "reaching {subject}, whose name leads to this machine or its link"),
            Access::Socket => write!(f, "connecting to the socket {subject}"),
            Access::Nest => write!(f, "setting up {subject}, as a browser does for its own sandbox"),
        }
    }
}

impl Denial {
    /// What a person can do, as a next step. `project` is the folder that a locked server starts in.
    pub fn remedy(
        &self,
        name: Option<&str>,
        commands: &Commands,
        store: &Path,
        project: Option<&Path>,
    ) -> String {
        let subject = Path::new(&self.subject);
        let (option, warning) = match self.access {
            Access::Move => return "move it yourself; no grant allows that".into(),
            Access::Socket => {
                return "have it connect over TCP, with --allow-net; no grant opens a socket".into();
            }
            Access::Detour => {
                return "if that is meant, give it the address or `localhost`, and grant that".into();
            }
            Access::Nest => {
                return "no grant allows that; to rely on this sandbox alone, end the server's own arguments with --no-sandbox".into();
            }
            Access::Net => ("--allow-net", "if it should"),
            _ if shows_store(subject, store) => {
                return "grant only what it needs in there, since no grant may show mcp-pin's store".into();
            }
            Access::Read => ("--allow-read", "if it should"),
            Access::Write => ("--allow-write", "if it should"),
            Access::Linked => ("--allow-write", "if it may change that other file too"),
            Access::Guarded => ("--allow-write", "only if it may get out of its sandbox that way"),
        };
        // A lock is for every machine.
        let from = |start: &Path, mark: &str| Some(Path::new(mark).join(subject.strip_prefix(start).ok()?));
        let shared =
            project.and_then(|project| from(project, ".").or_else(|| from(&std::env::home_dir()?, "~")));
        let value = shared.as_deref().map_or(subject, |it| it.components().as_path()).to_string_lossy();
        let grant = format!("{option} {}", shell_word(&value));
        let wrap = match name {
            Some(name) => commands.run(&format!("wrap --server {} {grant}", shell_word(name))),
            None => format!("add {grant} to its entry"),
        };
        format!("{warning}, {wrap}{}", if project.is_some() { " and `mcp-pin lock`" } else { "" })
    }
}
