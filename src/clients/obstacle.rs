//! Why an entry would stop working if the proxy were put in front of it.
//!
//! A remote entry becomes a local one, so it is converted only if each of its keys is known to be safe.

use std::path::PathBuf;

use url::Url;
use wildmatch::WildMatch;

use super::entry::URL_KEYS;
use super::lists::is_remark;
use super::own_sandbox::OwnSandbox;
use super::row::PluginRegistry;
use super::syntax::{Format, Kind, Node, tree_of};
use super::undo::Shape;
use super::windows_start::needs_its_client;
use super::{Entry, Location, Machine, Transport};
use crate::base::advice::Problem;
use crate::base::text::{is_among, shorten};
use crate::base::variables::{expand, fill_or_keep, name_in_percent_signs, names_in};
use crate::launch::runner::{is_loopback, program_name};

/// Keys that every client which has them takes in a local entry too, and to the same effect.
const OF_ANY_TRANSPORT: &str = "name enabled disabled required timeout connectionTimeout startup_timeout_sec \
    startup_timeout_ms tool_timeout_sec alwaysLoad alwaysAllow autoApprove trust tools disabledTools includeTools \
    excludeTools include_tools exclude_tools enabled_tools disabled_tools default_tools_approval_mode \
    supports_parallel_tool_calls faviconUrl gallery version source";
const OWN_AUTHORIZATION: &str = "oauth auth authProviderType apiKey headersHelper http_headers_helper \
    bearer_token bearer_token_env_var env_http_headers oauth_resource scopes";
const HEADER_KEYS: [&str; 3] = ["headers", "http_headers", "requestOptions"];
const STREAMABLE_TYPES: [&str; 4] = ["http", "streamablehttp", "remote", "streamable"];
const NO_ORIGIN: &str =
    "its URL does not start with https://, or starts with a variable that has no value here";
const OTHER_TRANSPORT: &str = "it uses a transport other than Streamable HTTP";

fn suits_any_transport(key: &str) -> bool {
    is_among(key, OF_ANY_TRANSPORT) || is_remark(key)
}

/// Whether it says nothing of which program or URL the server is.
pub fn only_adjusts(node: &Node) -> bool {
    let is_setting = |key: &str| suits_any_transport(key) || is_among(key, "env environment env_vars cwd");
    !node.members().is_empty() && node.members().iter().all(|it| is_setting(&it.key))
}

/// `holder` is `node`, or the map within it that has the command or the URL.
pub fn of(transport: &Transport, node: &Node, holder: &Node, location: &Location) -> Option<String> {
    let register = location.plugin().and(location.row().plugins.as_ref()).map(|plugins| plugins.register);
    let is_elsewhere =
        |key: &&str| node.get(key).is_some_and(|it| !matches!(it.text(), Some("local" | "false")));
    match transport {
        Transport::Unknown(reason) => Some((*reason).into()),
        _ if register == Some(PluginRegistry::ClaudeDesktop) => {
            Some("its client may run it with a Node of its own".into())
        }
        _ if ["experimental_environment", "environment_id", "remote"].iter().any(is_elsewhere) => {
            Some("its client starts it on another machine".into())
        }
        Transport::Command(words) if location.client == Some("Cline") && is_bare_mcp_remote(words, holder) => {
            Some("Cline connects to its URL itself, with a login of its own; give the entry that `url` and the `type` streamableHttp in place of the command".into())
        }
        Transport::Command(_) => None,
        Transport::Remote { .. } if location.sole_list().is_some() => {
            Some("a remote entry of this file cannot be made a local one".into())
        }
        Transport::Remote { url, shape, headers } => {
            let mut values = headers.iter().map(|(_, value)| value).chain([url]);
            let in_values =
                values.find_map(|value| withheld_variable(value, location).or_else(|| placeholder(value)));
            in_values
                .or_else(|| filled_late(url, headers, location))
                .or(in_transport(url, shape, node, location).map(Into::into))
                .or_else(|| in_keys(shape, node, holder))
        }
    }
}

/// What its client does for an entry as it is, and would not do once it is wrapped.
pub fn setting_against_wrap(
    machine: &Machine,
    location: &Location,
    entry: &Entry,
    sandbox: &OwnSandbox,
) -> Option<Problem> {
    needs_its_client(machine, location, entry)
        .or_else(|| inherited_options(machine, location, entry))
        .or_else(|| sandbox.objection(entry))
}

/// Headers and the like that its client takes from another place, for remote entries alone.
fn inherited_options(machine: &Machine, location: &Location, entry: &Entry) -> Option<Problem> {
    let has_some = |path: &PathBuf| {
        tree_of(path)
            .is_some_and(|tree| tree.get("requestOptions").is_some_and(|it| !it.members().is_empty()))
    };
    let files = entry.is_remote().then(|| machine.find(location.row().request_options_from))?;
    let file = files.into_iter().find(has_some)?;
    Some(Problem::new(
        format!("as a local entry it would lose the `requestOptions` at the top of {}", file.display()),
        "write it by hand as `mcp-pin --name NAME --url URL`, with those options",
    ))
}

