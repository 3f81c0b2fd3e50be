//! Answers the calls of a sandboxed server that name a path or an address.
//!
//! An answer is one of two. It leaves the call to the kernel, where Landlock allows only the least, so nothing
//! depends on what the server's memory held when we looked. Or it carries the call out here, on our own copy of the
//! arguments and on a folder that is already open. One thread does that, so the server can move nothing in between.

mod call;
mod changes;
mod files;
mod place;
mod sockets;

use std::collections::HashSet;
use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};

use self::call::{Answer, Call, PathArgument};
use super::confine::drop_capabilities;
use super::egress::Egress;
use super::reach::AllowedPaths;
use super::{HostRule, SandboxObserver};
use crate::base::sys::seccomp;

pub struct BrokerConfig {
    pub reach: AllowedPaths,
    /// Folders whose names Landlock lets it see.
    pub listed: Vec<PathBuf>,
    pub hosts: Vec<HostRule>,
    pub observer: Arc<dyn SandboxObserver>,
}

struct Broker {
    reach: AllowedPaths,
    listed: Vec<PathBuf>,
    observer: Arc<dyn SandboxObserver>,
    egress: Arc<Egress>,
    has_own_network: bool,
    /// The shared memory that the server has made, by inode.
    shared: HashSet<u64>,
}

/// What a call asks for, with the places of its arguments.
#[derive(Clone, Copy)]
pub enum CallKind {
    /// Its flags and its mode follow the path.
    Open(PathArgument),
    Run(PathArgument),
    /// What it asks about follows the path.
    MayWrite(PathArgument),
    MakeFolder(PathArgument),
    /// With the place of its flags, or with those flags themselves.
    Remove(PathArgument, Flags),
    Rename(PathArgument, PathArgument, Flags),
    Link(PathArgument, PathArgument, Flags),
    /// Its target is the first argument.
    Symlink(PathArgument),
    Truncate,
    SetMode(PathArgument, Flags),
    SetModeOfOpenFile,
    Connect,
    Listen,
    #[cfg(target_arch = "x86_64")]
    Create,
}

#[derive(Clone, Copy)]
pub enum Flags {
    In(usize),
    Fixed(i32),
}

const NONE: Flags = Flags::Fixed(0);
/// Newer than `libc` on some processors, and the same on all.
const FCHMODAT2: i64 = 452;

