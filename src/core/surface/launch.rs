//! What is launched, without the arguments, which can hold secrets.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Launch {
    /// The program's base name, or a remote server's origin.
    pub program: String,
    /// What a package runner or a container engine is told to run, without versions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<String>,
    /// The same for what a launcher, such as a shell, starts in turn, and for runners whose code cannot be pinned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub behind: Vec<String>,
}

impl Launch {
    /// Whether it runs on this machine and names no package, as a script's interpreter does.
    pub fn is_only_a_program(&self) -> bool {
        self.packages.is_empty() && self.behind.is_empty() && !self.program.contains("://")
    }
}

impl fmt::Display for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.program)?;
        self.packages.iter().chain(&self.behind).try_for_each(|package| write!(f, " {package}"))
    }
}
