//! The commands, through the binary, in scratch homes.

#[cfg(unix)]
mod admission;
mod agent;
mod app_pages;
#[cfg(all(target_os = "linux", feature = "code-review"))]
mod code_review;
mod commands;
mod concurrency;
mod configs;
mod content;
mod controls;
mod defaults;
mod ending;
mod evidence;
#[cfg(unix)]
mod first_tree;
mod history;
#[cfg(unix)]
mod install;
mod layout;
mod lock;
#[cfg(unix)]
mod machine;
mod other_mcp_pin;
#[cfg(target_os = "linux")]
mod overview;
mod pause;
mod plugins;
mod policy;
mod proxy;
mod rejection;
mod released;
#[cfg(feature = "remote")]
mod remote;
mod repository;
#[cfg(target_os = "linux")]
mod review;
mod sandbox;
mod sdk;
#[cfg(target_os = "linux")]
mod terminal;
#[cfg(unix)]
mod upgrade;
mod varying;
mod watch;
mod world;
