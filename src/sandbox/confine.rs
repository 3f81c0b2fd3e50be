//! Enters the sandbox and becomes the server.
//!
//! Landlock holds the paths. It does not hold UDP or Unix sockets, so seccomp refuses those. With hosts
//! to reach, the server gets a network of its own in which the egress proxy is the only listener.

use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::OsString;
use std::fs;
use std::io::IoSlice;
use std::mem::MaybeUninit;
use std::net::TcpListener;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope,
    path_beneath_rules,
};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};
use serde::{Deserialize, Serialize};

use crate::{exit, sys};

/// `mcp-pin __confine PLAN [COMMAND [ARG]...]`. With no command it only tries.
pub const ARGUMENT: &str = "__confine";

#[derive(Serialize, Deserialize)]
pub struct Confinement {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Folders whose names it may see, as an import has to.
    pub list: Vec<PathBuf>,
    pub network: bool,
    /// The socket over which the proxy gets the listener.
    pub channel: Option<i32>,
}

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Returns only if the server does not start.
pub fn run(arguments: &[OsString]) -> i32 {
    let Some((confinement, command)) = arguments.split_first() else { return exit::USAGE };
    let entered = serde_json::from_slice(confinement.as_encoded_bytes())
        .map_err(Into::into)
        .and_then(|confinement| enter(&confinement));
    let (status, cause) = match (entered, command) {
        (Err(error), _) => (exit::FAILURE, error.to_string()),
        (Ok(_), []) => return exit::OK,
        (Ok(variables), [program, arguments @ ..]) => {
            let error = Command::new(program).args(arguments).envs(variables).exec();
            (exit::CANNOT_START, format!("mcp-pin: the server cannot start in the sandbox: {error}"))
        }
    };
    let _ = std::io::Write::write_all(&mut std::io::stderr(), (cause + "\n").as_bytes());
    status
}

/// Returns the variables that lead programs to the egress proxy.
fn enter(confinement: &Confinement) -> Result<Vec<(&'static str, String)>> {
    let mut variables = Vec::new();
    if confinement.network {
        let proxy = own_network(confinement.channel)
            .map_err(|error| format!("--allow-net needs unprivileged user namespaces ({error})"))?;
        let names = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"];
        variables.extend(names.map(|name| (name, proxy.clone())));
        variables.extend(
            [("NO_PROXY", ""), ("no_proxy", ""), ("NODE_USE_ENV_PROXY", "1")]
                .map(|(name, value)| (name, value.into())),
        );
    }
    hold_paths(confinement).map_err(|error| format!("it needs Landlock, from Linux 6.2 on ({error})"))?;
    let none = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    hold_calls(confinement.network).map_err(|error| format!("it needs seccomp ({error})"))?;
    sys::close_other_files_on_exec()?;
    Ok(variables)
}

fn own_network(channel: Option<i32>) -> Result<String> {
    let channel = channel.and_then(sys::adopt);
    let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    sys::unshare_user_and_network()?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    sys::raise_loopback()?;
    // Not a port that the system picks, which could be that of a loopback server the user has allowed.
    let listener = TcpListener::bind("127.0.0.77:3128")?;
    if let Some(channel) = channel {
        let (files, mut space) =
            ([listener.as_fd()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
        let mut attachment = SendAncillaryBuffer::new(&mut space);
        attachment.push(SendAncillaryMessage::ScmRights(&files));
        sendmsg(channel, &[IoSlice::new(b"L")], &mut attachment, SendFlags::empty())?;
    }
    Ok(format!("http://{}", listener.local_addr()?))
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
        .scope(Scope::from_all(most))?;
    let own = PathBuf::from("/proc/self");
    ruleset
        .create()?
        .add_rules(path_beneath_rules(confinement.read.iter().chain([&own]), AccessFs::from_read(most)))?
        .add_rules(path_beneath_rules(&confinement.list, AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(&confinement.write, AccessFs::from_all(most)))?
        .restrict_self()?;
    Ok(())
}

fn hold_calls(network: bool) -> Result<()> {
    let test = |argument, comparison, value: u64| {
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value)
    };
    let other_family = [libc::AF_INET, libc::AF_INET6].map(|family| test(0, SeccompCmpOp::Ne, family as u64));
    let sockets = if network {
        vec![SeccompRule::new(other_family.into_iter().collect::<std::result::Result<_, _>>()?)?]
    } else {
        Vec::new()
    };
    let when = |argument, comparison, value| SeccompRule::new(vec![test(argument, comparison, value)?]);
    // A datagram pair can still send to any named socket.
    let datagrams =
        [libc::SOCK_DGRAM, libc::SOCK_RAW].map(|kind| when(1, SeccompCmpOp::MaskedEq(0xf), kind as u64));
    #[allow(clippy::unnecessary_cast, reason = "their type differs between C libraries")]
    let typing = [libc::TIOCSTI, libc::TIOCLINUX].map(|request| when(1, SeccompCmpOp::Eq, request as u64));
    let mut refused = BTreeMap::from([
        (libc::SYS_socket, sockets),
        (libc::SYS_socketpair, datagrams.into_iter().collect::<std::result::Result<_, _>>()?),
        (libc::SYS_ioctl, typing.into_iter().collect::<std::result::Result<_, _>>()?),
    ]);
    // io_uring opens sockets unseen. The rest reach the kernel's keyring and other processes' memory and queues.
    let always = [
        libc::SYS_io_uring_setup,
        libc::SYS_keyctl,
        libc::SYS_add_key,
        libc::SYS_request_key,
        libc::SYS_shmat,
        libc::SYS_shmctl,
        libc::SYS_msgsnd,
        libc::SYS_msgrcv,
        libc::SYS_msgctl,
        libc::SYS_mq_open,
    ];
    refused.extend(always.map(|call| (call, Vec::new())));
    if cfg!(target_arch = "x86_64") {
        // The x32 interface has the same calls under other numbers.
        const X32: i64 = 0x4000_0000;
        const X32_IOCTL: i64 = 514;
        let twins: Vec<_> = refused.keys().chain([&X32_IOCTL]).map(|call| (call | X32, Vec::new())).collect();
        refused.extend(twins);
    }
    let denial = SeccompAction::Errno(libc::EACCES as u32);
    let filter =
        SeccompFilter::new(refused, SeccompAction::Allow, denial, std::env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
