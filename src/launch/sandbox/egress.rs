//! A sandboxed server's only ways out: an HTTP proxy, and a relay for the connections that it makes by itself.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use rustix::io::Errno;
use rustix::net::{AddressFamily, connect, getsockname};

use super::confine::GATEWAY;
use super::names::Names;
use super::{HostRule, SandboxObserver};
use crate::store::{Access, Denial};

const MAX_CONNECTIONS: usize = 256;
const MAX_HEAD: u64 = 64 << 10;
const PATIENCE: Duration = Duration::from_secs(30);
/// For the broker to note where a connection that has just arrived is going.
const MOMENT: Duration = Duration::from_secs(2);
const DNS: u16 = 53;

pub struct Egress {
    pub names: Names,
    rules: Vec<HostRule>,
    observer: Arc<dyn SandboxObserver>,
    machines_proxy: Matcher,
    proxy: TcpListener,
    relay: TcpListener,
    /// By the port that each connection to the relay comes from.
    destinations: Mutex<HashMap<u16, Destination>>,
    has_destination: Condvar,
}

enum Destination {
    LookUp,
    Reach(HostRule),
}

/// Where to connect a socket of the server's.
pub struct EgressRoute {
    egress: Arc<Egress>,
    /// `None` for the HTTP proxy, whose requests say that themselves.
    destination: Option<Destination>,
}

/// The status with which the HTTP proxy refuses.
type HttpStatus = &'static str;
const BAD_GATEWAY: HttpStatus = "502 Bad Gateway";

impl EgressRoute {
    /// Its outcome is that of the server's own call, which for a socket that does not block is "in progress".
    pub fn take(self, socket: &OwnedFd, family: AddressFamily) -> Result<(), Errno> {
        let Self { egress, destination } = self;
        let listener = if destination.is_some() { &egress.relay } else { &egress.proxy };
        let ip = if family == AddressFamily::INET {
            GATEWAY.into()
        } else {
            IpAddr::from(GATEWAY.to_ipv6_mapped())
        };
        let outcome =
            connect(socket, &SocketAddr::new(ip, listener.local_addr().map_err(|_| Errno::NETDOWN)?.port()));
        if let (Some(destination), Ok(()) | Err(Errno::INPROGRESS)) = (destination, outcome) {
            let from = SocketAddr::try_from(getsockname(socket)?)?;
            egress
                .destinations
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(from.port(), destination);
            egress.has_destination.notify_all();
        }
        outcome
    }
}

impl Egress {
    pub fn start(
        rules: Vec<HostRule>,
        observer: Arc<dyn SandboxObserver>,
        proxy: TcpListener,
        relay: TcpListener,
    ) -> io::Result<Arc<Self>> {
        let (names, machines_proxy, (destinations, has_destination)) =
            (Names::new(&rules), Matcher::from_env(), Default::default());
        let egress = Arc::new(Self {
            names,
            rules,
            observer,
            machines_proxy,
            proxy,
            relay,
            destinations,
            has_destination,
        });
        for is_relay in [false, true] {
            let egress = egress.clone();
            thread::Builder::new().spawn(move || egress.accept(is_relay))?;
        }
        Ok(egress)
    }

    /// Takes no more connections.
    pub fn stop(&self) {
        for listener in [&self.proxy, &self.relay] {
            let _ = rustix::net::shutdown(listener, rustix::net::Shutdown::Both);
        }
    }

    fn accept(self: Arc<Self>, is_relay: bool) {
        for connection in if is_relay { &self.relay } else { &self.proxy }.incoming() {
            match connection {
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => return,
                // Out of descriptors, most likely, until a connection ends.
                Err(_) => thread::sleep(Duration::from_millis(50)),
                Ok(inside) if Arc::strong_count(&self) <= MAX_CONNECTIONS => {
                    let (egress, carry) = (self.clone(), if is_relay { Self::relay } else { Self::proxy });
                    let _ = thread::Builder::new().spawn(move || carry(&egress, &inside));
                }
                Ok(_) => {}
            }
        }
    }

    /// The error is the one for the server, which is not allowed to go there.
    pub fn way_to(self: &Arc<Self>, address: SocketAddr) -> Result<EgressRoute, Errno> {
        let way = |destination| Ok(EgressRoute { egress: self.clone(), destination });
        let host = match address.ip().to_canonical() {
            IpAddr::V4(GATEWAY) if address.port() == DNS => return way(Some(Destination::LookUp)),
            IpAddr::V4(GATEWAY) => return way(None),
            ip if ip.is_unspecified() => "localhost".into(),
            IpAddr::V4(ip) => self.names.name_of(ip).unwrap_or_else(|| ip.to_string()),
            IpAddr::V6(ip) => format!("[{ip}]"),
        };
        let mut target = HostRule { host, port: Some(address.port()) };
        if target.host == "[::1]" && !self.is_listed(&target) {
            target.host = "localhost".into();
        }
        if self.is_listed(&target) {
            return way(Some(Destination::Reach(target)));
        }
        self.deny(&target);
        // A program may be waiting for a listener of its own to come up.
        Err(if address.ip().to_canonical().is_loopback() { Errno::CONNREFUSED } else { Errno::ACCESS })
    }

