//! Which sockets and hosts a sandboxed server reaches.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, UdpSocket};
use std::os::unix::net::UnixListener;

use serde_json::json;

use super::helpers::*;
use crate::world::*;

/// Answers each head with its lines. It takes a request for a tunnel as a proxy does, and is the far end itself.
fn listener() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for connection in listener.incoming().map(Result::unwrap) {
            let mut lines = BufReader::new(&connection).lines().map_while(Result::ok);
            let mut next_head =
                || lines.by_ref().take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("|");
            let mut heard = next_head();
            if heard.starts_with("CONNECT") {
                let _ = write!(&connection, "HTTP/1.1 200 OK\r\n\r\n");
                heard += &format!("|{}", next_head());
            }
            let _ = write!(&connection, "got {heard}");
        }
    });
    address
}

#[test]
fn only_its_own_sockets_and_allowed_hosts_are_within_reach_with_or_without_namespaces() {
    let Some(world) = able_world() else { return };
    let (allowed, other, udp) = (listener(), listener(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let _agent = UnixListener::bind(world.path("home/agent")).unwrap();
    let others = format!("tcp {other} \n udp {} \n unix home/agent", udp.local_addr().unwrap());
    world.opened(&[]).can(&others);
    let proxy = world.proxy(&[&SANDBOX[..], &["--allow-write", "home", "--allow-net", &allowed]].concat());
    for (command, may_have_a_network) in [(without(libc::SYS_unshare, &proxy), false), (proxy, true)] {
        let mut client = Client::new(command);
        client.open();
        client.can("own-unix $TMPDIR/socket \n symlink /absent $TMPDIR/link");
        client.cannot(&others);
        assert_eq!(client.call(json!({ "talk": format!("{allowed} hello\n\n") })), "got hello");
        if !may_have_a_network {
            client.cannot("own-tcp 127.0.0.1:0");
        }
    }
    sandboxed(&world, &[]).cannot(&format!("tcp {allowed}"));
}

#[test]
fn a_port_that_mcp_pin_uses_inside_the_sandbox_is_this_machines_to_the_server() {
    let Some(world) = able_world() else { return };
    let mut client = sandboxed(&world, &[]);
    client.cannot("tcp 127.0.0.1:3128");
    assert!(client.close().stderr.contains(":3128"));
}

#[test]
fn hosts_are_reached_through_the_proxy_and_logged() {
    let Some(world) = able_world() else { return };
    let (host, other_host) = (listener(), listener());
    let mut client = sandboxed(&world, &["--allow-net", &host]);
    let mut send = |text: String| client.call(json!({ "proxy": text }));
    assert!(send(format!("GET http://{host}/a?b HTTP/1.1\r\n\r\n")).starts_with("got GET /a?b HTTP/1.1|"));
    assert!(send(format!("CONNECT {host} HTTP/1.1\r\n\r\nhello\r\n\r\n")).ends_with("\r\n\r\ngot hello"));
    assert!(send(format!("CONNECT {other_host} HTTP/1.1\r\n\r\n")).starts_with("HTTP/1.1 403"));
    let logged: Vec<_> =
        world.chain("log.ndjson")[1..].iter().map(|entry| json!([entry["host"], entry["allowed"]])).collect();
    assert_eq!(logged, [json!([host, true]), json!([other_host, false])]);
}

#[test]
fn a_name_is_reached_through_the_machines_proxy_by_a_server_that_knows_of_none() {
    let Some(world) = able_world() else { return };
    let hosts = ["api.test", "*.cdn.test:443", "localhost"].map(|host| ["--allow-net", host]);
    let mut command = world.proxy(&[&SANDBOX, hosts.as_flattened()].concat());
    command.env_remove("NO_PROXY").env_remove("no_proxy");
    for variable in ["HTTP_PROXY", "HTTPS_PROXY"] {
        command.env(variable, format!("http://me:hidden@{}", listener()));
    }
    let mut client = Client::new(command);
    client.open();
    let login = "Proxy-Authorization: Basic bWU6aGlkZGVu";
    // Only glibc asks its name server over TCP, which a name under a wildcard needs.
    for host in
        ["api.test:443", "a.cdn.test:443"].into_iter().take(if cfg!(target_env = "gnu") { 2 } else { 1 })
    {
        let heard = client.call(json!({ "talk": format!("{host} hello\n\n") }));
        assert_eq!(heard, format!("got CONNECT {host} HTTP/1.1|Host: {host}|{login}|hello"));
    }
    let heard = client.call(json!({ "proxy": "GET http://api.test/a HTTP/1.1\r\n\r\n" }));
    assert!(heard.starts_with("got GET http://api.test/a HTTP/1.1|") && heard.contains(login), "{heard}");
    let heard = client.call(json!({ "proxy": format!("GET http://{}/a HTTP/1.1\r\n\r\n", listener()) }));
    assert!(heard.starts_with("got GET /a "), "{heard}");
    assert!(!client.call(json!({ "env": "HTTP_PROXY" })).contains("hidden"));
    assert!(
        client.call(json!({ "proxy": "CONNECT a.cdn.test:22 HTTP/1.1\r\n\r\n" })).starts_with("HTTP/1.1 403")
    );
    assert!(
        client.close().stderr.contains("--allow-net a.cdn.test:22") && !world.stored().contains("hidden")
    );
}
