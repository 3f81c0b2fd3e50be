//! The HTTP proxy that is a sandboxed server's only way out.

use std::io::{self, BufRead, BufReader, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::{IpAddr, Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};

use super::HostRule;

const MAX_CONNECTIONS: usize = 128;
const MAX_HEAD: u64 = 64 << 10;
const PATIENCE: Duration = Duration::from_secs(30);

struct Egress<R> {
    rules: Vec<HostRule>,
    record: R,
}

/// Waits in a thread for the listener to come over `channel`, and serves it until the process ends.
pub fn serve(
    channel: UnixStream,
    rules: Vec<HostRule>,
    record: impl Fn(&str, bool) -> bool + Send + Sync + 'static,
) -> io::Result<()> {
    let egress = Arc::new(Egress { rules, record });
    let accept = move || {
        for connection in receive_listener(&channel).iter().flat_map(TcpListener::incoming) {
            // Out of descriptors, most likely, until a connection ends.
            let Ok(connection) = connection.inspect_err(|_| thread::sleep(Duration::from_millis(50))) else {
                continue;
            };
            if Arc::strong_count(&egress) <= MAX_CONNECTIONS {
                let egress = Arc::clone(&egress);
                let _ = thread::Builder::new().spawn(move || egress.carry(&connection));
            }
        }
    };
    thread::Builder::new().spawn(accept).map(drop)
}

fn receive_listener(channel: &UnixStream) -> Option<TcpListener> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attachment = RecvAncillaryBuffer::new(&mut space);
    let mut receive =
        || recvmsg(channel, &mut [IoSliceMut::new(&mut [0])], &mut attachment, RecvFlags::CMSG_CLOEXEC);
    rustix::io::retry_on_intr(&mut receive).ok()?;
    let Some(RecvAncillaryMessage::ScmRights(mut files)) = attachment.drain().next() else { return None };
    files.next().map(TcpListener::from)
}

impl HostRule {
    fn allows(&self, target: &Self) -> bool {
        let is_below = |domain: &str| target.host.ends_with(domain);
        (self.host == target.host || self.host.strip_prefix('*').is_some_and(is_below))
            && self.port.is_none_or(|port| Some(port) == target.port)
    }

    /// Whoever runs a name's DNS must not be able to point it at this machine or at a cloud's metadata.
    fn may_lead_to(&self, address: &SocketAddr) -> bool {
        let is_explicit =
            self.host == "localhost" || self.host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        let is_near = match address.ip().to_canonical() {
            IpAddr::V4(ip) => ip.is_loopback() || ip.is_link_local() || ip.is_unspecified(),
            IpAddr::V6(ip) => ip.is_loopback() || ip.is_unicast_link_local() || ip.is_unspecified(),
        };
        is_explicit || !is_near
    }
}

/// The host and port that a request is for and, unless it asks for a tunnel, the head to send there.
fn read_request(head: &str) -> Option<(HostRule, Option<String>)> {
    let (line, headers) = head.split_once('\n')?;
    let [method, target, version] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let (authority, onward) = match target.strip_prefix("http://") {
        None => ((method == "CONNECT").then_some(target)?, None),
        Some(rest) => {
            let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
            let is_ours = |header: &str| {
                ["proxy-", "connection:", "host:"]
                    .iter()
                    .any(|it| header.to_ascii_lowercase().starts_with(it))
            };
            let kept: String = headers.split_inclusive('\n').filter(|header| !is_ours(header)).collect();
            // One request to a connection, since the next could be for another host.
            (
                authority,
                Some(format!(
                    "{method} /{path} {version}\r\nHost: {authority}\r\nConnection: close\r\n{kept}"
                )),
            )
        }
    };
    let target: HostRule = authority.parse().ok().filter(|_| !authority.starts_with('*'))?;
    Some((HostRule { port: target.port.or(Some(80)), ..target }, onward))
}

impl<R: Fn(&str, bool) -> bool + Sync> Egress<R> {
    fn carry(&self, mut inside: &TcpStream) -> io::Result<()> {
        inside.set_read_timeout(Some(PATIENCE))?;
        let (mut reader, mut head) = (BufReader::new(inside), String::new());
        while !head.ends_with("\n\r\n") && !head.ends_with("\n\n") {
            if (&mut reader).take(MAX_HEAD - head.len() as u64).read_line(&mut head)? == 0 {
                return Ok(());
            }
        }
        inside.set_read_timeout(None)?;
        let request = read_request(&head).ok_or("400 Bad Request");
        let (outside, onward) = match request
            .and_then(|(target, onward)| Ok((self.connect(&target)?, onward)))
        {
            Ok(connected) => connected,
            Err(status) => {
                return write!(inside, "HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
            }
        };
        match onward {
            Some(head) => (&outside).write_all(head.as_bytes())?,
            None => inside.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?,
        }
        thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, || {
                (io::copy(&mut reader, &mut &outside), outside.shutdown(Shutdown::Write))
            })?;
            let _ = io::copy(&mut &outside, &mut inside);
            inside.shutdown(Shutdown::Both)
        })
    }

    fn connect(&self, target: &HostRule) -> Result<TcpStream, &'static str> {
        const FORBIDDEN: &str = "403 Not allowed by mcp-pin's --allow-net";
        let name = target.to_string();
        // Not even looked up otherwise: a DNS query carries data out too.
        let listed = self.rules.iter().any(|rule| rule.allows(target));
        let found: Vec<_> =
            listed.then(|| name.to_socket_addrs().ok()).flatten().into_iter().flatten().collect();
        let allowed = listed && found.iter().all(|address| target.may_lead_to(address));
        if !((self.record)(&name, allowed) && allowed) {
            return Err(FORBIDDEN);
        }
        found
            .iter()
            .find_map(|address| TcpStream::connect_timeout(address, PATIENCE).ok())
            .ok_or("502 Bad Gateway")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_allows_its_host_and_no_look_alike() {
        let allows = |rule: &str, target: &str| {
            let request = read_request(&format!("CONNECT {target} HTTP/1.1\r\n\r\n"));
            request.is_some_and(|(target, _)| rule.parse::<HostRule>().unwrap().allows(&target))
        };
        assert!(
            allows("a.test", "A.test:1")
                && allows("a.test:443", "a.test:443")
                && allows("*.a.test", "x.a.test:1")
                && allows("[::1]", "[::1]:1")
        );
        for target in
            ["a.test:80", "xa.test:443", "a.test.evil.test:443", "a.test@evil.test:443", "x.a.test:443"]
        {
            assert!(!allows("a.test:443", target), "{target}");
        }
        assert!(!allows("*.a.test", "xa.test:1") && !allows("*.a.test", "*.a.test:1"));
    }

    #[test]
    fn only_an_address_that_was_typed_may_be_this_machines() {
        let leads = |host: &str, address: &str| {
            host.parse::<HostRule>().unwrap().may_lead_to(&address.parse().unwrap())
        };
        assert!(
            leads("localhost", "127.0.0.1:1")
                && leads("127.0.0.1", "127.0.0.1:1")
                && leads("a.test", "192.0.2.1:1")
        );
        assert!(
            ["127.0.0.1:1", "169.254.1.1:1", "[::ffff:127.0.0.1]:1", "[::1]:1"]
                .iter()
                .all(|address| !leads("a.test", address))
        );
    }
}
