//! Enters the sandbox and becomes the server.
//!
//! Where the system allows it, the server gets a network of its own, so that it can listen without being heard.

use std::error::Error;
use std::ffi::OsString;
use std::fs;
use std::io::{IoSlice, Write};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    Scope, path_beneath_rules,
};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};
use serde::{Deserialize, Serialize};

use super::filter;
use crate::base::text::Visible;
use crate::base::{exit, sys};

/// `mcp-pin __confine PLAN [COMMAND [ARG]...]`. With no command it only tries.
pub const ARGUMENT: &str = "__confine";
/// Where the ways out listen.
pub const GATEWAY: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 77);
/// A file that only the broker can open, by which a trial knows that it works.
pub const BROKERS_FILE: &str = "/proc/mcp-pin";
pub const PROXY_VARIABLES: [&str; 6] =
    ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"];

#[derive(Default, Serialize, Deserialize)]
pub struct Confinement {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Folders whose names it may see, as an import has to.
    pub list: Vec<PathBuf>,
    /// Links to make in its home, each with its target.
    pub links: Vec<(PathBuf, PathBuf)>,
    pub unset: Vec<String>,
    pub has_hosts: bool,
    pub has_namespaces: bool,
    /// The socket over which the broker gets its listener, and those of the two ways out.
    pub channel: i32,
}

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Returns only if the server does not start.
pub fn run(arguments: &[OsString]) -> i32 {
    let Some((plan, command)) = arguments.split_first() else { return exit::USAGE };
    let Ok(confinement) = serde_json::from_slice::<Confinement>(plan.as_encoded_bytes()) else {
        return exit::USAGE;
    };
    let (status, cause) = match (enter(&confinement), command) {
        (Err(error), _) => (exit::FAILURE, error.to_string()),
        (Ok(_), []) => return exit::OK,
        (Ok(proxy), [program, arguments @ ..]) => {
            let mut server = Command::new(program);
            for name in confinement.unset.iter().map(String::as_str).chain(PROXY_VARIABLES) {
                server.env_remove(name);
            }
            if confinement.has_hosts {
                server.envs(PROXY_VARIABLES.map(|name| (name, &proxy)));
                server.envs([("NO_PROXY", ""), ("no_proxy", ""), ("NODE_USE_ENV_PROXY", "1")]);
            }
            let error = server.args(arguments).exec();
            (exit::CANNOT_START, format!("mcp-pin: the server cannot start in the sandbox: {error}"))
        }
    };
    let _ = writeln!(std::io::stderr(), "{cause}");
    status
}

/// Returns the address of the egress proxy.
fn enter(confinement: &Confinement) -> Result<String> {
    let channel = sys::adopt(confinement.channel).ok_or("it has no broker")?;
    if confinement.has_namespaces {
        own_namespaces()?;
    }
    // Its own network has every port free.
    let [proxy, direct] = [3128, 3129]
        .map(|port| TcpListener::bind((GATEWAY, if confinement.has_namespaces { port } else { 0 })));
    let (proxy, direct) = (proxy?, direct?);
    hold_paths(confinement).map_err(|error| format!("it needs Landlock, from Linux 6.2 on ({error})"))?;
    drop_capabilities()?;
    // Only now, since the server may have left anything in its home.
    for (link, target) in &confinement.links {
        let _ = link_from_home(link, target);
    }
    let calls = filter::apply(confinement.has_namespaces);
    let calls = calls.map_err(|error| format!("it needs seccomp, with no other supervisor ({error})"))?;
    send(channel.as_fd(), [calls.as_fd(), proxy.as_fd(), direct.as_fd()])?;
    drop(calls);
    fs::File::open(Path::new(BROKERS_FILE)).map_err(
        |_| "mcp-pin may not look into its own child process, as with kernel.yama.ptrace_scope above 1",
    )?;
    sys::close_other_files_on_exec()?;
    Ok(format!("http://{}", proxy.local_addr()?))
}

/// What the server had made under that name before the grant would hide it, and is kept beside it.
fn link_from_home(link: &Path, target: &Path) -> std::io::Result<()> {
    if link.canonicalize().is_ok_and(|real| target.canonicalize().is_ok_and(|it| it == real)) {
        return Ok(());
    }
    let mut names = (1..).map(|number| link.with_added_extension(format!("before-grant-{number}")));
    if link.is_symlink() {
        fs::remove_file(link)?;
    } else if let Some(aside) = names.find(|it| !it.exists() && !it.is_symlink()).filter(|_| link.exists()) {
        fs::rename(link, &aside)?;
        let [target, aside] = [target, &aside].map(|it| Visible(&it.to_string_lossy()).to_string());
        writeln!(std::io::stderr(), "mcp-pin: the server's own stand-in for {target} is now {aside}")?;
    }
    link.parent().map_or(Ok(()), fs::create_dir_all)?;
    std::os::unix::fs::symlink(target, link)
}

/// For the thread that calls it, so that root gets no more than its files' modes allow.
pub fn drop_capabilities() -> std::io::Result<()> {
    let none = CapabilitySet::empty();
    Ok(set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?)
}

fn own_namespaces() -> Result<()> {
    let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    sys::unshare_user_network_and_ipc()?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    Ok(sys::raise_loopback(GATEWAY)?)
}

fn send(channel: BorrowedFd, files: [BorrowedFd; 3]) -> Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut attachment = SendAncillaryBuffer::new(&mut space);
    attachment.push(SendAncillaryMessage::ScmRights(&files));
    Ok(sendmsg(channel, &[IoSlice::new(b"L")], &mut attachment, SendFlags::empty()).map(drop)?)
}

fn hold_paths(confinement: &Confinement) -> Result<()> {
    // Before V3 any file could be truncated. Later versions add what is good to have.
    let (least, most) = (ABI::V3, ABI::V6);
    let ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(least))?;
    let ruleset = ruleset
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(most))?
        .handle_access(AccessNet::ConnectTcp)?
        .scope(Scope::from_all(most))?;
    let (own, processes) = (PathBuf::from("/proc/self"), PathBuf::from("/proc"));
    ruleset
        .create()?
        .add_rules(path_beneath_rules(confinement.read.iter().chain([&own]), AccessFs::from_read(most)))?
        .add_rules(path_beneath_rules(confinement.list.iter().chain([&processes]), AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(&confinement.write, AccessFs::from_all(most)))?
        .restrict_self()?;
    Ok(())
}
