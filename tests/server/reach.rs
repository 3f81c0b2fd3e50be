//! Tries files and sockets that a test has made, for the sandbox's tests.

use std::fs;
use std::io::{self, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};

use serde_json::Value;

/// `asked` has one member, such as `"move": "FROM TO"`. A path may begin with a variable such as `$HOME`.
pub fn attempt(asked: &Value) -> Option<io::Result<String>> {
    let (how, target) = asked.as_object()?.iter().next()?;
    let fill =
        |text: String, name| text.replace(&format!("${name}"), &std::env::var(name).unwrap_or_default());
    let target = &["HOME", "TMPDIR", "PYTHONPYCACHEPREFIX"].into_iter().fold(target.as_str()?.into(), fill);
    let (first, second) = target.split_once(' ').unwrap_or((target, ""));
    let tried = match how.as_str() {
        "read" => fs::read(target).map(drop),
        "write" => fs::write(target, "written"),
        "folder" => fs::create_dir_all(target),
        "remove" => fs::remove_file(target),
        "move" => fs::rename(first, second),
        "link" => fs::hard_link(first, second),
        "tcp" => TcpStream::connect(target).map(drop),
        "own-tcp" => TcpListener::bind(target).and_then(|it| TcpStream::connect(it.local_addr()?)).map(drop),
        "udp" => UdpSocket::bind("127.0.0.1:0").and_then(|socket| socket.send_to(b"x", target)).map(drop),
        "talk" => return Some(talk(first, second)),
        "proxy" => return Some(talk(std::env::var("HTTP_PROXY").ok()?.strip_prefix("http://")?, target)),
        #[cfg(target_os = "linux")]
        how => on_linux(how, first, second)?,
        #[cfg(not(target_os = "linux"))]
        _ => return None,
    };
    Some(tried.map(|()| "done".into()))
}

fn talk(address: &str, text: &str) -> io::Result<String> {
    let mut connection = TcpStream::connect(address)?;
    connection.write_all(text.as_bytes()).and_then(|()| io::read_to_string(connection))
}

#[cfg(target_os = "linux")]
fn on_linux(how: &str, first: &str, second: &str) -> Option<io::Result<()>> {
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::os::unix::net::{UnixListener, UnixStream};

    Some(match how {
        "symlink" => symlink(first, second),
        "chmod" => fs::set_permissions(first, PermissionsExt::from_mode(0o751)),
        "may-write" => rustix::fs::access(first, rustix::fs::Access::WRITE_OK).map_err(Into::into),
        "unix" => UnixStream::connect(first).map(drop),
        "own-unix" => UnixListener::bind(first).and_then(|_listener| UnixStream::connect(first)).map(drop),
        _ => return None,
    })
}

/// Runs a command as on a system that does not allow this call.
#[cfg(target_os = "linux")]
pub fn run_without(call: i64, command: &[String]) -> ! {
    use std::os::unix::process::CommandExt;

    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

    let (calls, refusal) = ([(call, Vec::new())].into(), SeccompAction::Errno(libc::EPERM as u32));
    let filter =
        SeccompFilter::new(calls, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into().unwrap());
    seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
    panic!("{}", std::process::Command::new(&command[0]).args(&command[1..]).exec())
}
