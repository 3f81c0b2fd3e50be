//! Limits what a server can reach. Only Linux can enforce it, and elsewhere it refuses to start.
//!
//! The kernel holds the server to the least: Landlock lets it read its grants, and write only folders of its own.
//! All beyond that is done for it by a [broker](broker) outside, which seccomp tells of each call that names a path
//! or an address. Landlock alone could not keep one name in a writable folder read-only, nor say what it denied.
//! Nor could a mount namespace: many systems deny one, and it cannot cover a file that does not exist yet.

#[cfg(target_os = "linux")]
mod broker;
#[cfg(target_os = "linux")]
pub mod confine;
mod denial;
#[cfg(target_os = "linux")]
mod egress;
#[cfg(target_os = "linux")]
mod filter;
mod guard;
mod guarded_paths;
#[cfg(target_os = "linux")]
mod interpreter;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod names;
#[cfg(target_os = "linux")]
mod paths;
#[cfg(target_os = "linux")]
mod reach;

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

pub use self::guard::runs_outside;
pub use self::guarded_paths::GuardedPaths;
#[cfg(target_os = "linux")]
pub use self::linux::Sandbox;
use crate::base::advice::{Advice, Commands};
use crate::base::paths::in_user_home;
use crate::store::{Access, Denial};

/// What every server may read.
/// Of `/proc` only what describes the machine: the rest has other processes' arguments.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /etc /nix/store /dev/random /dev/urandom /proc/cpuinfo /proc/meminfo \
                      /proc/stat /proc/loadavg /proc/uptime /proc/version /proc/sys/kernel /proc/sys/vm \
                      /sys/devices/system/cpu /sys/fs/cgroup /sys/kernel/mm /var/cache/fontconfig /proc/filesystems /proc/sys/fs";

pub fn is_system_path(path: &Path) -> bool {
    SYSTEM.split(' ').any(|system| path.starts_with(system))
}

/// No grant may do that, since the store has every approval.
pub fn shows_store(path: &Path, store: &Path) -> bool {
    // Before its first use there is no store yet.
    let real = |path: &Path| {
        let whole = |known: &Path| Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?));
        path.ancestors().find_map(whole).unwrap_or(path.into())
    };
    let (path, store) = (real(path), real(store));
    store.starts_with(&path) || path.starts_with(&store)
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grants {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub hosts: Vec<HostRule>,
}

/// What a sandbox is set up in, beside its grants.
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub struct SandboxSetup<'a> {
    pub store: &'a Path,
    /// The server's lasting home. With none, its home goes when it does.
    pub home: Option<PathBuf>,
    /// Further files that something outside acts on, whatever their names. It is asked only for a writable grant.
    pub guarded: &'a dyn Fn() -> Vec<PathBuf>,
    pub observer: Arc<dyn SandboxObserver>,
}

/// Is told from other threads what a server reaches for.
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub trait SandboxObserver: Send + Sync {
    /// Says whether it is on record that the server reaches this host, as it has to be first.
    fn reaches(&self, _host: &str) -> bool {
        true
    }

    fn denied(&self, _denial: Denial) {}
}

/// For a run that nobody asks about afterwards.
pub struct NoObserver;

impl SandboxObserver for NoObserver {}

impl Grants {
    /// Whether it would be allowed now. Relative grants start in `folder`.
    pub fn cover(&self, denial: &Denial, folder: &Path) -> bool {
        let subject = Path::new(&denial.subject);
        let holds = |grant: &PathBuf| {
            let grant = folder.join(in_user_home(grant.clone()));
            let grant = grant.canonicalize().unwrap_or(grant);
            if matches!(denial.access, Access::Guarded | Access::Linked) {
                grant == subject
            } else {
                subject.starts_with(grant)
            }
        };
        match denial.access {
            Access::Read => self.read.iter().chain(&self.write).any(holds),
            Access::Write | Access::Guarded | Access::Linked => self.write.iter().any(holds),
            Access::Net => {
                denial.subject.parse().is_ok_and(|host| self.hosts.iter().any(|it| it.allows(&host)))
            }
            Access::Move | Access::Detour | Access::Socket | Access::Nest => false,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error("this system cannot enforce the sandbox: {0}")]
    Unsupported(String),
    #[cfg(target_os = "linux")]
    #[error("the sandbox cannot open up {}: {cause}", .path.display())]
    Path { path: PathBuf, cause: String },
    /// Where it leads is left out, since a server may have written that.
    #[cfg(target_os = "linux")]
    #[error("{} leads out of the sandbox, by a link or a `#!` line that the server can write", .0.display())]
    Steered(PathBuf),
}

impl Advice for SandboxError {
    fn next_step(&self, _: &Commands) -> String {
        match self {
            Self::Unsupported(_) => {
                "run the server in a container, as docs/sandbox.md shows, or take the sandbox off with `mcp-pin wrap --no-sandbox --clean-env`".into()
            }
            #[cfg(target_os = "linux")]
            Self::Path { .. } => "correct that --allow-read or --allow-write, as `mcp-pin doctor` shows".into(),
            #[cfg(target_os = "linux")]
            Self::Steered(_) => {
                "look where it leads, and only if that is right grant that place by its real path".into()
            }
        }
    }
}

/// `HOST`, `*.HOST` or either with `:PORT`.
#[derive(Clone, Debug, PartialEq)]
pub struct HostRule {
    host: String,
    port: Option<u16>,
}

impl FromStr for HostRule {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        const FORM: &str =
            "give a host such as api.example.com, *.example.com or [::1], with :PORT if you like";
        let (host, port) = match typed.rsplit_once(':').filter(|_| !typed.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().map_err(|_| FORM)?)),
            None => (typed, None),
        };
        let address = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let is_label = |label: &str| {
            !label.is_empty() && label.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
        };
        let is_name = host.len() <= 253 && host.strip_prefix("*.").unwrap_or(host).split('.').all(is_label);
        match address.map(str::parse::<std::net::Ipv6Addr>) {
            Some(Ok(address)) => Ok(Self { host: format!("[{address}]"), port }),
            _ if is_name => Ok(Self { host: host.to_ascii_lowercase(), port }),
            _ => Err(FORM),
        }
    }
}

impl HostRule {
    fn allows(&self, target: &Self) -> bool {
        let is_below = |domain: &str| target.host.ends_with(domain);
        let is_this_machine = |host: &str| ["localhost", "127.0.0.1"].contains(&host);
        let names_it = self.host == target.host
            || self.host.strip_prefix('*').is_some_and(is_below)
            || (is_this_machine(&self.host) && is_this_machine(&target.host));
        names_it && self.port.is_none_or(|port| Some(port) == target.port)
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.host)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

#[cfg(not(target_os = "linux"))]
pub struct Sandbox;

#[cfg(not(target_os = "linux"))]
impl Sandbox {
    pub fn prepare(
        _: &Grants,
        _: &mut crate::launch::upstream::CommandSpec,
        _: SandboxSetup,
    ) -> Result<Self, SandboxError> {
        Self::try_out().map(|()| Self)
    }

    pub fn try_out() -> Result<(), SandboxError> {
        Err(SandboxError::Unsupported("it needs Linux".into()))
    }
}
