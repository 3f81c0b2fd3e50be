//! One server's secrets, in the operating system's keychain and nowhere else.

use std::collections::BTreeSet;

use crate::base::advice::{Advice, Commands};
use crate::base::text::shell_word;
use crate::store::Server;

#[derive(Debug, thiserror::Error)]
pub enum KeychainError {
    #[cfg(feature = "keychain")]
    #[error("the keychain cannot be used ({0})")]
    Unavailable(String),
    /// There is one, and it is locked or its dialog was dismissed.
    #[cfg(feature = "keychain")]
    #[error("the keychain refused to be read ({0})")]
    Refused(String),
    #[cfg(feature = "keychain")]
    #[error("the keychain did not answer in time, and may be waiting for you in a dialog")]
    Silent,
    #[cfg(feature = "keychain")]
    #[error("the secret, or its name, is too long for this system's keychain")]
    TooLong,
    #[cfg(not(feature = "keychain"))]
    #[error("this mcp-pin was built without the `keychain` feature")]
    NotBuilt,
    #[error("the keychain has no secret {name} for {server}")]
    Missing { server: String, name: String },
}

impl Advice for KeychainError {
    fn next_step(&self, _: &Commands) -> String {
        match self {
            #[cfg(feature = "keychain")]
            Self::Unavailable(_) if cfg!(windows) => {
                "run this in a session on the desktop, which alone has a keychain".into()
            }
            #[cfg(feature = "keychain")]
            Self::Unavailable(_) | Self::Refused(_) if cfg!(target_os = "macos") => {
                "unlock it, or choose Always Allow in its dialog, and try again".into()
            }
            #[cfg(feature = "keychain")]
            Self::Unavailable(_) => "unlock it, or run a Secret Service such as gnome-keyring and let \
                the client pass DBUS_SESSION_BUS_ADDRESS on"
                .into(),
            #[cfg(feature = "keychain")]
            Self::Refused(_) => "unlock it, and start again".into(),
            #[cfg(feature = "keychain")]
            Self::Silent => "answer that dialog, on macOS with Always Allow, and start again".into(),
            #[cfg(feature = "keychain")]
            Self::TooLong => "give it to the server in another way, such as a file".into(),
            #[cfg(not(feature = "keychain"))]
            Self::NotBuilt => "install one that has it".into(),
            Self::Missing { server, name } => {
                format!("run `mcp-pin secret set {server} {}`", shell_word(name))
            }
        }
    }
}

type Result<T> = std::result::Result<T, KeychainError>;

/// Keychains cannot all be searched, so an item of its own lists a server's names.
pub fn names(server: &Server) -> Result<BTreeSet<String>> {
    Ok(system::read(server.id.as_str())?.unwrap_or_default().split_whitespace().map(Into::into).collect())
}

pub fn get(server: &Server, name: &str) -> Result<String> {
    system::read(&account(server, name))?
        .ok_or_else(|| KeychainError::Missing { server: server.handle().into(), name: name.into() })
}

pub fn set(server: &Server, name: &str, value: &str) -> Result<()> {
    // Listed first, so that no secret is ever there unlisted.
    relist(server, |names| _ = names.insert(name.into()))?;
    system::write(&account(server, name), Some(value))
}

pub fn remove(server: &Server, name: &str) -> Result<()> {
    system::write(&account(server, name), None)?;
    relist(server, |names| _ = names.remove(name))
}

/// On Windows it is in pieces, because an item there holds little. It is not among a server's listed secrets.
#[cfg(feature = "remote")]
pub fn read_long(server: &Server, name: &str) -> Result<Option<String>> {
    let pieces =
        (0..).map_while(|number| system::read(&account(server, &format!("{name}/{number}"))).transpose());
    Ok(Some(pieces.collect::<Result<String>>()?).filter(|text| !text.is_empty()))
}

