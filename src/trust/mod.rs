//! What is approved for a server, in a person's pin or a team's lock, and whether the server may run.
//!
//! Every command and the proxy first [`resolve`] a server. [`admit`] then decides on its start, and runs nothing.

pub mod code_pin;
mod identity;
pub mod lock;
pub mod review;

pub use self::identity::{identity_of, unnamed_server};
