//! The protocol and the comparison of definitions, as state machines with no I/O and no clock.

pub mod change;
pub mod gate;
pub mod session;
pub mod surface;
pub mod wire;
