//! Connects the server's sockets: to its own, or through the egress to a host that it is allowed.

use std::ffi::OsStr;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::thread;

use rustix::fs::{Mode, OFlags, openat};
use rustix::io::Errno;
use rustix::net::sockopt::socket_domain;
use rustix::net::{AddressFamily, SocketAddrUnix, connect};

use super::Broker;
use super::call::{Answer, Call};
use super::place::{ResolvedPath, link_to};
use crate::launch::sandbox::confine::GATEWAY;
use crate::launch::sandbox::reach::Zone;
use crate::store::{Access, Denial};

const MAX_ADDRESS: usize = 128;
/// Connections that wait for their listener to accept them.
const MAX_WAITING: usize = 256;
/// The C library and runtimes ask these, and do without.
const ASKED_IN_PASSING: [&str; 5] = ["/nscd/", "/systemd/", "/dbus/", "/bus/", "/dev/log/"];

impl Broker {
    pub(super) fn connect(&self, call: &Call) -> Result<Answer, Errno> {
        let socket = call.socket()?;
        let address = call.bytes(1, (call.int(2) as usize).min(MAX_ADDRESS)).ok_or(Errno::FAULT)?;
        let (family, rest) = address.split_first_chunk().ok_or(Errno::INVAL)?;
        let family = Some(AddressFamily::from_raw(u16::from_ne_bytes(*family)));
        match family.filter(|family| socket_domain(&socket) == Ok(*family)).ok_or(Errno::AFNOSUPPORT)? {
            AddressFamily::UNIX => self.connect_within(call, socket, rest),
            family => {
                let address = internet_address(family, rest).ok_or(Errno::INVAL)?;
                if self.has_own_network && is_own_listener(call, address) {
                    return later(call, move || connect(socket, &address));
                }
                let way_out = self.egress.way_to(address)?;
                later(call, move || way_out.take(&socket, family))
            }
        }
    }

    fn connect_within(&self, call: &Call, socket: OwnedFd, name: &[u8]) -> Result<Answer, Errno> {
        if let [0, name @ ..] = name {
            // Such a name belongs to a network, and not to a folder.
            let address = SocketAddrUnix::new_abstract_name(name)?;
            return if self.has_own_network {
                later(call, move || connect(socket, &address))
            } else {
                Err(Errno::ACCESS)
            };
        }
        let path = OsStr::from_bytes(name.split(|&byte| byte == 0).next().unwrap_or_default());
        let place = call
            .whole(libc::AT_FDCWD, path.into())
            .and_then(|path| ResolvedPath::of(path, true))
            .ok_or(Errno::NOENT)?;
        let file = openat(
            &place.folder,
            &place.name,
            OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        if self.reach.zone(&place.path) != Zone::Own {
            let subject = place.path.to_string_lossy();
            if !ASKED_IN_PASSING.iter().any(|it| format!("{subject}/").contains(it)) {
                self.observer.denied(Denial::new(Access::Socket, subject));
            }
            return Err(Errno::ACCESS);
        }
        later(call, move || connect(socket, &SocketAddrUnix::new(link_to(&file))?))
    }
}

/// On the machine's own network, others could connect to it.
pub(super) fn listen(call: &Call) -> Result<(), Errno> {
    let socket = call.socket()?;
    if socket_domain(&socket)? == AddressFamily::UNIX {
        rustix::net::listen(socket, call.int(1))
    } else {
        Err(Errno::ACCESS)
    }
}

/// A connection can wait for a process that is itself waiting for us.
fn later(call: &Call, work: impl FnOnce() -> Result<(), Errno> + Send + 'static) -> Result<Answer, Errno> {
    thread_local!(static WAITING: Arc<()> = Arc::default());
    let (turn, call) = (WAITING.with(Arc::clone), call.clone());
    if Arc::strong_count(&turn) > MAX_WAITING {
        return Err(Errno::AGAIN);
    }
    let spawned = thread::Builder::new().spawn(move || (call.answer(Answer::Done(work())), turn));
    spawned.map(|_| Answer::Later).map_err(|_| Errno::AGAIN)
}

/// `rest` is what follows the family.
fn internet_address(family: AddressFamily, rest: &[u8]) -> Option<SocketAddr> {
    let (port, rest) = rest.split_first_chunk()?;
    let ip = match family {
        AddressFamily::INET => IpAddr::from(*rest.first_chunk::<4>()?),
        _ => IpAddr::from(*rest.get(4..)?.first_chunk::<16>()?),
    };
    Some(SocketAddr::new(ip, u16::from_be_bytes(*port)))
}

fn is_own_listener(call: &Call, address: SocketAddr) -> bool {
    const LISTENING: &str = "0A";
    let (ip, port) = (address.ip().to_canonical(), format!(":{:04X}", address.port()));
    // What listens there is mcp-pin, on ports that a person may have granted on this machine.
    let gateway = format!("{:08X}", u32::from_ne_bytes(GATEWAY.octets()));
    let listens = |line: &str| {
        let fields: Vec<_> = line.split_whitespace().take(4).collect();
        matches!(fields[..], [_, local, _, LISTENING] if local.strip_suffix(&port).is_some_and(|it| it != gateway))
    };
    let table =
        |name| std::fs::read_to_string(format!("/proc/{}/net/{name}", call.thread())).unwrap_or_default();
    (ip.is_loopback() || ip.is_unspecified())
        && ["tcp", "tcp6"].into_iter().any(|name| table(name).lines().any(listens))
}
