//! What a server is: a command to run, or a URL to reach.

use serde::{Deserialize, Serialize};

use super::{Invocation, launch_of, origin};
use crate::core::surface::Launch;

/// What stands before a URL in a lock, and in the digest that is an unnamed server's id.
const URL_MARK: &str = "--url";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<String>", into = "Vec<String>")]
pub enum Target {
    /// The program and its arguments.
    Command(Vec<String>),
    Url(String),
}

impl Target {
    /// The program and its arguments. A URL has none.
    pub fn command(&self) -> &[String] {
        match self {
            Self::Command(words) => words,
            Self::Url(_) => &[],
        }
    }

    pub fn url(&self) -> Option<&str> {
        match self {
            Self::Command(_) => None,
            Self::Url(url) => Some(url),
        }
    }

    /// Pins store this, so a different answer for the same target holds a server that has not changed.
    pub fn launch(&self) -> Launch {
        match self {
            Self::Command(words) => launch_of(words),
            Self::Url(url) => {
                Launch { program: origin(url).unwrap_or_else(|| "(a URL)".into()), ..Launch::default() }
            }
        }
    }

    /// The version of the package that it runs, if the command line fixes that.
    pub fn exact_version(&self) -> Option<String> {
        Invocation::of(self.command())?.packages.first()?.exact_version().map(Into::into)
    }

    /// The one list of words that the stored formats have for either sort.
    pub fn stored_words(&self) -> Vec<String> {
        self.clone().into()
    }
}

impl From<Target> for Vec<String> {
    fn from(target: Target) -> Self {
        match target {
            Target::Command(words) => words,
            Target::Url(url) => vec![URL_MARK.into(), url],
        }
    }
}

impl From<Vec<String>> for Target {
    fn from(stored: Vec<String>) -> Self {
        match stored.as_slice() {
            [mark, url] if mark == URL_MARK => Self::Url(url.clone()),
            _ => Self::Command(stored),
        }
    }
}
