//! Limits what a server can reach. Only Linux can enforce it, and elsewhere it refuses to start.

#[cfg(target_os = "linux")]
pub mod confine;
#[cfg(target_os = "linux")]
mod egress;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod paths;

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

#[cfg(target_os = "linux")]
pub use self::linux::Sandbox;
use crate::advice::{Advice, Commands};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grants {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub hosts: Vec<HostRule>,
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
                "run the server in a container, or drop --sandbox and use --clean-env".into()
            }
            #[cfg(target_os = "linux")]
            Self::Path { .. } => "correct that --allow-read or --allow-write".into(),
            #[cfg(target_os = "linux")]
            Self::Steered(_) => {
                "look where it leads, and only if that is right grant that place by its real path; for an interpreter, \
 the folder that holds its bin and lib".into()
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
        let valid = is_name || address.is_some_and(|address| address.parse::<std::net::Ipv6Addr>().is_ok());
        valid.then(|| Self { host: host.to_ascii_lowercase(), port }).ok_or(FORM)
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
        _: &mut crate::upstream::CommandSpec,
        _: &std::path::Path,
        _: impl Fn(&str, bool) -> bool + Send + Sync + 'static,
    ) -> Result<Self, SandboxError> {
        Err(SandboxError::Unsupported("it needs Linux".into()))
    }
}
