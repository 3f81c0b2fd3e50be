//! Only against files and loopback listeners that the tests make.

use crate::world::*;

#[cfg(not(target_os = "linux"))]
#[test]
fn the_server_does_not_start_where_it_cannot_be_held() {
    assert!(World::new().connect(&["--sandbox"]).refused(REFUSED).0.contains("container"));
}

#[cfg(target_os = "linux")]
mod linux {
    use std::io::{BufRead, BufReader, Write};
    use std::net::{TcpListener, UdpSocket};
    use std::os::unix::net::UnixListener;

    use serde_json::json;

    use super::*;

    /// Not every Linux has Landlock and user namespaces. Where one lacks them, the refusal is all there is to
    /// test. CI sets REQUIRE_SANDBOX, so that no fault of ours passes for that.
    fn is_only_refused_here() -> bool {
        let answer = World::new()
            .connect(&["--sandbox", "--allow-read", "listing.json", "--allow-net", "localhost"])
            .open();
        let Some(refusal) = answer["error"]["message"].as_str() else { return false };
        assert!(
            refusal.contains("cannot enforce") && std::env::var_os("REQUIRE_SANDBOX").is_none(),
            "{refusal}"
        );
        true
    }

    fn sandboxed(world: &World, options: &[&str]) -> Client {
        world.opened(&[&["--sandbox", "--allow-read", "listing.json"], options].concat())
    }

    #[test]
    fn only_what_is_granted_can_be_read_or_written() {
        if is_only_refused_here() {
            return;
        }
        let world = World::new();
        let key = world.write("home/.ssh/key", "private");
        for file in ["home/notes/a", "home/notes-private/a", "home/out/a"] {
            world.write(file, "text");
        }
        std::os::unix::fs::symlink(&key, world.path("home/notes/link")).unwrap();
        let mut client = sandboxed(&world, &["--allow-read", "~/notes", "--allow-write", "home/out"]);
        let (proxy, temporary) = (client.process.id(), client.call(json!({ "env": "TMPDIR" })));
        let mut can = |action: &str, path: &str| client.call(json!({ action: path })) == "done";
        assert!(
            can("read", "home/notes/a")
                && can("read", "/etc/passwd")
                && can("write", "home/out/b")
                && can("write", &format!("{temporary}/a"))
        );
        let processes = ["environ", "cmdline"].map(|file| format!("/proc/{proxy}/{file}"));
        for path in [
            &key,
            "home/notes/link",
            "home/notes-private/a",
            "home/notes/../.ssh/key",
            "store/log.ndjson",
            &processes[0],
            &processes[1],
        ] {
            assert!(!can("read", path), "{path}");
        }
        assert!(!can("write", "home/notes/a") && !can("write", "store/pins.d/x") && !can("write", "new"));
        client.close();
        assert!(!std::path::Path::new(&temporary).exists());
    }

    #[test]
    fn a_grant_that_is_missing_or_shows_the_store_is_refused() {
        let world = World::pinned();
        for (path, cause) in [(".", "store"), ("store/pins.d", "store"), ("absent", "No such file")] {
            assert!(
                world.connect(&["--sandbox", "--allow-read", path]).refused(REFUSED).0.contains(cause),
                "{path}"
            );
        }
    }

    #[test]
    fn nothing_that_a_server_can_write_widens_its_next_sandbox() {
        use std::os::unix::fs::{PermissionsExt, symlink};

        let world = World::new();
        let key = world.write("home/.ssh/key", "private");
        let tool = world.write("home/private/bin/tool", "");
        let script = world.write("work/start", format!("#!{tool}\n"));
        for program in [&tool, &script] {
            std::fs::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
        }
        symlink(&key, world.path("work/plugin.py")).unwrap();
        symlink(world.path("home/.ssh"), world.path("work/data")).unwrap();
        symlink(world.path("work/data"), world.path("shortcut")).unwrap();
        let server = test_server();
        let refusal = |line: &str| {
            let line = format!("--sandbox --allow-write work --allow-read listing.json {line}");
            let words: Vec<_> =
                line.split(' ').map(|word| if word == "@" { &server } else { word }).collect();
            world.launch(&words).open()["error"]["message"].as_str().unwrap_or_default().to_owned()
        };
        for line in [
            "-- @ listing.json work/plugin.py",
            "--allow-read work/data -- @ listing.json",
            "--allow-write work/data -- @ listing.json",
            "--allow-read shortcut -- @ listing.json",
            "-- work/start",
        ] {
            let message = refusal(line);
            assert!(message.contains("leads out") && !message.contains(".ssh"), "{line}: {message}");
        }
        assert!(
            !refusal(
                "--allow-read work/../home/.ssh/key --allow-read home/.ssh -- @ listing.json work/plugin.py"
            )
            .contains("leads out")
        );
    }

    #[test]
    fn no_socket_is_within_reach_with_or_without_hosts() {
        if is_only_refused_here() {
            return;
        }
        let world = World::new();
        let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        let _agent = UnixListener::bind(world.path("home/agent")).unwrap();
        let tcp = tcp.local_addr().unwrap().to_string();
        let targets = [
            ("tcp", tcp.clone()),
            ("udp", udp.local_addr().unwrap().to_string()),
            ("unix", "home/agent".into()),
        ];
        let reaches = |mut client: Client| {
            targets.clone().map(|(how, target)| client.call(json!({ how: target })) == "done")
        };
        let open = ["--allow-write", "home", "--allow-net", &tcp];
        assert_eq!(reaches(sandboxed(&world, &open[..2])), [false; 3]);
        let [by_tcp, _, by_unix] = reaches(sandboxed(&world, &open));
        udp.set_nonblocking(true).unwrap();
        assert!(!by_tcp && !by_unix && udp.recv(&mut [0; 8]).is_err());
        assert_eq!(reaches(world.opened(&[])), [true; 3]);
    }

    #[test]
    fn hosts_are_reached_through_the_proxy_and_logged() {
        if is_only_refused_here() {
            return;
        }
        let world = World::new();
        let [allowed, other] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [host, other_host] =
            [&allowed, &other].map(|listener| listener.local_addr().unwrap().to_string());
        std::thread::spawn(move || {
            for mut connection in allowed.incoming().map(Result::unwrap) {
                let head: Vec<_> = BufReader::new(&connection)
                    .lines()
                    .map(Result::unwrap)
                    .take_while(|line| !line.is_empty())
                    .collect();
                write!(connection, "got {}", head[0]).unwrap();
            }
        });
        let mut client = sandboxed(&world, &["--allow-net", &host]);
        let mut send = |text: String| client.call(json!({ "proxy": text }));
        assert_eq!(send(format!("GET http://{host}/a?b HTTP/1.1\r\n\r\n")), "got GET /a?b HTTP/1.1");
        assert!(send(format!("CONNECT {host} HTTP/1.1\r\n\r\nhello\r\n\r\n")).ends_with("\r\n\r\ngot hello"));
        assert!(send(format!("CONNECT {other_host} HTTP/1.1\r\n\r\n")).starts_with("HTTP/1.1 403"));
        let logged: Vec<_> = world.chain("log.ndjson")[1..]
            .iter()
            .map(|entry| json!([entry["host"], entry["allowed"]]))
            .collect();
        assert_eq!(logged, [json!([host, true]), json!([other_host, false])]);
    }
}
