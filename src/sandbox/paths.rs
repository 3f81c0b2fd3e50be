//! Which paths a sandboxed server may read and write.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{Policy, SandboxError};
use crate::runner::{is_script, without_prefix, words};
use crate::store::in_user_home;
use crate::upstream::Spec;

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

/// Real paths to read, and real paths to write too.
pub fn granted(
    policy: &Policy,
    spec: &Spec,
    store: &Path,
    temporary: &Path,
) -> Result<(Vec<PathBuf>, Vec<PathBuf>), SandboxError> {
    let store = store.canonicalize().unwrap_or(store.into());
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let asked = |path: &PathBuf| {
        let refuse = |cause: String| SandboxError::Path { path: path.clone(), cause };
        let real = in_user_home(path.clone()).canonicalize().map_err(|error| refuse(error.to_string()))?;
        let overlaps = store.starts_with(&real) || real.starts_with(&store);
        if overlaps { Err(refuse("it would show mcp-pin's store".into())) } else { Ok(real) }
    };
    let mut read = policy.read.iter().map(asked).collect::<Result<Vec<_>, _>>()?;
    let mut write = policy.write.iter().map(asked).collect::<Result<Vec<_>, _>>()?;

    let needed = SYSTEM.split(' ').map(PathBuf::from).chain(needed_to_run(spec));
    for path in needed.filter_map(|path| path.canonicalize().ok()) {
        if store.starts_with(&path) || home.as_ref().is_some_and(|home| home.starts_with(&path)) {
            return Err(SandboxError::Unsupported(format!(
                "programs need {}, and the home folder or the store is in it",
                path.display()
            )));
        }
        read.push(path);
    }
    write
        .extend(DEVICES.iter().map(PathBuf::from).filter(|device| device.exists()).chain([temporary.into()]));
    Ok((read, write))
}

/// The program, its interpreter and their libraries, its scripts, and its locked tree.
fn needed_to_run(spec: &Spec) -> Vec<PathBuf> {
    let command = words(&spec.command);
    let command = without_prefix(&command);
    let find = |name: &str| which::which_in(name, Some(spec.path()), std::env::current_dir().ok()?).ok();
    let mut needed: Vec<PathBuf> = spec.code.iter().cloned().collect();
    needed.extend(
        command
            .iter()
            .skip(1)
            .filter(|word| is_script(word))
            .map(PathBuf::from)
            .filter(|path| path.is_file()),
    );
    let mut programs: Vec<_> = command.first().and_then(|program| find(program)).into_iter().collect();
    programs.extend(spec.code.iter().map(|code| code.join("venv/bin/python")));
    for _ in 0..4 {
        let interpreters = programs.iter().filter_map(|program| find(&interpreter(program)?)).collect();
        for program in std::mem::replace(&mut programs, interpreters) {
            for path in [program.canonicalize().ok(), Some(program)].into_iter().flatten() {
                let prefix = path.parent().filter(|folder| folder.ends_with("bin")).and_then(Path::parent);
                needed.extend(prefix.into_iter().flat_map(|prefix| BESIDE_BIN.map(|name| prefix.join(name))));
                needed.push(path);
            }
        }
    }
    needed
}

fn interpreter(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(256).read_to_end(&mut start).ok()?;
    let line = String::from_utf8_lossy(start.strip_prefix(b"#!")?).lines().next()?.to_owned();
    line.split_whitespace().find(|word| !word.ends_with("/env") && !word.starts_with('-')).map(Into::into)
}
