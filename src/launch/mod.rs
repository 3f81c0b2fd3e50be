//! Reaching a server: reading its command line, starting it, confining it, or connecting to its URL.

pub mod entry_point;
pub mod keychain;
#[cfg(feature = "remote")]
pub mod remote;
pub mod runner;
pub mod sandbox;
pub mod secrets;
pub mod upstream;
