//! Reaching a server.

mod cmd;
#[cfg(unix)]
pub mod pipe;
pub mod session_mark;
mod spec;
#[cfg(unix)]
pub mod supervisor;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use tokio::io::{AsyncRead, AsyncWrite};

pub use self::spec::{CommandSpec, Spec, UrlSpec, passes_clean_env};
#[cfg(unix)]
pub use self::unix::{Child, spawn};
#[cfg(windows)]
pub use self::windows::{Child, spawn, spawn_to_outlive_us};

pub type Input = Box<dyn AsyncRead + Unpin>;
pub type Output = Box<dyn AsyncWrite + Unpin>;

/// This program, to start a helper with. An upgrade can have replaced its file since it began, and Linux then
/// has the old one only under this name.
pub fn own_program() -> std::io::Result<std::path::PathBuf> {
    let own = std::env::current_exe()?;
    Ok(if cfg!(target_os = "linux") && !own.exists() { "/proc/self/exe".into() } else { own })
}

/// Here nothing ends a child with its parent.
#[cfg(unix)]
pub fn spawn_to_outlive_us(command: &mut std::process::Command) -> std::io::Result<std::process::Child> {
    command.spawn()
}

/// A running server.
pub struct Upstream {
    pub to_server: Output,
    pub from_server: FromServer,
    pub process: Process,
}

pub enum FromServer {
    Bytes(Input),
    /// A remote server's messages, with what its transport has to say.
    #[cfg(feature = "remote")]
    Events(tokio::sync::mpsc::Receiver<crate::core::gate::Event>),
}

impl Upstream {
    fn of(to_server: Output, from_server: Input, child: Child) -> Self {
        Self {
            to_server,
            from_server: FromServer::Bytes(from_server),
            process: Process::Child(Box::new(child)),
        }
    }
}

pub enum Process {
    Child(Box<Child>),
    /// The transport of a remote server. It ends by itself when its input closes.
    #[cfg(feature = "remote")]
    Task(tokio::task::JoinHandle<()>),
}

impl Process {
    pub fn terminate(&mut self) {
        match self {
            Self::Child(child) => child.terminate(),
            #[cfg(feature = "remote")]
            Self::Task(_) => {}
        }
    }

    pub fn kill(&mut self) {
        match self {
            Self::Child(child) => child.kill(),
            #[cfg(feature = "remote")]
            Self::Task(task) => task.abort(),
        }
    }

    pub async fn wait(&mut self) -> i32 {
        match self {
            Self::Child(child) => child.wait().await,
            #[cfg(feature = "remote")]
            Self::Task(task) => {
                let _ = task.await;
                0
            }
        }
    }
}
