//! Sets a sandbox up from the outside: its folders, its egress proxy, and the command that enters it.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::io::{FdFlags, fcntl_setfd};
use tempfile::TempDir;

use super::confine::{self, Confinement};
use super::{Grants, SandboxError, egress, paths};
use crate::upstream::CommandSpec;

/// Lives as long as the server.
pub struct Sandbox {
    _temporary: TempDir,
    _far_end: Option<UnixStream>,
}

impl Sandbox {
    /// Rewrites `spec` to start inside. `record` is told of each host and whether it is allowed, and
    /// says whether that is on record.
    pub fn prepare(
        grants: &Grants,
        spec: &mut CommandSpec,
        store: &Path,
        record: impl Fn(&str, bool) -> bool + Send + Sync + 'static,
    ) -> Result<Self, SandboxError> {
        let unsupported = |error: io::Error| SandboxError::Unsupported(error.to_string());
        let temporary = paths::private_folder().map_err(unsupported)?;
        let (read, write) = paths::granted(grants, spec, store, temporary.path())?;
        let mut list: Vec<_> = spec.sources.iter().filter_map(|file| file.parent().map(Into::into)).collect();
        list.dedup();
        let mut confinement =
            Confinement { read, write, list, network: !grants.hosts.is_empty(), channel: None };
        let program = std::env::current_exe().map_err(unsupported)?;

        // A trial, so that the client is told the cause and not only that the server exited.
        let trial = Command::new(&program)
            .args(confinement.arguments()?)
            .stdin(Stdio::null())
            .output()
            .map_err(unsupported)?;
        if !trial.status.success() {
            return Err(SandboxError::Unsupported(String::from_utf8_lossy(&trial.stderr).trim().into()));
        }
        let mut far_end = None;
        if confinement.network {
            let (near, far) = UnixStream::pair().map_err(unsupported)?;
            fcntl_setfd(&far, FdFlags::empty()).map_err(|error| unsupported(error.into()))?;
            confinement.channel = Some(far.as_raw_fd());
            egress::serve(near, grants.hosts.clone(), record).map_err(unsupported)?;
            far_end = Some(far);
        }
        // A home that can be read and written spares most programs an error.
        spec.env.extend(["HOME", "TMPDIR"].map(|name| (name.into(), temporary.path().into())));
        let entry: Vec<OsString> = [program.into()].into_iter().chain(confinement.arguments()?).collect();
        spec.command.splice(..0, entry);
        Ok(Self { _temporary: temporary, _far_end: far_end })
    }
}

impl Confinement {
    fn arguments(&self) -> Result<[OsString; 2], SandboxError> {
        let confinement =
            serde_json::to_string(self).map_err(|error| SandboxError::Unsupported(error.to_string()))?;
        Ok([confine::ARGUMENT.into(), confinement.into()])
    }
}