/// `npx -y mcp-remote URL`, with no option or variable.
fn is_bare_mcp_remote(words: &[String], holder: &Node) -> bool {
    let words = Vec::from_iter(words.iter().filter(|it| !["-y", "--yes"].contains(&it.as_str())));
    matches!(words[..], [runner, package, _] if program_name(runner).eq_ignore_ascii_case("npx") && package.split('@').next() == Some("mcp-remote"))
        && holder.get("env").is_none_or(|it| it.members().is_empty())
}

/// A project or a plugin could otherwise have the client's own credentials sent to any host.
fn withheld_variable(value: &str, location: &Location) -> Option<String> {
    let globs = location.row().kept_from_remote_servers.split_whitespace();
    let name = names_in(value)
        .find(|name| globs.clone().any(|it| WildMatch::new_case_insensitive(it).matches(name)))?;
    Some(format!(
        "its client keeps {} from remote servers, and would give it to a local entry",
        shorten(name, 60)
    ))
}

/// Grok Build, which also reads other clients' files, puts its session's id in a remote entry alone.
/// `${{ secrets.NAME }}` is Continue's, and works in any entry.
fn placeholder(value: &str) -> Option<String> {
    let has_one = value.replace("${{", "").contains("{{") || names_in(value).any(|it| it == "session_id");
    has_one.then(|| "it has a placeholder, such as {{session_id}}, that its client may fill in only for a remote server".into())
}

/// Its client judges by values too, so any variable may be one that it keeps back.
fn filled_late(url: &str, headers: &[(String, String)], location: &Location) -> Option<String> {
    if !location.row().fills_late_without_secrets {
        return None;
    }
    let values = || headers.iter().map(|(_, value)| value);
    let is_agents = Format::of(&location.path) == Format::FrontMatter;
    let in_agents = values().map(|it| location.header_with_braces(it)).chain([location.url_with_braces(url)]);
    let name =
        in_agents.filter(|_| is_agents).find_map(|it| names_in(&it).next().map(String::from)).or_else(
            || values().filter(|_| cfg!(windows)).find_map(|it| name_in_percent_signs(it)).map(String::from),
        )?;
    Some(format!(
        "its client may keep {} from a remote server, and would give it to a local entry",
        shorten(&name, 60)
    ))
}

fn in_transport(url: &str, shape: &Shape, node: &Node, location: &Location) -> Option<&'static str> {
    let is_streamable =
        |kind: &str| STREAMABLE_TYPES.contains(&kind.to_lowercase().replace(['-', '_'], "").as_str());
    let kinds = ["type", "transport", "transportType"].into_iter().filter_map(|key| node.get(key)?.text());
    if !kinds.chain(shape.kind.as_deref()).all(is_streamable) {
        return Some(OTHER_TRANSPORT);
    }
    let url = fill_or_keep(&location.url_with_braces(url), &location.project_folder()).to_lowercase();
    // A variable that is left gets its value when the server starts, and can stand for a port or for a name.
    let filled_with = |value: &str| Url::parse(&expand(&url, |_| Some(value.into())).ok()?).ok();
    let Some(url) = filled_with("x").or_else(|| filled_with("1")) else { return Some(NO_ORIGIN) };
    let steps = Vec::from_iter(url.path().split('/').filter(|step| !step.is_empty()));
    let last_step = steps.last().copied().unwrap_or_default();
    let says_sse = last_step.split(['-', '_', '.']).any(|word| word == "sse")
        || (last_step != "mcp" && steps.contains(&"sse"))
        || url.query_pairs().any(|(_, value)| value == "sse");
    match url.scheme() {
        "ws" | "wss" => Some(OTHER_TRANSPORT),
        _ if says_sse => Some(OTHER_TRANSPORT),
        "http" if !is_loopback(&url) => Some("it is plain http to another host, which mcp-pin refuses"),
        "http" | "https" => None,
        _ => Some(NO_ORIGIN),
    }
}

fn in_keys(shape: &Shape, node: &Node, holder: &Node) -> Option<String> {
    let is_nested = !std::ptr::eq(node, holder);
    let is_converted =
        |key: &str| ["type", shape.url_key.as_str(), shape.headers_key.as_str()].contains(&key);
    let inner = holder.members().iter().map(|it| it.key.as_str()).filter(|key| !is_converted(key));
    let outer =
        node.members().iter().map(|it| it.key.as_str()).filter(|&key| is_nested && key != "transport");
    let options = holder.get("requestOptions").map(Node::members).unwrap_or_default().iter();
    let options = options.map(|it| it.key.as_str()).filter(|&key| key != "headers");
    if let Some(key) = inner.chain(outer).filter(|key| !suits_any_transport(key)).chain(options).next() {
        let why = match key {
            _ if is_among(key, OWN_AUTHORIZATION) => "is a login setting that only its client has",
            _ if URL_KEYS.contains(&key) || HEADER_KEYS.contains(&key) => "stands beside another of its kind",
            _ => "could be lost, or refused by its client, in a local entry",
        };
        return Some(format!("its `{}` {why}", shorten(key, 40)));
    }
    let headers = holder
        .get(&shape.headers_key)
        .map(|it| it.get("headers").filter(|_| shape.headers_key == "requestOptions").unwrap_or(it))?;
    let is_plain = matches!(headers.kind, Kind::Map { .. } | Kind::Null)
        && headers.members().iter().all(|it| it.value.text().is_some());
    (!is_plain).then(|| "its headers are not plain strings".into())
}
