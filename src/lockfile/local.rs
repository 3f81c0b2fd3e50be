//! The scripts and programs on this machine that a command runs, each pinned by its digest.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use serde::{Deserialize, Serialize};

use super::{LockError, Result, sources};
use crate::runner::{is_launcher, is_script, program_name, without_prefix, words};
use crate::surface::Digest;
use crate::upstream::CommandSpec;

/// Programs that run the file that they are given.
const INTERPRETERS: &[&str] = &[
    "node",
    "python",
    "py",
    "deno",
    "bun",
    "uv",
    "sh",
    "bash",
    "zsh",
    "pwsh",
    "ruby",
    "perl",
    "php",
    "java",
    "dotnet",
    "tsx",
    "ts-node",
    "powershell",
    "pythonw",
    "nodejs",
    "poetry",
    "pipenv",
    "pdm",
    "fastmcp",
    "mcp",
];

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

/// The file that a word names, from where the program looks for it.
fn path_of(command: &[String], spec: &CommandSpec, word: usize) -> PathBuf {
    let is_uv = without_prefix(command).first().is_some_and(|program| program_name(program) == "uv");
    let directory = command.windows(2).take(word).filter(|_| is_uv).find_map(|pair| {
        if pair[0] == "--directory" { Some(pair[1].as_str()) } else { pair[0].strip_prefix("--directory=") }
    });
    let folder = spec.cwd.clone().unwrap_or_default().join(directory.unwrap_or_default());
    folder.join(command.get(word).map_or("", String::as_str))
}

/// Which word names the code that a command with no package runs. `None` if that is no file, as for a module.
fn main_word(command: &[String], is_file: impl Fn(usize) -> bool) -> Option<usize> {
    let start = command.len() - without_prefix(command).len();
    // An interpreter differs from machine to machine. What it is given first is the server.
    if !is_interpreter(command.get(start)?) {
        return command[start].contains(['/', '\\']).then_some(start);
    }
    let is_operand = |at: usize| match (command[at - 1].as_str(), command[at].as_str()) {
        (_, word) if word.starts_with('-') || word == "run" => false,
        (_, word) if is_script(word) => true,
        // As in `uv run python`.
        (_, word) if is_interpreter(word) && !is_file(at) => false,
        // The value of an option, such as `--env-file`.
        (previous, _) if previous.starts_with("--") && !previous.contains('=') => false,
        (previous, _) => !previous.starts_with('-') || is_file(at),
    };
    (start + 1..command.len()).take_while(|&at| !runs_no_file(&command[at])).find(|&at| is_operand(at))
}

/// The script, module or program that a command with no package runs. `None` if its words do not show that.
pub fn main_code(spec: &CommandSpec) -> Option<String> {
    let command = words(&spec.command);
    let real = |word: usize| real_file(&command, spec, word);
    let program = without_prefix(&command).first()?;
    let file = match is_launcher(program) && !is_interpreter(program) {
        true => script_in(spec),
        false => main_word(&command, |word| real(word).is_some()).and_then(real),
    };
    let module = || command.windows(2).find(|pair| pair[0] == "-m").map(|pair| pair[1].clone());
    let on_path = || (!is_launcher(program)).then(|| program_name(program));
    file.or_else(|| if is_interpreter(program) { module() } else { on_path() })
}

/// The real path of the first script among a command's words.
pub fn script_in(spec: &CommandSpec) -> Option<String> {
    let command = words(&spec.command);
    (0..command.len())
        .filter(|&word| is_script(&command[word]))
        .find_map(|word| real_file(&command, spec, word))
}

fn real_file(command: &[String], spec: &CommandSpec, word: usize) -> Option<String> {
    let path = path_of(command, spec, word).canonicalize().ok().filter(|it| it.is_file())?;
    Some(path.to_string_lossy().into())
}

fn is_interpreter(word: &str) -> bool {
    INTERPRETERS.contains(&program_name(word).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
}

/// An option that names a module or a class, or is followed by the code itself.
fn runs_no_file(option: &str) -> bool {
    let letters = option.strip_prefix('-').filter(|letters| !letters.starts_with('-')).unwrap_or_default();
    letters.starts_with(['m', 'c'])
        || letters.ends_with(['m', 'c'])
        || ["-e", "--eval", "--module", "--class-path", "-Command"].contains(&option)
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
            return Err(LockError::NoScript(file_name(Path::new(&command[word]))));
        }
        _ if !runs_package && !has_sources && !main.is_some_and(is_file) => {
            return Err(LockError::NoCode);
        }
        _ => {}
    }
    let hash = |word: usize| {
        let path = path_of(command, spec, word);
        Ok(LocalFile { word, sha256: Digest::of(fs::read(&path).map_err(LockError::io("read", &path))?) })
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
