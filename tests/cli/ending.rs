use serde_json::json;

use crate::world::*;

fn world_where(member: &str, value: impl Into<serde_json::Value>) -> World {
    let (world, mut listing) = (World::new(), weather("Get the weather."));
    listing[member] = value.into();
    world.offer(&listing);
    world
}

#[test]
fn a_missing_program_is_named_to_the_client() {
    let world = World::new();
    let (message, output) = world.launch(&["--", "no-such-program", "s3cr3t"]).refused(REFUSED);
    assert!(message.contains("`no-such-program`") && !message.contains("s3cr3t"), "{message}");
    assert_eq!(output.status, 127);
}

#[test]
fn a_server_that_dies_before_it_greets_leaves_its_reason_and_its_status() {
    let world = world_where("exitOn", "initialize");
    let mut client = world.connect(&[]);
    client.open();
    let (message, output) = client.refused(REFUSED);
    assert!(message.contains("status 7") && output.status == 7, "{message}");
}

#[test]
fn a_server_that_ends_unchecked_is_no_success() {
    let world = World::new();
    assert_eq!(world.launch(&["--", BINARY, "--version"]).refused(REFUSED).1.status, 1);
}

#[test]
fn a_server_that_dies_in_a_call_takes_the_proxy_with_it() {
    let world = world_where("exitOn", "tools/call");
    let mut client = world.opened(&[]);
    assert_eq!(client.request("tools/call", json!({ "name": "weather" }))["error"]["code"], REFUSED);
    assert_eq!(client.ended().status, 7);
}

#[test]
fn a_server_that_exits_on_the_probe_is_seen_to_exit() {
    let world = world_where("exitOn", "server/discover");
    let mut client = world.connect(&[]);
    client.start("server/discover", json!({}));
    let output = client.ended();
    assert_eq!((output.status, output.stdout.as_str()), (7, ""));
}

#[test]
fn open_requests_finish_after_the_end_of_input() {
    let world = World::new();
    let mut client = world.connect(&[]);
    client.hello("tester");
    client.start("tools/call", json!({ "name": "weather" }));
    let output = client.close();
    assert!(output.status == 0 && output.stdout.contains("sunny"));
}

#[test]
fn a_request_that_never_finishes_does_not_keep_the_proxy() {
    let world = world_where("ignore", "tools/call");
    let mut client = world.opened(&[]);
    client.start("tools/call", json!({ "name": "weather" }));
    let output = client.close();
    assert!(output.status == 1 && output.stdout.contains("end of the client's input"));
}

#[test]
fn no_descendant_outlives_the_end_of_input() {
    assert_eq!(world_where("stubborn", true).opened(&[]).close().status, 0);
}

#[test]
fn no_descendant_outlives_a_killed_proxy() {
    let world = world_where("stubborn", true);
    let mut client = world.opened(&[]);
    client.process.kill().unwrap();
    assert_ne!(client.ended().status, 0);
}

#[cfg(unix)]
#[test]
fn a_signal_ends_a_server_that_ignores_signals() {
    use rustix::process::{Pid, Signal, kill_process};
    let world = world_where("stubborn", true);
    for (signal, status) in [(Signal::TERM, 143), (Signal::INT, 130), (Signal::KILL, -1)] {
        let mut client =
            world.launch(&["--", "sh", "-c", r#"trap "" TERM; "$0" listing.json"#, &test_server()]);
        client.open();
        kill_process(Pid::from_child(&client.process), signal).unwrap();
        assert_eq!(client.ended().status, status);
    }
}

#[test]
fn a_missing_program_with_a_space_is_no_other_launch_and_shows_no_argument() {
    let world = World::pinned();
    for program in ["/absent/My Drive - Work/server", "/absent/server key/s3cr3t"] {
        let (message, output) = world.launch(&["--name", "demo", "--", program]).refused(REFUSED);
        assert!(output.status == 127 && !(message + &output.stderr + &world.stored()).contains("s3cr3t"));
    }
    assert_eq!(world.events(), ["pin", "refuse", "refuse"]);
    assert!(world.ok(&["review"]).contains("demo failed (cannot-start)"));
}

#[cfg(any(target_os = "linux", windows))]
#[test]
fn a_detached_process_outlives_the_session_only_with_allow_daemon() {
    use std::io::{Read, Write};
    use std::net::TcpListener;
    for (options, outlives) in [(&["--allow-daemon"][..], true), (&[], false)] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let world = world_where("daemon", listener.local_addr().unwrap().to_string());
        let mut client = world.opened(options);
        let (mut daemon, _) = listener.accept().unwrap();
        // The daemon holds the server's stdout open, which must not keep the proxy.
        client.process.stdin = None;
        assert!(client.process.wait().unwrap().success());
        assert_eq!(daemon.write_all(b"?").and_then(|()| daemon.read_exact(&mut [0])).is_ok(), outlives);
    }
}

/// As a background job of that terminal, a launcher such as `bash -i` would be stopped by the system.
#[cfg(target_os = "linux")]
#[test]
fn the_server_does_not_get_the_clients_terminal() {
    let (world, server) = (World::new(), test_server());
    let has_terminal = |proxy: &[&str]| {
        let mut command = std::process::Command::new(&server);
        command.arg("--with-terminal").args(proxy).arg(&server).arg(world.path("listing.json"));
        command.env("MCP_PIN_HOME", world.path("store"));
        let mut client = Client::new(command);
        client.open();
        client.call(json!({ "write": "/dev/tty" })) == "done"
    };
    assert!(has_terminal(&[]) && !has_terminal(&[BINARY, "--"]));
}

#[test]
fn another_framing_is_named_to_the_client() {
    let (message, output) = world_where("contentLength", true).connect(&[]).refused(REFUSED);
    assert!(message.contains("Content-Length") && output.status == 1, "{message}");
}

#[cfg(unix)]
#[test]
fn the_end_of_input_is_noticed_behind_what_a_stuck_server_has_not_read() {
    let world = world_where("stickOn", "tools/call");
    let mut client = world.opened(&[]);
    for size in [0, 2 << 20, 0] {
        client.start("tools/call", json!({ "name": "weather", "arguments": { "a": "x".repeat(size) } }));
    }
    let output = client.close();
    assert_eq!((output.status, output.stdout.matches("end of the client's input").count()), (1, 3));
}
