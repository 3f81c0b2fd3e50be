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
            Self::Unavailable(_) => {
                "unlock it; on Linux, run a Secret Service such as gnome-keyring and let \
                the client pass DBUS_SESSION_BUS_ADDRESS on"
                    .into()
            }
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
    use keyring::{Entry, Error};

    use super::{KeychainError, Result};

    fn entry(account: &str) -> Result<Entry> {
        Entry::store_status().as_ref().map_err(unavailable)?;
        Entry::new("mcp-pin", account).map_err(|error| unavailable(&error))
    }

    fn unavailable(error: &Error) -> KeychainError {
        KeychainError::Unavailable(error.to_string())
    }

    pub fn read(account: &str) -> Result<Option<String>> {
        match entry(account)?.get_password() {
            Err(Error::NoEntry) => Ok(None),
            read => read.map(Some).map_err(|error| unavailable(&error)),
        }
    }

    /// `None` removes it.
    pub fn write(account: &str, value: Option<&str>) -> Result<()> {
        let entry = entry(account)?;
        match value.map_or_else(|| entry.delete_credential(), |value| entry.set_password(value)) {
            Err(Error::NoEntry) if value.is_none() => Ok(()),
            written => written.map_err(|error| unavailable(&error)),
        }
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
