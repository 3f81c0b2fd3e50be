//! Which paths a sandboxed server may read and write.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{Grants, SandboxError};
use crate::runner::{is_script, without_prefix, words};
use crate::store::in_user_home;
use crate::upstream::CommandSpec;

/// Of `/proc` only what describes the machine: the rest has other processes' arguments.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /etc /nix/store /dev/random /dev/urandom /proc/cpuinfo /proc/meminfo \
                      /proc/stat /proc/loadavg /proc/uptime /proc/version /proc/sys/kernel /proc/sys/vm \
                      /sys/devices/system/cpu /sys/fs/cgroup /sys/kernel/mm";
const DEVICES: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];
/// What an interpreter in `PREFIX/bin` loads. Not all of PREFIX, which may be `~/.local` or `~/.cargo`.
const BESIDE_BIN: [&str; 4] = ["lib", "lib64", "libexec", "pyvenv.cfg"];

pub fn private_folder() -> io::Result<tempfile::TempDir> {
    tempfile::Builder::new()
        .prefix("mcp-pin-sandbox-")
        .permissions(fs::Permissions::from_mode(0o700))
        .tempdir()
}

/// A path to open up, and the path from the config that led to it.
struct Wanted {
    path: PathBuf,
    origin: PathBuf,
    /// Whether a server may have chosen it in an earlier session, by a link or a `#!` line that it could write.
    steerable: bool,
}

/// Real paths to read, and real paths to write too.
pub fn granted(
    grants: &Grants,
    spec: &CommandSpec,
    store: &Path,
    temporary: &Path,
) -> Result<(Vec<PathBuf>, Vec<PathBuf>), SandboxError> {
    let store = store.canonicalize().unwrap_or(store.into());
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let whole = |path: &PathBuf| spec.cwd.clone().unwrap_or_default().join(in_user_home(path.clone()));
    let real_path = |path: &PathBuf| {
        let refuse = |cause: String| SandboxError::Path { path: path.clone(), cause };
        let real = whole(path).canonicalize().map_err(|error| refuse(error.to_string()))?;
        let overlaps = store.starts_with(&real) || real.starts_with(&store);
        if overlaps { Err(refuse("it would show mcp-pin's store".into())) } else { Ok(real) }
    };
    let writable = grants.write.iter().map(real_path).collect::<Result<Vec<_>, _>>()?;
    let asked = |origin: &PathBuf| {
        let steerable = enters(&whole(origin), &writable, 0);
        Ok(Wanted { path: real_path(origin)?, origin: origin.clone(), steerable })
    };
    let write = grants.write.iter().map(asked).collect::<Result<Vec<_>, _>>()?;
    let mut read = grants.read.iter().map(asked).collect::<Result<Vec<_>, _>>()?;
    let system =
        SYSTEM.split(' ').map(|path| Wanted { path: path.into(), origin: path.into(), steerable: false });
    for needed in system.chain(needed_to_run(spec, &writable)) {
        let Ok(path) = needed.path.canonicalize() else { continue };
        if !needed.steerable
            && (store.starts_with(&path) || home.as_ref().is_some_and(|home| home.starts_with(&path)))
        {
            return Err(SandboxError::Unsupported(format!(
                "programs need {}, and the home folder or the store is in it",
                path.display()
            )));
        }
        read.push(Wanted { path, ..needed });
    }
    let mut write = settled(write, &[])?;
    let read = settled(read, &write)?;
    write
        .extend(DEVICES.iter().map(PathBuf::from).filter(|device| device.exists()).chain([temporary.into()]));
    Ok((read, write))
}

/// The paths that no server can have chosen. Each of the others must lie in one of those, or in `open`.
fn settled(wanted: Vec<Wanted>, open: &[PathBuf]) -> Result<Vec<PathBuf>, SandboxError> {
    let (steerable, fixed): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|it| it.steerable);
    let fixed: Vec<_> = fixed.into_iter().map(|it| it.path).collect();
    match steerable
        .into_iter()
        .find(|it| !fixed.iter().chain(open).any(|granted| it.path.starts_with(granted)))
    {
        Some(stray) => Err(SandboxError::Steered(stray.origin)),
        None => Ok(fixed),
    }
}

/// Whether the way to `path`, links included, goes through one of the `writable` folders.
fn enters(path: &Path, writable: &[PathBuf], links: u8) -> bool {
    const MAX_LINKS: u8 = 8;
    let through = |step: &Path| {
        let Some(Ok(folder)) = step.file_name().and(step.parent()).map(Path::canonicalize) else {
            return false;
        };
        writable.iter().any(|open| folder.starts_with(open))
            || step
                .read_link()
                .is_ok_and(|target| links >= MAX_LINKS || enters(&folder.join(target), writable, links + 1))
    };
    !writable.is_empty() && std::path::absolute(path).is_ok_and(|path| path.ancestors().any(through))
}

/// The program, its interpreter and their libraries, its scripts, and its locked tree.
fn needed_to_run(spec: &CommandSpec, writable: &[PathBuf]) -> Vec<Wanted> {
    let command = words(&spec.command);
    let command = without_prefix(&command);
    let named = |path: PathBuf| Wanted { steerable: enters(&path, writable, 0), origin: path.clone(), path };
    let folder = std::env::current_dir().unwrap_or_default().join(spec.cwd.clone().unwrap_or_default());
    let find = |name: &str| which::which_in(name, Some(spec.path()), &folder).ok().map(named);
    let scripts = command
        .iter()
        .skip(1)
        .filter(|word| is_script(word))
        .map(|word| folder.join(word))
        .filter(|path| path.is_file());
    let mut needed: Vec<_> =
        spec.code.iter().chain(&spec.sources).cloned().chain(scripts).map(named).collect();
    let mut programs = Vec::from_iter(command.first().and_then(|program| find(program)));
    programs.extend(spec.code.iter().map(|code| named(code.join("venv/bin/python"))));
    let interpreter_of = |script: &Wanted| {
        let name = interpreter(&script.path)?;
        let found = find(&name)?;
        // A bare name can only be one of the programs on PATH.
        let is_written = name.contains('/') && (script.steerable || is_in(&script.path, writable));
        Some(Wanted { steerable: found.steerable || is_written, origin: script.origin.clone(), ..found })
    };
    for _ in 0..4 {
        let interpreters = programs.iter().filter_map(interpreter_of).collect();
        for program in std::mem::replace(&mut programs, interpreters) {
            for path in [program.path.canonicalize().ok(), Some(program.path)].into_iter().flatten() {
                let prefix = path.parent().filter(|folder| folder.ends_with("bin")).and_then(Path::parent);
                let beside = prefix.into_iter().flat_map(|prefix| BESIDE_BIN.map(|name| prefix.join(name)));
                let follow = |path: PathBuf| Wanted {
                    steerable: program.steerable || enters(&path, writable, 0),
                    origin: program.origin.clone(),
                    path,
                };
                needed.extend(beside.chain([path.clone()]).map(follow));
            }
        }
    }
    needed
}

fn is_in(path: &Path, folders: &[PathBuf]) -> bool {
    path.canonicalize().is_ok_and(|real| folders.iter().any(|folder| real.starts_with(folder)))
}

fn interpreter(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(256).read_to_end(&mut start).ok()?;
    let line = String::from_utf8_lossy(start.strip_prefix(b"#!")?).lines().next()?.to_owned();
    line.split_whitespace().find(|word| !word.ends_with("/env") && !word.starts_with('-')).map(Into::into)
}
