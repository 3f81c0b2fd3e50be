//! The work behind the commands. An operation returns a value, asks through an [`Approver`], and prints nothing.

pub mod audit;
mod context;
mod error;
pub mod log_entry;
pub mod report;
pub mod saved;

pub use self::context::Context;
pub use self::error::{Error, Outcome};
