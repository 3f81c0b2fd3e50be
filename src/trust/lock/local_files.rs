//! The scripts and programs on this machine that a command runs, each pinned by its digest.

use std::path::Path;
use std::{fmt, fs};

use serde::{Deserialize, Serialize};

use super::{LockError, Result, sources};
use crate::base::advice::Problem;
use crate::core::surface::Digest;
use crate::launch::entry_point::{main_word, path_of};
use crate::launch::runner::is_script;
use crate::launch::upstream::CommandSpec;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LocalFile {
    /// Which word of the command names it, from 0.
    word: usize,
    sha256: Digest,
}

impl LocalFile {
    pub fn check(&self, command: &[String], spec: &CommandSpec) -> Result<()> {
        let path = path_of(command, spec, self.word);
        let is_same = fs::read(&path).is_ok_and(|bytes| Digest::of(bytes) == self.sha256);
        if is_same { Ok(()) } else { Err(sources::differing(&file_name(&path), &path, self.sha256)) }
    }

    pub fn is_relative_in(&self, command: &[String]) -> bool {
        command.get(self.word).is_some_and(|word| Path::new(word).is_relative())
    }
}

impl fmt::Display for LocalFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "file with SHA-256 {}", self.sha256.short())
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// Each script among the words. Unless something else holds its code, the file that runs must be among them.
pub fn local_files(
    command: &[String],
    spec: &CommandSpec,
    runs_package: bool,
    has_sources: bool,
) -> Result<Vec<LocalFile>> {
    let is_file = |word: usize| path_of(command, spec, word).is_file();
    let main = main_word(command, is_file).filter(|_| !runs_package);
    let main = main.filter(|&word| !has_sources || is_file(word) || is_script(&command[word]));
    match main {
        Some(word) if is_script(&command[word]) && !is_file(word) => {
            let cause = format!("its script {} is not there", file_name(Path::new(&command[word])));
            return Err(
                Problem::new(cause, "run this in the folder that the client starts the server in").into()
            );
        }
        _ if !runs_package && !has_sources && !main.is_some_and(is_file) => {
            return Err(LockError::NoCode);
        }
        _ => {}
    }
    let hash = |word: usize| {
        let path = path_of(command, spec, word);
        Ok(LocalFile { word, sha256: Digest::of(fs::read(&path).map_err(Problem::io("read", &path))?) })
    };
    (0..command.len())
        .filter(|&word| Some(word) == main || (is_script(&command[word]) && is_file(word)))
        .map(hash)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_counts_as_the_code_only_if_it_is_what_runs() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("sub")).unwrap();
        for file in ["a.py", "sub/b.py", "tool", ".env"] {
            fs::write(folder.path().join(file), "").unwrap();
        }
        let spec = CommandSpec { cwd: Some(folder.path().into()), ..CommandSpec::default() };
        for (line, expected) in [
            ("python3 -I -X utf8 a.py -c x", Some(vec![4])),
            ("env A=1 ./tool a.py", Some(vec![2, 3])),
            ("uv --directory sub run b.py", Some(vec![4])),
            ("uv run --env-file .env python3 a.py", Some(vec![5])),
            ("poetry run fastmcp run a.py", Some(vec![4])),
            ("uv run --env-file .env server", None),
            ("python3 -um server a.py", None),
            ("python3 -u tool a.py", Some(vec![2, 3])),
            ("sh tool", Some(vec![1])),
            ("python3 -m server a.py", None),
            ("uv run server a.py", None),
            ("node absent.js a.py", None),
            ("tool a.py", None),
            ("./absent a.py", None),
        ] {
            let files = local_files(&Vec::from_iter(line.split(' ').map(String::from)), &spec, false, false);
            assert_eq!(
                files.ok().map(|files| files.iter().map(|file| file.word).collect()),
                expected,
                "{line}"
            );
        }
    }
}
