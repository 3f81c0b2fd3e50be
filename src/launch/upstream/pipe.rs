//! Reads a pipe with one system call for each message.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, ReadBuf};
use tokio::net::unix::pipe::Receiver;

/// tokio reads until it is told that nothing is left, as a socket needs. On Linux a pipe gives all that it has.
pub struct PipeReader(pub Receiver);

impl AsyncRead for PipeReader {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        ready!(Pin::new(&mut self.0).poll_read(context, buffer))?;
        if cfg!(target_os = "linux") && (1..room).contains(&buffer.remaining()) {
            // This marks it as empty. That its writer has closed it is never forgotten.
            let _ = self.0.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
        }
        Poll::Ready(Ok(()))
    }
}