/// An empty text removes it.
#[cfg(feature = "remote")]
pub fn write_long(server: &Server, name: &str, text: &str) -> Result<()> {
    let characters: Vec<_> = text.chars().collect();
    let mut pieces = characters.chunks(if cfg!(windows) { 1000 } else { usize::MAX }).map(String::from_iter);
    for item in (0..).map(|number| account(server, &format!("{name}/{number}"))) {
        match pieces.next() {
            None if system::read(&item)?.is_none() => break,
            piece => system::write(&item, piece.as_deref())?,
        }
    }
    Ok(())
}

fn relist(server: &Server, change: impl FnOnce(&mut BTreeSet<String>)) -> Result<()> {
    let mut names = names(server)?;
    change(&mut names);
    let list = Vec::from_iter(names).join(" ");
    system::write(server.id.as_str(), (!list.is_empty()).then_some(&list))
}

pub fn account(server: &Server, name: &str) -> String {
    format!("{}/{name}", server.id)
}

#[cfg(feature = "keychain")]
mod system {
    use std::io::{self, IsTerminal};
    use std::sync::{Mutex, PoisonError, mpsc};
    use std::thread::{self, JoinHandle};
    use std::time::Duration;

    use keyring::{Entry, Error};

    use super::{KeychainError, Result};

    /// Most clients give a server 20 seconds or more to start.
    const LIMIT: Duration = Duration::from_secs(15);
    const LIMIT_AT_A_TERMINAL: Duration = Duration::from_secs(120);

    /// A keychain that is locked, or on macOS does not know this binary, opens a dialog and waits for ever.
    fn in_time<T: Send + 'static>(visit: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        static GIVEN_UP: Mutex<Option<JoinHandle<()>>> = Mutex::new(None);
        let mut given_up = GIVEN_UP.lock().unwrap_or_else(PoisonError::into_inner);
        // Each visit would open one more dialog.
        if given_up.as_ref().is_some_and(|it| !it.is_finished()) {
            return Err(KeychainError::Silent);
        }
        let (answer, answers) = mpsc::channel();
        let visitor = thread::Builder::new().spawn(move || drop(answer.send(visit())));
        let visitor = visitor.map_err(|error| KeychainError::Unavailable(error.to_string()))?;
        let is_attended = io::stdin().is_terminal() || io::stdout().is_terminal();
        answers.recv_timeout(if is_attended { LIMIT_AT_A_TERMINAL } else { LIMIT }).unwrap_or_else(|_| {
            *given_up = Some(visitor);
            Err(KeychainError::Silent)
        })
    }

    fn entry(account: &str) -> Result<Entry> {
        Entry::store_status().as_ref().map_err(unavailable)?;
        Entry::new("mcp-pin", account).map_err(|error| unavailable(&error))
    }

    fn unavailable(error: &Error) -> KeychainError {
        KeychainError::Unavailable(error.to_string())
    }

    pub fn read(account: &str) -> Result<Option<String>> {
        let account = account.to_owned();
        in_time(move || match entry(&account)?.get_password() {
            Err(Error::NoEntry) => Ok(None),
            // It has no dialog, and a session over SSH has no keychain.
            Err(error) if cfg!(windows) => Err(unavailable(&error)),
            read => read.map(Some).map_err(|error| KeychainError::Refused(error.to_string())),
        })
    }

    /// `None` removes it.
    pub fn write(account: &str, value: Option<&str>) -> Result<()> {
        let (account, value) = (account.to_owned(), value.map(String::from));
        in_time(move || {
            let entry = entry(&account)?;
            match value.as_ref().map_or_else(|| entry.delete_credential(), |value| entry.set_password(value))
            {
                Err(Error::NoEntry) if value.is_none() => Ok(()),
                Err(Error::TooLong(..)) => Err(KeychainError::TooLong),
                written => written.map_err(|error| unavailable(&error)),
            }
        })
    }
}

#[cfg(not(feature = "keychain"))]
mod system {
    use super::{KeychainError, Result};

    pub fn read(_account: &str) -> Result<Option<String>> {
        Err(KeychainError::NotBuilt)
    }

    pub fn write(account: &str, _value: Option<&str>) -> Result<()> {
        read(account).map(drop)
    }
}