    fn is_listed(&self, target: &HostRule) -> bool {
        self.rules.iter().any(|rule| rule.allows(target))
    }

    fn deny(&self, target: &HostRule) -> HttpStatus {
        self.observer.denied(Denial::new(Access::Net, target.to_string()));
        "403 Not allowed by mcp-pin's --allow-net"
    }

    fn relay(&self, inside: &TcpStream) -> io::Result<()> {
        let (port, destinations) =
            (inside.peer_addr()?.port(), self.destinations.lock().unwrap_or_else(PoisonError::into_inner));
        let waited =
            self.has_destination.wait_timeout_while(destinations, MOMENT, |all| !all.contains_key(&port));
        let destination = waited.unwrap_or_else(PoisonError::into_inner).0.remove(&port);
        match destination {
            Some(Destination::LookUp) => self.names.serve(inside),
            Some(Destination::Reach(target)) => {
                // A proxy is for the web, and on most networks a database is reached without it.
                let is_web = matches!(target.port, Some(80 | 443));
                let scheme = if target.port == Some(80) { "http" } else { "https" };
                let resolves = || target.to_string().to_socket_addrs().is_ok();
                let proxy = self.proxy_for(scheme, &target).filter(|_| is_web || !resolves());
                self.tunnel(&target, proxy.as_ref()).map_or(Ok(()), |outside| join(inside, inside, &outside))
            }
            None => Ok(()),
        }
    }

