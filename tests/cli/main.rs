//! The commands, through the binary, in scratch homes.

mod commands;
mod concurrency;
mod configs;
mod controls;
mod ending;
mod layout;
mod lock;
mod proxy;
mod released;
#[cfg(feature = "remote")]
mod remote;
mod sandbox;
mod sdk;
mod world;
