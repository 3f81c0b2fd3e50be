//! Lines, JSON-RPC envelopes and strict JSON.

pub mod framing;
mod id;
mod lines;
pub mod members;
mod message;
pub mod protocol;
pub mod scan;
pub mod strict;

pub use id::Id;
pub use lines::{LineBuffer, LineTooLong, MAX_LINE};
pub use message::{Cause, Message, Shape, Unreadable, read_line};

#[cfg(test)]
mod tests;
