//! Reads a command line: which program it runs and, for a package runner, which packages.

mod invocation;
mod package;
mod program;
mod table;

use std::ffi::OsString;

pub use self::invocation::Invocation;
pub use self::package::{Ecosystem, Package, Source, python_name};
pub use self::program::{is_script, may_hold_arguments, program_name, storable_name, without_prefix};
use crate::surface::{Digest, Launch};

pub fn words(command: &[OsString]) -> Vec<String> {
    command.iter().map(|word| word.to_string_lossy().into_owned()).collect()
}

/// A remote server's command is `--url` and its URL, so that it is named, pinned and locked like any other.
pub fn remote_command(url: &str) -> Vec<String> {
    vec!["--url".into(), url.into()]
}

pub fn remote_url(words: &[String]) -> Option<&str> {
    if let [option, url] = words { (option == "--url").then_some(url) } else { None }
}

/// Without the user and the password.
pub fn origin(url: &str) -> Option<String> {
    let (scheme, address) = url.split_once("://")?;
    let authority = address.split(['/', '\\', '?', '#']).next().unwrap_or_default();
    Some(format!("{scheme}://{}", authority.rsplit('@').next().unwrap_or_default()).to_lowercase())
}

/// Pins store this, so a different answer for the same words holds a server that has not changed.
pub fn launch_of(words: &[String]) -> Launch {
    if let Some(url) = remote_url(words) {
        return Launch { program: origin(url).unwrap_or_else(|| "(a URL)".into()), packages: Vec::new() };
    }
    let program = without_prefix(words).first().map(|program| storable_name(program)).unwrap_or_default();
    let mut packages = Vec::new();
    if let Some(Invocation { packages: known, unsure, .. }) = Invocation::of(words) {
        packages.extend(known.into_iter().map(|package| package.name));
        if !unsure.is_empty() {
            let names: Vec<_> = unsure.into_iter().map(|package| package.name).collect();
            packages.push(format!("(package with digest {})", Digest::of(names.join("\0")).short()));
        }
    }
    Launch { program, packages }
}

#[cfg(test)]
mod tests;