/// A call that changes a file and is not here is one that Landlock denies.
pub const BROKERED: &[(i64, CallKind)] = &[
    (libc::SYS_openat, CallKind::Open(PathArgument::InFolder(0))),
    (libc::SYS_execve, CallKind::Run(PathArgument::Plain(0))),
    (libc::SYS_faccessat, CallKind::MayWrite(PathArgument::InFolder(0))),
    (libc::SYS_faccessat2, CallKind::MayWrite(PathArgument::InFolder(0))),
    (libc::SYS_mkdirat, CallKind::MakeFolder(PathArgument::InFolder(0))),
    (libc::SYS_unlinkat, CallKind::Remove(PathArgument::InFolder(0), Flags::In(2))),
    (
        libc::SYS_renameat2,
        CallKind::Rename(PathArgument::InFolder(0), PathArgument::InFolder(2), Flags::In(4)),
    ),
    (libc::SYS_linkat, CallKind::Link(PathArgument::InFolder(0), PathArgument::InFolder(2), Flags::In(4))),
    (libc::SYS_symlinkat, CallKind::Symlink(PathArgument::InFolder(1))),
    (libc::SYS_truncate, CallKind::Truncate),
    (libc::SYS_fchmodat, CallKind::SetMode(PathArgument::InFolder(0), NONE)),
    (FCHMODAT2, CallKind::SetMode(PathArgument::InFolder(0), Flags::In(3))),
    (libc::SYS_fchmod, CallKind::SetModeOfOpenFile),
    (libc::SYS_connect, CallKind::Connect),
    (libc::SYS_listen, CallKind::Listen),
    #[cfg(target_arch = "aarch64")]
    (38, CallKind::Rename(PathArgument::InFolder(0), PathArgument::InFolder(2), NONE)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_renameat, CallKind::Rename(PathArgument::InFolder(0), PathArgument::InFolder(2), NONE)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, CallKind::Open(PathArgument::Plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_creat, CallKind::Create),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_access, CallKind::MayWrite(PathArgument::Plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mkdir, CallKind::MakeFolder(PathArgument::Plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_unlink, CallKind::Remove(PathArgument::Plain(0), NONE)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rmdir, CallKind::Remove(PathArgument::Plain(0), Flags::Fixed(libc::AT_REMOVEDIR))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, CallKind::Rename(PathArgument::Plain(0), PathArgument::Plain(1), NONE)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_link, CallKind::Link(PathArgument::Plain(0), PathArgument::Plain(1), NONE)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_symlink, CallKind::Symlink(PathArgument::Plain(1))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, CallKind::SetMode(PathArgument::Plain(0), NONE)),
];

/// Waits in a thread for the listeners to come over `channel`, and answers until the last process has gone.
pub fn start(channel: UnixStream, config: BrokerConfig, has_own_network: bool) -> io::Result<()> {
    let serve = move || {
        let BrokerConfig { reach, listed, hosts, observer } = config;
        let [calls, proxy, direct] = receive_listeners(&channel)?;
        let egress = Egress::start(hosts, observer.clone(), proxy.into(), direct.into()).ok()?;
        drop_capabilities().ok()?;
        let mut broker = Broker { reach, listed, observer, egress, has_own_network, shared: HashSet::new() };
        broker.serve(&Arc::new(calls));
        broker.egress.stop();
        broker.remove_shared_memory();
        Some(())
    };
    thread::Builder::new().spawn(serve).map(drop)
}

fn receive_listeners(channel: &UnixStream) -> Option<[OwnedFd; 3]> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut attachment = RecvAncillaryBuffer::new(&mut space);
    retry_on_intr(|| {
        recvmsg(channel, &mut [IoSliceMut::new(&mut [0])], &mut attachment, RecvFlags::CMSG_CLOEXEC)
    })
    .ok()?;
    let Some(RecvAncillaryMessage::ScmRights(files)) = attachment.drain().next() else { return None };
    Vec::from_iter(files).try_into().ok()
}

impl Broker {
    fn serve(&mut self, listener: &Arc<OwnedFd>) {
        seccomp::hurry(listener.as_fd());
        loop {
            let mut waiting = [PollFd::new(listener, PollFlags::IN)];
            if retry_on_intr(|| poll(&mut waiting, None)).is_err()
                || waiting[0].revents().contains(PollFlags::HUP)
            {
                return;
            }
            // This fails if the caller was interrupted meanwhile.
            if let Ok(notice) = seccomp::receive(listener.as_fd()) {
                let call = Call::new(listener.clone(), notice);
                let answer = self.answer(&call);
                call.answer(answer);
            }
        }
    }

    fn answer(&mut self, call: &Call) -> Answer {
        let Some((_, ask)) = BROKERED.iter().find(|(number, _)| *number == call.number()) else {
            return Answer::Done(Err(Errno::NOSYS));
        };
        let flags = |flags| match flags {
            Flags::In(place) => call.int(place),
            Flags::Fixed(flags) => flags,
        };
        // Where a path cannot be read or leads nowhere, the kernel has the right error.
        let answer = match *ask {
            CallKind::Open(at) => self.open(call, at, call.int(at.next()), call.int(at.next() + 1)),
            #[cfg(target_arch = "x86_64")]
            CallKind::Create => self.open(
                call,
                PathArgument::Plain(0),
                libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC,
                call.int(1),
            ),
            CallKind::Run(at) => self.run(call, at),
            CallKind::MayWrite(at) => self.may_write(call, at),
            CallKind::MakeFolder(at) => self.make_folder(call, at),
            CallKind::Remove(at, its) => self.remove(call, at, flags(its)),
            CallKind::Rename(from, to, its) => self.rename(call, from, to, flags(its)),
            CallKind::Link(from, to, its) => self.link(call, from, to, flags(its)),
            CallKind::Symlink(at) => self.symlink(call, at),
            CallKind::Truncate => self.truncate(call),
            // Landlock does not hold these, so they are never left to the kernel.
            CallKind::SetMode(at, its) => return Answer::Done(self.set_mode(call, Some(at), flags(its))),
            CallKind::SetModeOfOpenFile => return Answer::Done(self.set_mode(call, None, 0)),
            CallKind::Connect => return self.connect(call).unwrap_or_else(|error| Answer::Done(Err(error))),
            CallKind::Listen => return Answer::Done(sockets::listen(call)),
        };
        answer.unwrap_or(Answer::LeftToKernel)
    }
}