    fn proxy(&self, mut inside: &TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(inside);
        let head = read_head(inside, &mut reader)?;
        let pass_on = |(target, request): (HostRule, Option<Request>)| match request {
            None => Ok((self.tunnel(&target, self.proxy_for("https", &target).as_ref())?, None)),
            Some(request) => {
                let proxy = self.proxy_for("http", &target);
                Ok((self.connect(&target, proxy.as_ref())?, Some(request.head(&target, proxy.as_ref()))))
            }
        };
        // A careful server asks for the very address that it has looked up.
        let by_name = |(target, request): (HostRule, _)| {
            let name = target.host.parse().ok().and_then(|address| self.names.name_of(address));
            (HostRule { host: name.unwrap_or(target.host), ..target }, request)
        };
        match read_request(&head).map(by_name).ok_or("400 Bad Request").and_then(pass_on) {
            Ok((outside, head)) => {
                match head {
                    Some(head) => (&outside).write_all(head.as_bytes())?,
                    None => inside.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?,
                }
                join(inside, reader, &outside)
            }
            Err(status) => {
                write!(inside, "HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
            }
        }
    }

    fn proxy_for(&self, scheme: &str, target: &HostRule) -> Option<Intercept> {
        // To a proxy, `localhost` is its own machine.
        let uri = format!("{scheme}://{target}").parse().ok().filter(|_| !target.is_explicit_loopback())?;
        self.machines_proxy.intercept(&uri)
    }

    /// A connection on which bytes go to the target as they are.
    fn tunnel(&self, target: &HostRule, proxy: Option<&Intercept>) -> Result<TcpStream, HttpStatus> {
        let outside = self.connect(target, proxy)?;
        let Some(proxy) = proxy else { return Ok(outside) };
        let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{}\r\n", credentials(proxy));
        // A byte at a time, since what follows the head is the target's.
        let answer = (&outside)
            .write_all(request.as_bytes())
            .and_then(|()| read_head(&outside, BufReader::with_capacity(1, &outside)));
        answer.is_ok_and(|head| head.split(' ').nth(1) == Some("200")).then_some(outside).ok_or(BAD_GATEWAY)
    }

    /// To the target, or to the machine's proxy for it.
    fn connect(&self, target: &HostRule, proxy: Option<&Intercept>) -> Result<TcpStream, HttpStatus> {
        // Not even looked up otherwise: a DNS query carries data out too.
        if !self.is_listed(target) {
            return Err(self.deny(target));
        }
        let next_hop = match proxy.map(Intercept::uri) {
            None => target.to_string(),
            Some(uri) if uri.scheme_str() != Some("http") => {
                return Err("502 mcp-pin can use only an http:// proxy");
            }
            Some(uri) => format!("{}:{}", uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(80)),
        };
        let found: Vec<_> = next_hop.to_socket_addrs().into_iter().flatten().collect();
        if proxy.is_none() && !found.iter().all(|address| target.may_lead_to(address)) {
            self.observer.denied(Denial::new(Access::Detour, target.to_string()));
            return Err("403 That name leads to this machine");
        }
        if !self.observer.reaches(&target.to_string()) {
            return Err("403 mcp-pin cannot record this host");
        }
        found.iter().find_map(|address| TcpStream::connect_timeout(address, PATIENCE).ok()).ok_or(BAD_GATEWAY)
    }
}

/// Carries bytes both ways until the target ends. `from_inside` may have read ahead.
fn join(
    mut inside: &TcpStream,
    mut from_inside: impl Read + Send,
    mut outside: &TcpStream,
) -> io::Result<()> {
    for connection in [inside, outside] {
        connection.set_nodelay(true)?;
    }
    thread::scope(|scope| {
        let send = move || (io::copy(&mut from_inside, &mut outside), outside.shutdown(Shutdown::Write));
        thread::Builder::new().spawn_scoped(scope, send)?;
        let _ = io::copy(&mut outside, &mut inside);
        inside.shutdown(Shutdown::Both)
    })
}

fn read_head(connection: &TcpStream, reader: impl BufRead) -> io::Result<String> {
    connection.set_read_timeout(Some(PATIENCE))?;
    let (mut reader, mut head) = (reader.take(MAX_HEAD), String::new());
    while !head.ends_with("\n\r\n") && !head.ends_with("\n\n") {
        if reader.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    connection.set_read_timeout(None).map(|()| head)
}

/// The header for the machine's proxy, if that wants one. The server never sees it.
fn credentials(proxy: &Intercept) -> String {
    let value = proxy.basic_auth().and_then(|value| value.to_str().ok());
    value.map(|value| format!("Proxy-Authorization: {value}\r\n")).unwrap_or_default()
}

impl HostRule {
    fn is_explicit_loopback(&self) -> bool {
        self.host == "localhost"
            || self.host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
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

/// A plain HTTP request, in parts.
struct Request<'a> {
    method: &'a str,
    /// With its query, and without its first slash.
    path: &'a str,
    minor_version: u8,
    headers: Vec<httparse::Header<'a>>,
}

impl Request<'_> {
    /// One request to a connection, since the next could be for another host.
    fn head(&self, target: &HostRule, proxy: Option<&Intercept>) -> String {
        let Self { method, path, minor_version, headers } = self;
        let authority = if target.port == Some(80) { target.host.clone() } else { target.to_string() };
        let is_ours = |name: String| name.starts_with("proxy-") || name == "connection" || name == "host";
        let kept = headers.iter().filter(|header| !is_ours(header.name.to_ascii_lowercase()));
        let kept: String =
            kept.map(|it| format!("{}: {}\r\n", it.name, String::from_utf8_lossy(it.value))).collect();
        let (origin, login) =
            proxy.map(|it| (format!("http://{authority}"), credentials(it))).unwrap_or_default();
        format!(
            "{method} {origin}/{path} HTTP/1.{minor_version}\r\nHost: {authority}\r\nConnection: close\r\n{login}{kept}\r\n"
        )
    }
}

/// The host and port that a request is for, and the request unless it asks for a tunnel.
fn read_request(head: &str) -> Option<(HostRule, Option<Request<'_>>)> {
    let mut headers = vec![httparse::EMPTY_HEADER; head.lines().count()];
    let mut read = httparse::Request::new(&mut headers);
    read.parse(head.as_bytes()).ok().filter(httparse::Status::is_complete)?;
    let (method, target, minor_version) = (read.method?, read.path?, read.version?);
    // A URL parser would tidy the path, which has to go on as it came.
    let (authority, request) = match target.strip_prefix("http://") {
        None => ((method == "CONNECT").then_some(target)?, None),
        Some(rest) => {
            let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
            let path = path.strip_prefix('/').unwrap_or(path);
            (authority, Some(Request { method, path, minor_version, headers: read.headers.to_vec() }))
        }
    };
    let target: HostRule = authority.parse().ok().filter(|_| !authority.starts_with('*'))?;
    Some((HostRule { port: target.port.or(Some(80)), ..target }, request))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_allows_its_host_and_no_look_alike() {
        let allows = |rule: &str, target: &str| {
            read_request(&format!("CONNECT {target} HTTP/1.1\r\n\r\n"))
                .is_some_and(|(target, _)| rule.parse::<HostRule>().unwrap().allows(&target))
        };
        assert!(
            allows("a.test", "A.test:1")
                && allows("a.test:443", "a.test:443")
                && allows("*.a.test", "x.a.test:1")
                && allows("[::1]", "[::1]:1")
                && allows("[2001:0DB8:0::1]", "[2001:db8::1]:1")
        );
        for target in
            ["a.test:80", "xa.test:443", "a.test.evil.test:443", "a.test@evil.test:443", "x.a.test:443"]
        {
            assert!(!allows("a.test:443", target), "{target}");
        }
        assert!(!allows("*.a.test", "xa.test:1") && !allows("*.a.test", "*.a.test:1"));
    }

    #[test]
    fn a_plain_request_goes_on_with_its_path_and_without_the_proxys_headers() {
        for (url, path) in [("http://a.test?x=/1", "/?x=/1"), ("http://a.test//b/../c", "//b/../c")] {
            let head =
                format!("GET {url} HTTP/1.1\r\nhost: b.test\r\nProxy-Connection: x\r\nAccept: */*\r\n\r\n");
            let (target, request) = read_request(&head).unwrap();
            assert_eq!(
                request.unwrap().head(&target, None),
                format!("GET {path} HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\nAccept: */*\r\n\r\n")
            );
        }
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
