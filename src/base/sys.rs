//! The system calls that have no safe wrapper. No other module may use `unsafe`, but for its twin for Windows.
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

/// All but the standard three. Call it before this process has opened any file of its own.
pub fn close_inherited_files() {
    let listed = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let numbers: Vec<RawFd> = listed.filter_map(|it| it.file_name().to_str()?.parse().ok()).collect();
    numbers.into_iter().filter_map(adopt).for_each(drop);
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

/// Lets a large message through in fewer turns, where the system allows it. Wider is slower:
/// reader and writer take turns at a pipe's lock.
pub fn widen_pipe(_pipe: BorrowedFd) {
    #[cfg(target_os = "linux")]
    {
        const WIDTH: usize = 256 << 10;
        if rustix::pipe::fcntl_getpipe_size(_pipe).is_ok_and(|size| size < WIDTH) {
            let _ = rustix::pipe::fcntl_setpipe_size(_pipe, WIDTH);
        }
    }
}

/// Has glibc keep freed memory until [`release_unused_memory`]. Faulting fresh pages in for each large
/// message takes longer than reading it.
pub fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: mallopt only stores a number, under the allocator's own lock.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 64 << 20);
    }
}

pub fn release_unused_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: malloc_trim touches only memory that is free, under the allocator's own lock.
    unsafe {
        libc::malloc_trim(0);
    }
    #[cfg(target_os = "linux")]
    release_code();
}

/// Unmaps the pages of code and constants, the program's and its libraries'. The system maps them in blocks, so a start brings in
/// megabytes that a session never uses again. What it does use comes back from the file cache.
#[cfg(target_os = "linux")]
fn release_code() {
    let maps = std::fs::read_to_string("/proc/self/smaps").unwrap_or_default();
    for range in as_in_their_files(&maps) {
        // SAFETY: the pages cannot be written and none differs from its file, so they read the same afterwards.
        unsafe { libc::madvise(range.start as _, range.len(), libc::MADV_DONTNEED) };
    }
}

/// The read-only mappings of files that have no page of their own, such as a loader or a debugger leaves.
#[cfg(target_os = "linux")]
fn as_in_their_files(smaps: &str) -> Vec<std::ops::Range<usize>> {
    let (mut found, mut mapping) = (Vec::new(), None);
    for line in smaps.lines() {
        let mut fields = line.split_ascii_whitespace();
        match (fields.next().unwrap_or_default(), fields.next()) {
            ("Anonymous:" | "Swap:", size) if size != Some("0") => mapping = None,
            ("VmFlags:", _) => found.extend(mapping.take()),
            (range, Some("r--p" | "r-xp")) if line.contains(" /") => {
                let address = |hex| usize::from_str_radix(hex, 16).ok();
                mapping = range.split_once('-').and_then(|(start, end)| Some(address(start)?..address(end)?));
            }
            _ => {}
        }
    }
    found
}

/// Keeps a static glibc from loading the system's name-service modules, which were built for another glibc.
pub fn use_builtin_name_services() {
    #[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
    {
        unsafe extern "C" {
            fn __nss_configure_lookup(
                database: *const libc::c_char,
                services: *const libc::c_char,
            ) -> libc::c_int;
        }
        for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files"), (c"services", c"files")]
        {
            // SAFETY: it only reads the two strings, and is called before there is another thread.
            unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
        }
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
pub mod seccomp {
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

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[test]
    fn only_what_can_be_read_again_from_a_file_is_released() {
        let mapping = |head: &str, own: u32, swapped: u32| {
            format!("{head}\nAnonymous: {own} kB\nSwap: {swapped} kB\nVmFlags: rd\n")
        };
        let smaps = [
            mapping("1000-2000 r-xp 0 fe:00 7 /bin/a", 0, 0),
            mapping("2000-3000 r--p 0 fe:00 7 /bin/a", 4, 0),
            mapping("3000-4000 r--p 0 fe:00 7 /bin/a", 0, 4),
            mapping("4000-5000 rw-p 0 fe:00 7 /bin/a", 0, 0),
            mapping("5000-6000 r-xp 0 00:00 0 [vdso]", 0, 0),
            mapping("6000-7000 r--p 0 fe:00 8 /lib/b", 0, 0),
        ];
        assert_eq!(super::as_in_their_files(&smaps.concat()), [0x1000..0x2000, 0x6000..0x7000]);
    }
}
