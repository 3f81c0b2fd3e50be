//! A small process between mcp-pin and the server, whose one job is to leave no descendant behind.
//!
//! mcp-pin cannot clean up after its own SIGKILL. The supervisor sees its lifeline close, and does.
//!
//! It starts a session of its own. That puts it out of reach of a client that kills mcp-pin's whole group,
//! and leaves the server with no controlling terminal. With one, the server's group would be a background
//! job, and the system would stop a program such as `bash -i` for touching the terminal.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::process::{
    Pid, Signal, WaitOptions, kill_process, kill_process_group, test_kill_process_group, wait,
};

use super::session_mark;
use crate::base::{exit, sys};

/// `mcp-pin __supervise LIFELINE_FD descendants|group COMMAND [ARG]...`
pub const ARGUMENT: &str = "__supervise";
/// Ends every descendant that can be found.
pub const DESCENDANTS: &str = "descendants";
/// Ends the server's process group, and leaves what has left it.
pub const GROUP: &str = "group";
/// Names the session's mark, which the supervisor ends once the server is gone. The server does not get it.
pub const MARK_VARIABLE: &str = "MCP_PIN_SESSION_MARK";
pub const TERMINATE: u8 = b'T';
pub const KILL: u8 = b'K';

const GRACE: Duration = Duration::from_millis(500);
const GIVE_UP: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
struct Supervised {
    /// Also the id of its process group.
    pid: Pid,
    /// Whether descendants that left the group end with it.
    ends_strays: bool,
}

/// Returns the server's exit status.
pub fn run(arguments: &[OsString]) -> i32 {
    let [descriptor, reach, program, arguments @ ..] = arguments else { return exit::USAGE };
    let Some(lifeline) = descriptor.to_str().and_then(|number| sys::adopt(number.parse().ok()?)) else {
        return exit::USAGE;
    };
    let mut lifeline = UnixStream::from(lifeline);
    let started = fcntl_setfd(&lifeline, FdFlags::CLOEXEC)
        .map_err(io::Error::from)
        .and_then(|()| start(program, arguments, reach != GROUP));
    let report = match &started {
        Ok(server) => server.pid.as_raw_nonzero().get(),
        Err(error) => -error.raw_os_error().unwrap_or(Errno::INVAL.raw_os_error()),
    };
    let _ = lifeline.write_all(&report.to_ne_bytes());
    let Ok(server) = started else { return exit::CANNOT_START };
    thread::spawn(move || obey(lifeline, server));
    let status = wait_for(server.pid);
    sweep(server);
    if let Some(mark) = std::env::var_os(MARK_VARIABLE) {
        session_mark::end(mark.as_ref());
    }
    status
}

fn start(program: &OsString, arguments: &[OsString], ends_strays: bool) -> io::Result<Supervised> {
    rustix::process::setsid()?;
    // Orphans then become our children, even those that left the group.
    #[cfg(target_os = "linux")]
    if ends_strays {
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    }
    let mut command = Command::new(program);
    command.args(arguments).env_remove(MARK_VARIABLE).process_group(0);
    sys::die_with_parent(&mut command);
    let server = Supervised { pid: Pid::from_child(&command.spawn()?), ends_strays };
    // After the spawn, which would pass this on.
    sys::ignore_stop_signals();
    // Our copies of the server's pipes would keep them open.
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        let _ = (rustix::stdio::dup2_stdin(&null), rustix::stdio::dup2_stdout(&null));
    }
    Ok(server)
}

fn obey(mut lifeline: UnixStream, server: Supervised) {
    let mut order = [0];
    sys::release_unused_memory();
    while lifeline.read_exact(&mut order).is_ok() {
        signal_all(server, if order == [KILL] { Signal::KILL } else { Signal::TERM });
    }
    signal_all(server, Signal::TERM);
    thread::sleep(GRACE);
    signal_all(server, Signal::KILL);
}

fn wait_for(server: Pid) -> i32 {
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == server => {
                return status
                    .exit_status()
                    .or(status.terminating_signal().map(|signal| 128 + signal))
                    .unwrap_or(1);
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(_) => return 1,
        }
    }
}

/// Ends what the server left running.
fn sweep(server: Supervised) {
    let began = Instant::now();
    if any_left(server.pid) {
        signal_all(server, Signal::TERM);
    }
    while any_left(server.pid) && began.elapsed() < GIVE_UP {
        thread::sleep(Duration::from_millis(5));
        if began.elapsed() > GRACE {
            signal_all(server, Signal::KILL);
        }
    }
}

fn any_left(server: Pid) -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => return true,
            Err(_) => return test_kill_process_group(server).is_ok(),
        }
    }
}

fn signal_all(server: Supervised, signal: Signal) {
    let strays = if server.ends_strays { strays(server.pid) } else { Vec::new() };
    let _ = kill_process_group(server.pid, signal);
    for pid in strays {
        let _ = kill_process(pid, signal);
    }
}

/// Our descendants outside the server's group. Empty where there is no `/proc`.
fn strays(server: Pid) -> Vec<Pid> {
    let read = |entry: io::Result<std::fs::DirEntry>| -> Option<[i32; 3]> {
        let entry = entry.ok()?;
        let pid = entry.file_name().to_str()?.parse().ok()?;
        // The name comes in brackets and can hold any byte.
        let stat = String::from_utf8_lossy(&std::fs::read(entry.path().join("stat")).ok()?).into_owned();
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace().skip(1);
        Some([pid, fields.next()?.parse().ok()?, fields.next()?.parse().ok()?])
    };
    let mut others: Vec<_> = std::fs::read_dir("/proc").into_iter().flatten().filter_map(read).collect();
    let mut parents = vec![rustix::process::getpid().as_raw_nonzero().get()];
    let mut strays = Vec::new();
    while let Some(ancestor) = parents.pop() {
        for [pid, _, group] in others.extract_if(.., |[_, parent, _]| *parent == ancestor) {
            parents.push(pid);
            strays.extend(Pid::from_raw(pid).filter(|_| group != server.as_raw_nonzero().get()));
        }
    }
    strays
}
