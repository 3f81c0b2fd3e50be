//! The gate in memory, under a clock that the tests move.

mod background;
mod content;
mod interleavings;
mod listing;
mod modes;
mod narrowing;
mod opening;
mod pause;
mod prompts;
mod recovery;
pub mod rig;
mod session;
