//! What a launch runs, apart from its version and its arguments.

use serde_json::json;

use crate::clients::Entry;
use crate::core::surface::Digest;
use crate::launch::entry_point::{main_code, script_in};
use crate::launch::runner::{Target, origin};
use crate::launch::upstream::Spec;
use crate::store::{Identity, Server};

/// Packages that are no server, and run a script that is one.
const SCRIPT_RUNNERS: [&str; 10] =
    ["tsx", "ts-node", "vite-node", "esno", "jiti", "node", "bun", "deno", "fastmcp", "mcp"];

/// The server that this is, unless it is given a name.
pub fn unnamed_server(spec: &Spec) -> Server {
    match spec {
        Spec::Command(spec) => Server::unnamed(&spec.command),
        Spec::Url(_) => Server::unnamed(spec.target().stored_words()),
    }
}

/// `None` where the command does not show that, as for a shell's string that names no package.
pub fn identity_of(spec: &Spec, target: &Target) -> Option<Identity> {
    let Spec::Command(spec) = spec else {
        let url = target.url()?.split(['?', '#']).next()?;
        let path = url.split_once("://")?.1.split_once('/').unwrap_or_default().1;
        return Some(Identity {
            digest: Digest::of_json(&json!([origin(url), path])),
            is_its_packages: false,
        });
    };
    // A bridge to another host is another server.
    let urls =
        target.command().iter().filter(|word| word.starts_with("http://") || word.starts_with("https://"));
    let (hosts, launch): (Vec<_>, _) = (urls.filter_map(|url| origin(url)).collect(), target.launch());
    let packages = [launch.packages, launch.behind].concat();
    let runs_a_script = |package: &String| SCRIPT_RUNNERS.contains(&package.as_str());
    let code = if packages.is_empty() {
        Some(main_code(spec)?)
    } else {
        script_in(spec).filter(|_| packages.iter().any(runs_a_script))
    };
    let is_its_packages = code.is_none() && hosts.is_empty();
    Some(Identity { digest: Digest::of_json(&json!([packages, code, hosts])), is_its_packages })
}

/// What the proxy takes this entry for.
pub fn server_of(entry: &Entry) -> Server {
    let unnamed = || Server::unnamed(entry.target().iter().flat_map(Target::stored_words));
    entry.pinned_name().as_deref().map_or_else(unnamed, Server::named)
}
