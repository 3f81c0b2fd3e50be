//! One system call that waits for its answer, and the process that made it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::Mode;
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use crate::base::sys::seccomp;

/// Nearly every path is shorter than the first.
const PATH_LENGTHS: [usize; 2] = [512, libc::PATH_MAX as usize];

#[derive(Clone)]
pub struct Call {
    listener: Arc<OwnedFd>,
    notice: libc::seccomp_notif,
}

/// Where among its arguments a call has a path.
#[derive(Clone, Copy)]
pub enum PathArgument {
    Plain(usize),
    /// There it has an open folder, and the path from that follows.
    InFolder(usize),
}

pub enum Answer {
    LeftToKernel,
    Done(Result<(), Errno>),
    Opened {
        file: OwnedFd,
        closes_on_exec: bool,
    },
    /// Another thread gives it.
    Later,
}

impl PathArgument {
    /// The place of the argument after the path.
    pub fn next(self) -> usize {
        match self {
            Self::Plain(place) => place + 1,
            Self::InFolder(place) => place + 2,
        }
    }
}

/// One line of what the system says of a process or a thread.
pub fn status(process: u32, field: &str) -> Option<String> {
    let status = fs::read(format!("/proc/{process}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    status.lines().find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.trim().into()))
}

impl Call {
    pub fn new(listener: Arc<OwnedFd>, notice: libc::seccomp_notif) -> Self {
        Self { listener, notice }
    }

    pub fn number(&self) -> i64 {
        self.notice.data.nr.into()
    }

    pub fn long(&self, place: usize) -> u64 {
        self.notice.data.args[place]
    }

    pub fn int(&self, place: usize) -> i32 {
        self.long(place) as i32
    }

    pub fn thread(&self) -> u32 {
        self.notice.pid
    }

    pub fn process(&self) -> Option<u32> {
        status(self.thread(), "Tgid")?.parse().ok()
    }

    /// What was got by the caller's id is another's if the caller has gone meanwhile.
    fn if_still_its<T>(&self, found: T) -> Option<T> {
        seccomp::still_waits(self.listener.as_fd(), self.notice.id).then_some(found)
    }

    /// At most `length` bytes of its memory.
    pub fn bytes(&self, place: usize, length: usize) -> Option<Vec<u8>> {
        let (memory, mut bytes) = (File::open(format!("/proc/{}/mem", self.thread())).ok()?, vec![0; length]);
        let read = memory.read_at(&mut bytes, self.long(place)).ok()?;
        bytes.truncate(read);
        self.if_still_its(bytes)
    }

    pub fn text(&self, place: usize) -> Option<OsString> {
        PATH_LENGTHS.into_iter().find_map(|length| {
            let mut bytes = self.bytes(place, length)?;
            bytes.truncate(memchr::memchr(0, &bytes)?);
            Some(OsString::from_vec(bytes))
        })
    }

    /// A path by which we can reach its open file, or with no number its working folder.
    pub fn link_to(&self, descriptor: i32) -> PathBuf {
        let name = if descriptor == libc::AT_FDCWD { "cwd".into() } else { format!("fd/{descriptor}") };
        format!("/proc/{}/{name}", self.thread()).into()
    }

    pub fn path(&self, at: PathArgument) -> Option<PathBuf> {
        let folder = if let PathArgument::InFolder(place) = at { self.int(place) } else { libc::AT_FDCWD };
        self.whole(folder, self.text(at.next() - 1)?.into())
    }

    /// `path` from the open `folder`, as it holds for us too.
    pub fn whole(&self, folder: i32, path: PathBuf) -> Option<PathBuf> {
        let path = match path.is_absolute() {
            _ if path.as_os_str().is_empty() => return None,
            true => path,
            false => self.link_to(folder).read_link().ok().filter(|it| it.is_absolute())?.join(path),
        };
        let own = |name, id: &dyn Fn() -> Option<u32>| {
            path.strip_prefix(name)
                .ok()
                .and_then(|rest| Some(Path::new(&format!("/proc/{}", id()?)).join(rest)))
        };
        own("/proc/self", &|| self.process())
            .or(own("/proc/thread-self", &|| Some(self.thread())))
            .or(Some(path))
    }

    /// The mode that a new file gets.
    pub fn masked(&self, mode: i32) -> Mode {
        let mask = status(self.thread(), "Umask").and_then(|mask| u32::from_str_radix(&mask, 8).ok());
        Mode::from_raw_mode(mode as u32 & 0o777 & !mask.unwrap_or(0o077))
    }

    /// The very socket that its first argument names.
    pub fn socket(&self) -> Result<OwnedFd, Errno> {
        let process = self.process().and_then(|id| Pid::from_raw(id as i32)).ok_or(Errno::SRCH)?;
        let process = self.if_still_its(pidfd_open(process, PidfdFlags::empty())?).ok_or(Errno::SRCH)?;
        pidfd_getfd(process, self.int(0), PidfdGetfdFlags::empty())
    }

    pub fn answer(&self, answer: Answer) {
        let (listener, id) = (self.listener.as_fd(), self.notice.id);
        let (error, flags) = match answer {
            Answer::Later => return,
            Answer::LeftToKernel => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Answer::Done(outcome) => (outcome.err().map_or(0, Errno::raw_os_error), 0),
            Answer::Opened { file, closes_on_exec } => {
                let (srcfd, flags) = (file.as_raw_fd() as u32, libc::SECCOMP_ADDFD_FLAG_SEND as u32);
                let newfd_flags = if closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 };
                match seccomp::answer_with_file(
                    listener,
                    &libc::seccomp_notif_addfd { id, flags, srcfd, newfd: 0, newfd_flags },
                ) {
                    Ok(()) => return,
                    Err(error) => (error.raw_os_error().unwrap_or(libc::EMFILE), 0),
                }
            }
        };
        // This fails only if the caller has been killed.
        let _ = seccomp::answer(listener, &libc::seccomp_notif_resp { id, val: 0, error: -error, flags });
    }
}
