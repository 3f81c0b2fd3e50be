//! The commands, through the binary, in scratch homes.

mod commands;
mod concurrency;
mod configs;
mod controls;
mod ending;
mod layout;
mod lock;
mod pause;
mod policy;
mod proxy;
mod released;
#[cfg(feature = "remote")]
mod remote;
mod review;
#[cfg(target_os = "linux")]
mod sandbox;
mod sdk;
#[cfg(unix)]
mod upgrade;
mod varying;
mod world;
