//! What a command needs in order to run at all: its program, its interpreter and their libraries, and its scripts.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::paths::{PathToOpen, enters};
use crate::launch::runner::{is_script, without_prefix, words};
use crate::launch::upstream::CommandSpec;

/// What an interpreter in `PREFIX/bin` loads. Not all of PREFIX, which may be `~/.local` or `~/.cargo`.
const BESIDE_BIN: [&str; 5] = ["lib", "lib64", "libexec", "pyvenv.cfg", "ssl"];
/// Each answers `which NAME` with the program that its shim stands for.
const MANAGERS: [&str; 7] = ["pyenv", "rbenv", "nodenv", "goenv", "asdf", "mise", "volta"];
/// A script that runs a shim that runs a script.
const MAX_STEPS: usize = 4;

struct Finder<'a> {
    spec: &'a mut CommandSpec,
    folder: &'a Path,
    writable: &'a [PathBuf],
}

/// `folder` is where it starts.
pub fn needed_to_run(spec: &mut CommandSpec, folder: &Path, writable: &[PathBuf]) -> Vec<PathToOpen> {
    let command = words(&spec.command);
    let start = command.len() - without_prefix(&command).len();
    let mut finder = Finder { spec, folder, writable };
    let scripts = command.iter().skip(start + 1).filter(|word| is_script(word)).map(|word| folder.join(word));
    let files =
        finder.spec.code.iter().chain(&finder.spec.sources).cloned().chain(scripts.filter(|it| it.is_file()));
    let mut needed: Vec<_> = files.map(|path| finder.named(path)).collect();
    let mut programs =
        Vec::from_iter(finder.spec.code.iter().map(|code| finder.named(code.join("venv/bin/python"))));
    if let Some((program, was_a_shim)) = command.get(start).and_then(|name| finder.find(name)) {
        if was_a_shim {
            finder.spec.command[start] = program.path.clone().into();
        }
        programs.push(program);
    }
    for _ in 0..MAX_STEPS {
        let next = programs
            .iter()
            .flat_map(|it| [finder.interpreter_of(it), finder.base_of(it)])
            .flatten()
            .collect();
        for program in std::mem::replace(&mut programs, next) {
            needed.extend(finder.with_libraries(&program));
        }
    }
    needed
}

impl Finder<'_> {
    fn named(&self, path: PathBuf) -> PathToOpen {
        PathToOpen { steerable: enters(&path, self.writable, 0), origin: path.clone(), path }
    }

    /// Also says whether that is what a shim stands for. A manager needs the person's home, so it is asked out here.
    fn find(&mut self, name: &str) -> Option<(PathToOpen, bool)> {
        let found = self.named(which::which_in(name, Some(self.spec.path()), self.folder).ok()?);
        let Some(real) = self.behind_shim(&found) else { return Some((found, false)) };
        self.spec.extend_path([real.parent()?.into()], []);
        Some((PathToOpen { origin: found.origin, ..self.named(real) }, true))
    }

    fn behind_shim(&self, shim: &PathToOpen) -> Option<PathBuf> {
        let (shims, name) = (shim.path.parent().filter(|_| !shim.steerable)?, shim.path.file_name()?);
        let root = shims.parent()?;
        let manager =
            MANAGERS.into_iter().find(|it| root.ends_with(it) || root.ends_with(format!(".{it}")))?;
        shims.ends_with(if manager == "volta" { "bin" } else { "shims" }).then_some(())?;
        let linked = shim.path.canonicalize().ok().filter(|it| it.ends_with(manager));
        let on_path = which::which_in(manager, Some(self.spec.path()), root).ok();
        let candidates = [Some(root.join("bin").join(manager)), linked, on_path].into_iter().flatten();
        let program = candidates.into_iter().find(|it| it.is_file() && !enters(it, self.writable, 0))?;
        let mut asking = Command::new(program);
        asking.arg("which").arg(name).envs(self.spec.env.iter().cloned()).current_dir(self.folder);
        if manager.ends_with("env") {
            asking.env(format!("{}_ROOT", manager.to_uppercase()), root);
        }
        let answer = asking.stdin(Stdio::null()).stderr(Stdio::null()).output().ok()?;
        Some(PathBuf::from(str::from_utf8(&answer.stdout).ok()?.trim()))
            .filter(|it| it.is_absolute() && it.is_file())
    }

    fn interpreter_of(&mut self, script: &PathToOpen) -> Option<PathToOpen> {
        let name = first_line_names(&script.path)?;
        let (found, _) = self.find(&name)?;
        // A bare name can only be one of the programs on PATH.
        let is_written = name.contains('/') && (script.steerable || self.is_writable(&script.path));
        Some(PathToOpen { steerable: found.steerable || is_written, origin: script.origin.clone(), ..found })
    }

    /// The Python that a virtual environment was made from, which is no link's target if that holds copies.
    fn base_of(&self, program: &PathToOpen) -> Option<PathToOpen> {
        let settings = fs::read_to_string(prefix_of(&program.path)?.join("pyvenv.cfg")).ok()?;
        let (_, home) =
            settings.lines().filter_map(|it| it.split_once('=')).find(|(key, _)| key.trim() == "home")?;
        let path = Path::new(home.trim()).join("python3").canonicalize().ok().filter(|it| is_a_python(it))?;
        Some(PathToOpen { origin: program.origin.clone(), ..self.named(path) })
    }

    fn is_writable(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|real| self.writable.iter().any(|folder| real.starts_with(folder)))
    }

    fn with_libraries(&self, program: &PathToOpen) -> Vec<PathToOpen> {
        let real = program.path.canonicalize().ok();
        // A server can make its environment lead to another Python, and gains nothing by that.
        let is_harmless = real.as_ref().is_some_and(|it| is_a_python(it) && !self.is_writable(it));
        let mut all = Vec::new();
        for (path, is_real) in real.iter().map(|it| (it, true)).chain([(&program.path, false)]) {
            let beside =
                prefix_of(path).into_iter().flat_map(|prefix| BESIDE_BIN.map(|name| prefix.join(name)));
            let is_chosen = program.steerable && !(is_harmless && is_real);
            all.extend(beside.chain([path.clone()]).map(|path| PathToOpen {
                steerable: is_chosen || enters(&path, self.writable, 0),
                origin: program.origin.clone(),
                path,
            }));
        }
        all
    }
}

fn prefix_of(program: &Path) -> Option<&Path> {
    program.parent().filter(|folder| folder.ends_with("bin"))?.parent()
}

/// A whole installation, with its standard library.
fn is_a_python(program: &Path) -> bool {
    let libraries = prefix_of(program).and_then(|prefix| fs::read_dir(prefix.join("lib")).ok());
    program.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"py"))
        && libraries.into_iter().flatten().flatten().any(|it| it.path().join("os.py").is_file())
}

/// The interpreter in a script's `#!` line. One whose path is too long for that line is run by the shell on the next.
fn first_line_names(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(1024).read_to_end(&mut start).ok()?;
    let text = String::from_utf8_lossy(start.strip_prefix(b"#!")?);
    let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
    if let Some(command) = rest.strip_prefix("'''exec' ") {
        let beside = script.with_file_name("python");
        let named = command.split(['\'', '"']).find(|it| it.starts_with('/') && Path::new(it).is_file());
        return named.or(beside.to_str()).map(Into::into);
    }
    first
        .split_whitespace()
        .find(|word| !word.ends_with("/env") && !word.starts_with('-') && !word.contains('='))
        .map(Into::into)
}
