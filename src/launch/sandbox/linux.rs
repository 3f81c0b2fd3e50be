//! Sets a sandbox up from the outside: its folders, its broker, and the command that enters it.

use std::ffi::OsString;
use std::fs::Permissions;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};

use rustix::io::{FdFlags, fcntl_setfd};
use tempfile::TempDir;

use super::broker::{self, BrokerConfig};
use super::confine::{self, Confinement};
use super::reach::AllowedPaths;
use super::{Grants, NoObserver, SandboxError, SandboxSetup, paths};
use crate::base::paths::in_user_home;
use crate::launch::upstream::CommandSpec;
use crate::store::disk;

/// These would lead a program past its own home, to where it cannot write.
const FOLDER_VARIABLES: [&str; 5] =
    ["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"];

/// Lives as long as the server.
pub struct Sandbox {
    _temporary: TempDir,
    _far_end: UnixStream,
}

fn unsupported(error: impl ToString) -> SandboxError {
    SandboxError::Unsupported(error.to_string())
}

impl Sandbox {
    /// Rewrites `spec` to start inside.
    pub fn prepare(
        grants: &Grants,
        spec: &mut CommandSpec,
        setting: SandboxSetup,
    ) -> Result<Self, SandboxError> {
        let private = Permissions::from_mode(0o700);
        let temporary = tempfile::Builder::new().prefix("mcp-pin-sandbox-").permissions(private).tempdir();
        let temporary = temporary.map_err(unsupported)?;
        let real = |folder: &Path| {
            disk::create_folder(folder)
                .map_err(unsupported)
                .and_then(|()| folder.canonicalize().map_err(unsupported))
        };
        let scratch = real(temporary.path())?;
        let home = setting.home.as_deref().map_or(Ok(scratch.clone()), real)?;
        let reach = paths::reach(grants, spec, &setting, vec![home.clone(), scratch.clone()])?;
        let mut list: Vec<_> = spec.sources.iter().filter_map(|file| file.parent().map(Into::into)).collect();
        list.dedup();
        let is_granted = |name: &&&str| {
            let set = spec.env.iter().rfind(|(set, _)| set == **name).map(|(_, value)| value.clone());
            set.or_else(|| std::env::var_os(name)).is_some_and(|folder| reach.can_read(folder.as_ref()))
        };
        let mut confinement = Confinement {
            read: [&reach.read[..], &reach.folders].concat(),
            write: reach.own.clone(),
            links: links_home(grants, &home),
            unset: FOLDER_VARIABLES
                .iter()
                .filter(|name| !is_granted(name))
                .map(|&name| name.into())
                .collect(),
            list: list.clone(),
            has_hosts: !grants.hosts.is_empty(),
            has_namespaces: has_namespaces()?,
            channel: 0,
        };
        let config =
            BrokerConfig { reach, listed: list, hosts: grants.hosts.clone(), observer: setting.observer };
        let (far_end, entry) = confinement.with_broker(config).map_err(unsupported)?;
        // The usual place for the bytecode of pinned files is in the store, which is out of reach.
        for (_, folder) in spec.env.iter_mut().filter(|(name, _)| name == "PYTHONPYCACHEPREFIX") {
            *folder = scratch.join("bytecode").into();
        }
        spec.env.extend([("HOME".into(), home.into()), ("TMPDIR".into(), scratch.into())]);
        // Python would load code from its home, which no pin covers.
        spec.env.push(("PYTHONNOUSERSITE".into(), "1".into()));
        spec.command.splice(..0, entry);
        Ok(Self { _temporary: temporary, _far_end: far_end })
    }

    /// Fails if no server could be held here.
    pub fn try_out() -> Result<(), SandboxError> {
        has_namespaces().map(drop)
    }
}

/// By a trial, so that a client is told why no sandbox can be had, and not only that the server exited.
fn has_namespaces() -> Result<bool, SandboxError> {
    static TRIED: OnceLock<Result<bool, String>> = OnceLock::new();
    let trial = |has_namespaces| {
        let config = BrokerConfig {
            reach: AllowedPaths::default(),
            listed: Vec::new(),
            hosts: Vec::new(),
            observer: Arc::new(NoObserver),
        };
        let mut confinement = Confinement { has_namespaces, ..Confinement::default() };
        let (_far_end, [program, arguments @ ..]) =
            confinement.with_broker(config).map_err(|it| it.to_string())?;
        let tried = Command::new(program)
            .args(arguments)
            .stdin(Stdio::null())
            .output()
            .map_err(|it| it.to_string())?;
        let cause = || String::from_utf8_lossy(&tried.stderr).trim().to_owned();
        tried.status.success().then_some(has_namespaces).ok_or_else(cause)
    };
    TRIED.get_or_init(|| trial(true).or_else(|_| trial(false))).clone().map_err(unsupported)
}

/// Lets `~/notes` lead to the person's own, where that is granted.
fn links_home(grants: &Grants, home: &Path) -> Vec<(PathBuf, PathBuf)> {
    let link = |grant: &PathBuf| {
        let path = in_user_home(grant.clone());
        let persons = std::env::home_dir()?;
        let inner = path.strip_prefix(&persons).or(path.strip_prefix(persons.canonicalize().ok()?)).ok()?;
        Some((home.join(inner), path))
    };
    let mut links: Vec<_> = grants.read.iter().chain(&grants.write).filter_map(link).collect();
    links.sort();
    links
}

impl Confinement {
    /// Starts the broker. Returns the socket that the command has to inherit, and the words that go before it.
    fn with_broker(&mut self, config: BrokerConfig) -> io::Result<(UnixStream, [OsString; 3])> {
        let (near, far) = UnixStream::pair()?;
        fcntl_setfd(&far, FdFlags::empty())?;
        self.channel = far.as_raw_fd();
        broker::start(near, config, self.has_namespaces)?;
        let plan = serde_json::to_string(self)?;
        Ok((far, [crate::launch::upstream::own_program()?.into(), confine::ARGUMENT.into(), plan.into()]))
    }
}
