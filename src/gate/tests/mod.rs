//! The gate in memory, under a clock that the tests move.

mod interleavings;
mod listing;
mod modes;
mod narrowing;
mod opening;
mod pause;
mod recovery;
pub mod rig;
mod session;
