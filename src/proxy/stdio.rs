//! Our own stdin and stdout as async streams.

#[cfg(unix)]
pub use self::unix::open;
use crate::launch::upstream::{Input, Output};

pub struct ClientStreams {
    pub input: Input,
    pub output: Output,
    pub hang_up: HangUp,
}

/// Tells that the client has closed its end of the input, without reading up to there.
pub enum HangUp {
    #[cfg(unix)]
    OfStdin,
    Unseen,
}

impl HangUp {
    pub async fn wait(&self) {
        match self {
            #[cfg(unix)]
            Self::OfStdin => unix::stdin_hangs_up().await,
            Self::Unseen => std::future::pending().await,
        }
    }
}

#[cfg(not(unix))]
pub fn open() -> (ClientStreams, [(); 0]) {
    let (input, output) = (Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout()));
    (ClientStreams { input, output, hang_up: HangUp::Unseen }, [])
}

/// Pipes and sockets are polled directly, at a third of the cost of tokio's threaded stdio. Files and
/// terminals cannot be.
#[cfg(unix)]
mod unix {
    use std::os::fd::{BorrowedFd, OwnedFd};
    use std::time::Duration;

    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    use rustix::fs::{FileType, OFlags, fcntl_getfl, fcntl_setfl, fstat};
    use rustix::stdio::{stderr, stdin, stdout};
    use tokio::net::unix::pipe::{Receiver, Sender};

    use super::{ClientStreams, HangUp, Input, Output};
    use crate::base::sys::widen_pipe;
    use crate::launch::upstream::pipe::PipeReader;

    const HANG_UP_INTERVAL: Duration = Duration::from_millis(200);
    /// A socket that is only shut down for writing reports no `HUP` on Linux.
    #[cfg(target_os = "linux")]
    const CLOSED: PollFlags = PollFlags::HUP.union(PollFlags::RDHUP);
    #[cfg(not(target_os = "linux"))]
    const CLOSED: PollFlags = PollFlags::HUP;

    /// It has to ask again and again: the runtime would only keep saying that there is input to read.
    pub async fn stdin_hangs_up() {
        loop {
            let mut asked = [PollFd::from_borrowed_fd(stdin(), PollFlags::IN | CLOSED)];
            if poll(&mut asked, Some(&Timespec::default())).is_ok() && asked[0].revents().intersects(CLOSED) {
                return;
            }
            tokio::time::sleep(HANG_UP_INTERVAL).await;
        }
    }

    /// Non-blocking mode is shared with whoever else has the descriptor, so it is put back at the end.
    pub struct RestoreModes(Vec<(BorrowedFd<'static>, OFlags)>);

    pub fn open() -> (ClientStreams, RestoreModes) {
        let mut modes = RestoreModes(Vec::new());
        let input: Input = match modes.unblock(stdin(), Receiver::from_owned_fd_unchecked) {
            Some((pipe, FileType::Fifo)) => Box::new(PipeReader(pipe)),
            Some((socket, _)) => Box::new(socket),
            None => Box::new(tokio::io::stdin()),
        };
        widen_pipe(stdout());
        let output: Output = match modes.unblock(stdout(), Sender::from_owned_fd_unchecked) {
            Some((pipe, _)) => Box::new(pipe),
            None => Box::new(tokio::io::stdout()),
        };
        (ClientStreams { input, output, hang_up: HangUp::OfStdin }, modes)
    }

    impl RestoreModes {
        fn unblock<T>(
            &mut self,
            stream: BorrowedFd<'static>,
            register: fn(OwnedFd) -> std::io::Result<T>,
        ) -> Option<(T, FileType)> {
            let file = fstat(stream).ok()?;
            let kind = FileType::from_raw_mode(file.st_mode);
            let pollable = matches!(kind, FileType::Fifo | FileType::Socket);
            // After `2>&1` the server's stderr would turn non-blocking too.
            let is_stderr =
                fstat(stderr()).is_ok_and(|it| (it.st_dev, it.st_ino) == (file.st_dev, file.st_ino));
            if !pollable || is_stderr {
                return None;
            }
            let mode = fcntl_getfl(stream).ok()?;
            let registered = register(stream.try_clone_to_owned().ok()?).ok()?;
            fcntl_setfl(stream, mode | OFlags::NONBLOCK).ok()?;
            self.0.push((stream, mode));
            Some((registered, kind))
        }
    }

    impl Drop for RestoreModes {
        fn drop(&mut self) {
            for (stream, mode) in self.0.iter().rev() {
                let _ = fcntl_setfl(stream, *mode);
            }
        }
    }
}
