//! The scripts and programs on this machine that a command runs, each pinned by its digest.

use std::path::PathBuf;
use std::{fmt, fs};

use serde::{Deserialize, Serialize};

use super::{LockError, Result};
use crate::runner::{is_script, program_name, without_prefix};
use crate::surface::Digest;
use crate::upstream::Spec;

const INTERPRETERS: &[&str] = &[
    "node", "python", "py", "deno", "bun", "uv", "sh", "bash", "zsh", "pwsh", "ruby", "perl", "php", "java",
    "dotnet",
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LocalFile {
    /// Which word of the command names it, from 0.
    word: usize,
    sha256: Digest,
}

impl LocalFile {
    pub fn check(&self, command: &[String], spec: &Spec) -> Result<()> {
        let bytes = command.get(self.word).and_then(|word| fs::read(in_folder(spec, word)).ok());
        if bytes.map(Digest::of) == Some(self.sha256) {
            return Ok(());
        }
        Err(LockError::Changed(format!(
            "the file in word {} of its command is missing or has changed",
            self.word + 1
        )))
    }
}

impl fmt::Display for LocalFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "file with SHA-256 {}", self.sha256.short())
    }
}

fn in_folder(spec: &Spec, word: &str) -> PathBuf {
    spec.cwd.clone().unwrap_or_default().join(word)
}

/// Scripts among the arguments, and with `program_too` whatever else the command runs first.
pub fn local_files(command: &[String], spec: &Spec, program_too: bool) -> Result<Vec<LocalFile>> {
    let start = command.len() - without_prefix(command).len();
    let is_file = |index: &usize| {
        (*index > start || command[start].contains(['/', '\\']))
            && in_folder(spec, &command[*index]).is_file()
    };
    let program = program_name(&command[start]);
    let interprets =
        INTERPRETERS.contains(&program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'));
    // An interpreter differs from machine to machine. What it is given first is the server.
    let first = if interprets {
        (start + 1..command.len()).find(|&at| !command[at].starts_with('-'))
    } else {
        Some(start)
    };
    let wanted = (start..command.len())
        .filter(|index| (program_too && Some(*index) == first) || is_script(&command[*index]))
        .filter(is_file);
    let hash = |word: usize| {
        let path = in_folder(spec, &command[word]);
        Ok(LocalFile { word, sha256: Digest::of(fs::read(&path).map_err(LockError::io("read", &path))?) })
    };
    wanted.map(hash).collect()
}
