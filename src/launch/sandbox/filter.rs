//! The seccomp filters: the calls that a sandboxed server is refused, and those that go to the broker.

use std::collections::BTreeMap;
use std::error::Error;
use std::os::fd::OwnedFd;

use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, SOCK_DGRAM, SOCK_RAW, SOCK_STREAM};
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule, sock_filter,
};

use super::broker::{BROKERED, CallKind};
use crate::base::sys;

type Result<T> = std::result::Result<T, Box<dyn Error>>;
/// For each call, the rules of which any one selects it. With none, it is always selected.
type Calls = BTreeMap<i64, Vec<SeccompRule>>;

const KIND: SeccompCmpOp = MaskedEq(0xf);
/// These set extended attributes, through which a file's mode can be changed too. The last is newer than `libc`.
const SET_ATTRIBUTES: [i64; 4] = [libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr, 463];

/// `has_own_namespaces` says that it shares neither a network nor System V objects with any other process.
pub fn apply(has_own_namespaces: bool) -> Result<OwnedFd> {
    let always = |calls: &[i64]| calls.iter().map(|&call| (call, Vec::new())).collect::<Calls>();
    let refuse = |calls, errno: i32| -> Result<()> {
        Ok(seccompiler::apply_filter(&compile(calls, SeccompAction::Errno(errno as u32))?)?)
    };
    refuse(refused(has_own_namespaces)?, libc::EACCES)?;
    // Programs do without these where a system or a disk lacks them.
    refuse(always(&[libc::SYS_openat2]), libc::ENOSYS)?;
    refuse(always(&SET_ATTRIBUTES), libc::EOPNOTSUPP)?;
    let mut brokered = Calls::new();
    for (call, ask) in BROKERED {
        let rules = match ask {
            CallKind::Listen if has_own_namespaces => continue,
            CallKind::MayWrite(at) => {
                vec![when(&[(at.next() as u8, MaskedEq(libc::W_OK as u64), libc::W_OK)])?]
            }
            _ => Vec::new(),
        };
        brokered.insert(*call, rules);
    }
    // seccompiler has no name for the action that we need.
    let mut program = compile(brokered, SeccompAction::Trace(0))?;
    for step in program.iter_mut().filter(|it| (it.code, it.k) == (RETURN, libc::SECCOMP_RET_TRACE)) {
        step.k = libc::SECCOMP_RET_USER_NOTIF;
    }
    Ok(sys::seccomp::listen(&program)?)
}

const RETURN: u16 = (libc::BPF_RET | libc::BPF_K) as u16;

fn compile(calls: Calls, action: SeccompAction) -> Result<BpfProgram> {
    const X32: u32 = 0x4000_0000;
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, action, std::env::consts::ARCH.try_into()?)?;
    // The x32 interface has the same calls under numbers from there on.
    let step = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    let without_x32 = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, X32),
        step(RETURN.into(), 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ];
    Ok(without_x32.into_iter().chain(BpfProgram::try_from(filter)?).collect())
}

/// Each condition is an argument's place, a comparison and a value.
fn when(conditions: &[(u8, SeccompCmpOp, i32)]) -> Result<SeccompRule> {
    let condition = |(argument, comparison, value): &(u8, SeccompCmpOp, i32)| {
        SeccompCondition::new(*argument, SeccompCmpArgLen::Dword, comparison.clone(), *value as u64)
    };
    Ok(SeccompRule::new(conditions.iter().map(condition).collect::<std::result::Result<_, _>>()?)?)
}

fn refused(has_own_namespaces: bool) -> Result<Calls> {
    // Only a stream has to be connected first, which is where the broker decides. By netlink it can list its addresses.
    let datagrams =
        || [SOCK_DGRAM, SOCK_RAW].map(|kind| when(&[(0, Ne, AF_NETLINK), (1, KIND, kind)])).into_iter();
    let mut sockets = vec![
        when(&[(0, Ne, AF_UNIX), (0, Ne, AF_INET), (0, Ne, AF_INET6), (0, Ne, AF_NETLINK)]),
        when(&[(0, Ne, AF_UNIX), (2, Ne, 0), (2, Ne, libc::IPPROTO_TCP)]),
        when(&[(0, Eq, AF_NETLINK), (2, Ne, libc::NETLINK_ROUTE)]),
    ];
    sockets.extend(datagrams());
    let other_kinds = (0..16).filter(|kind| ![SOCK_STREAM, SOCK_DGRAM, SOCK_RAW].contains(kind));
    sockets.extend(other_kinds.map(|kind| when(&[(0, Ne, AF_UNIX), (1, KIND, kind)])));
    let connecting = |flags| vec![when(&[(flags, MaskedEq(libc::MSG_FASTOPEN as u64), libc::MSG_FASTOPEN)])];
    let typing = [libc::TIOCSTI, libc::TIOCLINUX].map(|request| when(&[(1, Eq, request as _)]));
    let with_rules = [
        (libc::SYS_socket, sockets),
        (libc::SYS_socketpair, datagrams().chain([when(&[(0, Ne, AF_UNIX)])]).collect()),
        (libc::SYS_ioctl, typing.into()),
        (libc::SYS_sendto, connecting(3)),
        (libc::SYS_sendmsg, connecting(2)),
        (libc::SYS_sendmmsg, connecting(3)),
    ];
    // io_uring makes calls unseen, and the kernel's keyring is the person's.
    let mut always =
        vec![libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];
    if !has_own_namespaces {
        always.extend([
            libc::SYS_shmat,
            libc::SYS_shmctl,
            libc::SYS_msgsnd,
            libc::SYS_msgrcv,
            libc::SYS_msgctl,
            libc::SYS_mq_open,
        ]);
    }
    let all = with_rules.into_iter().chain(always.into_iter().map(|call| (call, Vec::new())));
    all.map(|(call, rules)| Ok((call, rules.into_iter().collect::<Result<_>>()?))).collect()
}
