//! Lines, JSON-RPC envelopes and strict JSON.

pub mod canonical;
pub mod framing;
mod id;
mod lines;
pub mod members;
mod message;
pub mod protocol;
pub mod scan;
pub mod strict;

pub use self::id::Id;
pub use self::lines::{LineBuffer, LineTooLong, MAX_LINE};
pub use self::message::{Cause, Message, Shape, Unreadable, read_line};

#[cfg(test)]
mod tests;
