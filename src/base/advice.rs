//! Every failure names its cause, and the next step for a person.

use std::path::Path;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use super::text::shell_word;

pub const CHECK_PATH: &str = "check the path and its permissions";
pub const CHECK_COMMAND: &str =
    "check the command in the client's config; a client's PATH can be shorter than a terminal's";
pub const SEE_LOG: &str = "look for the server's own message in the client's log";

/// An error whose `Display` is the cause.
pub trait Advice: fmt::Display {
    /// An order in lower case, which reads on from "A person needs to".
    fn next_step(&self, commands: &Commands) -> String;
}

/// A failure that nothing needs to tell from others.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{cause}")]
pub struct Problem {
    pub cause: String,
    pub next: String,
}

impl Problem {
    pub fn new(cause: impl Into<String>, next: impl Into<String>) -> Self {
        Self { cause: cause.into(), next: next.into() }
    }

    pub fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::new(format!("cannot {action} {}: {source}", path.display()), CHECK_PATH)
    }

    pub fn in_one_line(self) -> String {
        format!("{}; {}", self.cause, self.next)
    }

    pub fn of(error: &impl Advice, commands: &Commands) -> Self {
        Self::new(error.to_string(), error.next_step(commands))
    }
}

impl Advice for Problem {
    fn next_step(&self, _: &Commands) -> String {
        self.next.clone()
    }
}

/// Spells out the commands that we suggest, so that they reach the same store and the same server.
#[derive(Clone, Default)]
pub struct Commands {
    home_option: String,
    server: Option<String>,
}

impl Commands {
    pub fn for_home(home: Option<&Path>) -> Self {
        let option = |home: &Path| format!(" --home {}", shell_word(&home.to_string_lossy()));
        Self { home_option: home.map(option).unwrap_or_default(), server: None }
    }

    pub fn about(&self, server: &str) -> Self {
        Self { server: Some(shell_word(server)), ..self.clone() }
    }

    /// What to type for the server in question.
    pub fn server(&self) -> &str {
        self.server.as_deref().unwrap_or("SERVER")
    }

    pub fn spell(&self, words: &str) -> String {
        format!("mcp-pin {words}{}", self.home_option)
    }

    /// A command as a next step.
    pub fn run(&self, words: &str) -> String {
        format!("run `{}`", self.spell(words))
    }

    pub fn run_review(&self, handle: &str) -> String {
        self.run(&format!("review {handle}"))
    }
}
