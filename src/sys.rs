//! The system calls that have no safe wrapper. No other module may use `unsafe`.
#![allow(unsafe_code)]

use std::os::fd::{BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::process::Command;

/// Takes ownership of a descriptor that the parent left open for us. Call it before opening any file.
pub fn adopt(descriptor: RawFd) -> Option<OwnedFd> {
    // SAFETY: F_GETFD only asks whether the number is open.
    let open = descriptor > 2 && unsafe { libc::fcntl(descriptor, libc::F_GETFD) } != -1;
    // SAFETY: it is open, it is none of the standard three, and nothing in this process has opened it.
    open.then(|| unsafe { OwnedFd::from_raw_fd(descriptor) })
}

pub fn ignore_stop_signals() {
    for signal in [libc::SIGTERM, libc::SIGINT, libc::SIGHUP] {
        // SAFETY: ignoring a signal runs no code of ours.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
}

/// Has Linux kill the child if the thread that spawned it ends.
#[cfg(target_os = "linux")]
pub fn die_with_parent(command: &mut Command) {
    use rustix::process::{Signal, set_parent_process_death_signal};
    use std::os::unix::process::CommandExt;
    // SAFETY: the hook makes one system call and allocates nothing.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
}

#[cfg(not(target_os = "linux"))]
pub fn die_with_parent(_command: &mut Command) {}

/// Lets a large message cross a pipe in fewer turns, where the system allows it. Wider is slower:
/// reader and writer take turns at a pipe's lock.
pub fn widen_pipe(_pipe: BorrowedFd) {
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(_pipe, 256 << 10);
}

/// Has glibc keep freed memory until [`release_freed_memory`]. Faulting fresh pages in for each large
/// message takes longer than reading it.
pub fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: mallopt only stores a number, under the allocator's own lock.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 64 << 20);
    }
}

pub fn release_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: malloc_trim touches only memory that is free, under the allocator's own lock.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Unmaps the pages of this program's own code and constants. The system maps them in blocks, so a start brings in
/// megabytes that a session never uses again. What it does use comes back from the file cache.
pub fn release_used_code() {
    #[cfg(target_os = "linux")]
    {
        unsafe extern "C" fn release(program: *mut libc::dl_phdr_info, _: usize, _: *mut libc::c_void) -> libc::c_int {
            // SAFETY: the loader passes a valid record, with that many segments, for the length of this call.
            let (base, segments) = unsafe {
                ((*program).dlpi_addr, std::slice::from_raw_parts((*program).dlpi_phdr, (*program).dlpi_phnum.into()))
            };
            let page = rustix::param::page_size();
            for segment in segments.iter().filter(|it| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_W == 0) {
                let start = (base + segment.p_vaddr) as usize;
                let (start, end) = (start.next_multiple_of(page), (start + segment.p_filesz as usize) / page * page);
                // SAFETY: these whole pages are mapped from the file and never written, so they read the same after.
                unsafe { libc::madvise(start as _, end.saturating_sub(start), libc::MADV_DONTNEED) };
            }
            // The program comes first, and its libraries are left alone.
            1
        }
        // SAFETY: the callback keeps no pointer, and is given none of ours.
        unsafe { libc::dl_iterate_phdr(Some(release), std::ptr::null_mut()) };
    }
}

#[cfg(target_os = "linux")]
fn checked(status: libc::c_long) -> std::io::Result<()> {
    if status < 0 { Err(std::io::Error::last_os_error()) } else { Ok(()) }
}

#[cfg(target_os = "linux")]
pub fn unshare_user_network_and_ipc() -> std::io::Result<()> {
    // SAFETY: none of these flags changes which descriptors or memory this process has.
    checked(unsafe { libc::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNET | libc::CLONE_NEWIPC) }.into())
}

/// A new network's loopback interface starts out down.
#[cfg(target_os = "linux")]
pub fn raise_loopback(second_address: std::net::Ipv4Addr) -> std::io::Result<()> {
    use std::os::fd::AsRawFd;

    use rustix::net::{AddressFamily, SocketType, socket};
    let socket = socket(AddressFamily::INET, SocketType::STREAM, None)?;
    let set = |what: libc::c_ulong, request: &libc::ifreq| {
        // SAFETY: both requests read one ifreq, which outlives the call.
        checked(unsafe { libc::ioctl(socket.as_raw_fd(), what as _, request) }.into())
    };
    // SAFETY: an ifreq is plain data, for which all zeros is valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as _));
    request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
    set(libc::SIOCSIFFLAGS, &request)?;
    // With only 127.0.0.1, the C library takes the machine to have no IPv4, and resolves no name to it.
    let mut address = libc::sockaddr { sa_family: libc::AF_INET as _, sa_data: [0; 14] };
    address.sa_data[2..6].copy_from_slice(&second_address.octets().map(|byte| byte as _));
    request.ifr_name[2..4].copy_from_slice(&b":1".map(|byte| byte as _));
    request.ifr_ifru.ifru_addr = address;
    set(libc::SIOCSIFADDR, &request)
}

/// A file that a client left open would be a way past the sandbox.
#[cfg(target_os = "linux")]
pub fn close_other_files_on_exec() -> std::io::Result<()> {
    // SAFETY: with this flag nothing is closed until this process is replaced.
    checked(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) })
}

/// The system calls of a sandboxed process that wait for an answer from outside.
#[cfg(target_os = "linux")]
pub mod notices {
    use std::io;
    use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};

    use super::checked;

    /// Applies a filter for good, and returns the listener on which its notices arrive.
    pub fn listen(filter: &[seccompiler::sock_filter]) -> io::Result<OwnedFd> {
        let len = u16::try_from(filter.len()).map_err(io::Error::other)?;
        let program = libc::sock_fprog { len, filter: filter.as_ptr().cast_mut().cast() };
        // A call that has been taken up is not interrupted, so it is never carried out twice.
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        // SAFETY: the kernel only reads the program, whose instructions have its own layout and outlive the call.
        let listener =
            unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) };
        checked(listener)?;
        // SAFETY: the call has just opened it.
        Ok(unsafe { OwnedFd::from_raw_fd(listener as RawFd) })
    }

    /// Has the caller and the listener hand one processor back and forth, where the system can.
    pub fn hurry(listener: BorrowedFd) {
        // SAFETY: this request takes a number, and no pointer.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, 1_u64) };
    }

    pub fn receive(listener: BorrowedFd) -> io::Result<libc::seccomp_notif> {
        // SAFETY: it is plain data, for which all zeros is valid.
        let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: this request writes one notice, which outlives the call.
        let status =
            unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice) };
        checked(status.into())?;
        Ok(notice)
    }

    pub fn still_waits(listener: BorrowedFd, id: u64) -> bool {
        // SAFETY: this request reads one id, which outlives the call.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &id) == 0 }
    }

    pub fn answer(listener: BorrowedFd, answer: &libc::seccomp_notif_resp) -> io::Result<()> {
        // SAFETY: this request reads one answer, which outlives the call.
        checked(unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, answer) }.into())
    }

    pub fn answer_with_file(listener: BorrowedFd, answer: &libc::seccomp_notif_addfd) -> io::Result<()> {
        // SAFETY: this request reads one answer, which outlives the call, and only copies the descriptor in it.
        checked(unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, answer) }.into())
    }
}
