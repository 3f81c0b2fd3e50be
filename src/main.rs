//! mcp-pin: launched in place of an MCP server, it lets the client read only what was approved.

mod advice;
mod change;
mod cli;
mod clients;
mod codepin;
mod exit;
mod gate;
mod git;
mod inventory;
mod keychain;
mod lockfile;
mod options;
mod proxy;
#[cfg(feature = "remote")]
mod remote;
mod review;
mod runner;
mod sandbox;
mod saved;
mod session;
mod store;
mod surface;
#[cfg(unix)]
mod sys;
mod text;
mod upstream;
mod wire;

fn main() {
    #[cfg(unix)]
    sys::use_builtin_name_services();
    let arguments: Vec<_> = std::env::args_os().collect();
    let status = match arguments.as_slice() {
        #[cfg(unix)]
        [_, role, rest @ ..] if role == upstream::supervisor::ARGUMENT => upstream::supervisor::run(rest),
        #[cfg(target_os = "linux")]
        [_, role, rest @ ..] if role == sandbox::confine::ARGUMENT => sandbox::confine::run(rest),
        [_, role, rest @ ..] if role == cli::demo::server::ARGUMENT => cli::demo::server::run(rest),
        [_, role, rest @ ..] if role == proxy::notices::ARGUMENT => proxy::notices::run(rest),
        [_, role, rest @ ..] if role == codepin::FIRST_TREE => codepin::first_tree_in_background(rest),
        [_, role, rest @ ..] if role == lockfile::INSTALL => lockfile::install_in_background(rest),
        [_, role, rest @ ..] if role == lockfile::data::HAND_BACK_LATER => {
            lockfile::data::hand_back_later(rest)
        }
        _ => cli::run(arguments),
    };
    std::process::exit(status);
}
