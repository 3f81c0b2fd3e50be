//! Starts a server under a [supervisor](super::supervisor).

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Stdio;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::net::unix::pipe::Receiver;
use tokio::process::Command;

use super::pipe::PipeReader;
use super::{CommandSpec, Upstream, session_mark, supervisor};
use crate::base::sys;

pub struct Child {
    supervisor: tokio::process::Child,
    /// The supervisor ends the server when this closes, however mcp-pin ended.
    lifeline: UnixStream,
    group: Option<Pid>,
    mark: Option<PathBuf>,
}

pub fn spawn(spec: &CommandSpec) -> io::Result<Upstream> {
    let mark = session_mark::begin(spec)?;
    supervise(spec, mark.clone()).inspect_err(|_| mark.iter().for_each(|it| session_mark::end(it)))
}

fn supervise(spec: &CommandSpec, mark: Option<PathBuf>) -> io::Result<Upstream> {
    let (mut lifeline, far_end) = UnixStream::pair()?;
    fcntl_setfd(&far_end, FdFlags::empty())?;
    let mut command = Command::new(super::own_program()?);
    spec.apply(&mut command);
    let mut supervisor = command
        .envs(mark.iter().map(|path| (supervisor::MARK_VARIABLE, path)))
        .arg(supervisor::ARGUMENT)
        .arg(far_end.as_raw_fd().to_string())
        .arg(if spec.allow_daemon { supervisor::GROUP } else { supervisor::DESCENDANTS })
        .args(&spec.command)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    drop(far_end);
    let mut report = [0; 4];
    lifeline.read_exact(&mut report)?;
    let group = match i32::from_ne_bytes(report) {
        pid @ 1.. => Pid::from_raw(pid),
        error => return Err(io::Error::from_raw_os_error(error.saturating_neg())),
    };
    let (Some(to_server), Some(from_server)) = (supervisor.stdin.take(), supervisor.stdout.take()) else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    sys::widen_pipe(from_server.as_fd());
    let from_server = PipeReader(Receiver::from_owned_fd(from_server.into_owned_fd()?)?);
    let child = Child { supervisor, lifeline, group, mark };
    Ok(Upstream::of(Box::new(to_server), Box::new(from_server), child))
}

impl Child {
    pub fn terminate(&mut self) {
        let _ = self.lifeline.write_all(&[supervisor::TERMINATE]);
    }

    pub fn kill(&mut self) {
        let _ = self.lifeline.write_all(&[supervisor::KILL]);
    }

    /// The server's exit status, once it and its descendants are gone.
    pub async fn wait(&mut self) -> i32 {
        let code = self.supervisor.wait().await.ok().and_then(|status| status.code());
        if let (None, Some(group)) = (code, self.group) {
            // Someone killed the supervisor itself.
            let _ = kill_process_group(group, Signal::KILL);
            self.mark.iter().for_each(|it| session_mark::end(it));
        }
        code.unwrap_or(1)
    }
}
