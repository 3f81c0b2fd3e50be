//! The servers in a config file, in whichever client's shape.

use super::syntax::{Flaw, Kind, Member, Node};
use super::undo::Shape;
use super::{Wrapper, header_from_variable};
use crate::runner::Target;

/// Where clients keep their servers. `*` is any project.
const SERVER_LISTS: &[&[&str]] = &[
    &["mcpServers"],
    &["servers"],
    &["mcp_servers"],
    &["context_servers"],
    &["mcp"],
    &["mcp", "servers"],
    &["projects", "*", "mcpServers"],
];
const OWN_AUTHORIZATION: &[&str] = &[
    "oauth",
    "auth",
    "authProviderType",
    "apiKey",
    "headersHelper",
    "bearer_token_env_var",
    "env_http_headers",
    "oauth_resource",
    "scopes",
];
const URL_KEYS: [&str; 3] = ["url", "httpUrl", "serverUrl"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub project: Option<String>,
    pub transport: Transport,
    pub env: Vec<(String, String)>,
    /// A file from which the client sets more variables.
    pub env_file: Option<String>,
    pub cwd: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Transport {
    /// The program and its arguments, with variables unexpanded.
    Command(Vec<String>),
    Remote {
        url: String,
        headers: Vec<(String, String)>,
        shape: Shape,
        /// Why the proxy cannot stand in for the client here.
        obstacle: Option<&'static str>,
    },
    /// Why it cannot be read as either.
    Unknown(&'static str),
}

/// Where an entry's command is written.
pub enum Spelling<'a> {
    Apart {
        holder: &'a Node,
        command: &'a Member,
        args: Option<&'a Member>,
    },
    /// One list, with the program first.
    Together(&'a Node),
}

/// An entry, where its command is written, and the map that holds its command or its URL.
type Found<'a> = (Entry, Option<Spelling<'a>>, &'a Node);

pub fn entries(root: &Node) -> Result<Vec<Found<'_>>, Flaw> {
    let mut entries = Vec::new();
    for path in SERVER_LISTS {
        collect(root, path, None, &mut |name, project, node| {
            // `mcp` also holds settings, and in some clients the next level.
            let is_server =
                ["command", "type", "transport"].iter().chain(&URL_KEYS).any(|key| node.get(key).is_some());
            if is_server || *path != ["mcp"] {
                entries.push(read(name, project, node)?);
            }
            Ok(())
        })?;
    }
    Ok(entries)
}

fn collect<'a>(
    node: &'a Node,
    path: &[&str],
    project: Option<&'a str>,
    found: &mut impl FnMut(&str, Option<&str>, &'a Node) -> Result<(), Flaw>,
) -> Result<(), Flaw> {
    node.require_unique_keys()?;
    match (path, &node.kind) {
        (["*", rest @ ..], _) => {
            node.members().iter().try_for_each(|it| collect(&it.value, rest, Some(&it.key), found))
        }
        ([key, rest @ ..], _) => node.get(key).map_or(Ok(()), |inner| collect(inner, rest, project, found)),
        ([], Kind::List { items, .. }) => items.iter().enumerate().try_for_each(|(index, item)| {
            let name = item
                .get("name")
                .and_then(Node::text)
                .map_or_else(|| format!("server-{}", index + 1), Into::into);
            found(&name, project, item)
        }),
        ([], Kind::Opaque) => {
            Err(Flaw { at: node.span.start, cause: "the servers are a YAML anchor or alias".into() })
        }
        ([], _) => node.members().iter().try_for_each(|member| found(&member.key, project, &member.value)),
    }
}

fn read<'a>(name: &str, project: Option<&str>, node: &'a Node) -> Result<Found<'a>, Flaw> {
    let is_map = |inner: &&Node| !inner.members().is_empty();
    let nested = node.get("transport").filter(is_map).or(node.get("command").filter(is_map));
    let holder = nested.unwrap_or(node);
    node.require_unique_keys()?;
    holder.require_unique_keys()?;
    let field = |keys: &[&str]| keys.iter().find_map(|key| holder.get(key).or(node.get(key)));
    let url = field(&URL_KEYS).and_then(Node::text);
    let says_local = matches!(field(&["type"]).and_then(Node::text), Some("stdio" | "local"));
    let command = holder.member("command").or(holder.member("path").filter(|_| nested.is_some()));
    let spelling = command.filter(|_| url.is_none() || says_local).map(|command| match command.value.kind {
        Kind::List { .. } => Spelling::Together(&command.value),
        _ => Spelling::Apart { holder, command, args: holder.member("args") },
    });
    let transport = match (&spelling, url) {
        _ if matches!(node.kind, Kind::Opaque) || holder.get("<<").is_some() => {
            Transport::Unknown("it uses a YAML anchor or alias")
        }
        (Some(spelling), _) => spelling.words().map_or(
            Transport::Unknown("its command and arguments are not plain strings"),
            Transport::Command,
        ),
        (None, Some(url)) => {
            let headers = field(&["headers", "http_headers"])
                .or(node.get("requestOptions").and_then(|it| it.get("headers")));
            let key = |keys: &[&str], usual: &str| {
                keys.iter().find(|key| holder.get(key).is_some()).map_or(usual, |key| key).to_owned()
            };
            let (url_key, headers_key) =
                (key(&URL_KEYS, "url"), key(&["http_headers", "requestOptions"], "headers"));
            let kind = holder.get("type").and_then(Node::text).map(String::from);
            let has_more_options = holder
                .get("requestOptions")
                .is_some_and(|it| it.members().iter().any(|member| member.key != "headers"));
            let obstacle = if kind.as_deref().is_some_and(|kind| ["sse", "ws"].contains(&kind))
                || url.ends_with("/sse")
            {
                Some("it uses a transport other than Streamable HTTP")
            } else if has_more_options || OWN_AUTHORIZATION.iter().any(|key| node.get(key).is_some()) {
                Some("it has authorization settings of the client's own; write it with --url by hand")
            } else {
                None
            };
            Transport::Remote {
                url: url.into(),
                headers: pairs(headers),
                shape: Shape { url_key, headers_key, kind },
                obstacle,
            }
        }
        (None, None) => Transport::Unknown("it has no command, as when an extension starts it"),
    };
    let env = pairs(field(&["env", "environment"]));
    let [env_file, cwd] = ["envFile", "cwd"].map(|key| field(&[key]).and_then(Node::text).map(Into::into));
    Ok((
        Entry { name: name.into(), project: project.map(Into::into), transport, env, env_file, cwd },
        spelling,
        holder,
    ))
}

impl Entry {
    /// mcp-pin's part of the command, if the entry is wrapped.
    pub fn wrapper(&self) -> Option<Wrapper<'_>> {
        if let Transport::Command(words) = &self.transport { Wrapper::of(words) } else { None }
    }

    /// The name that it is pinned under, if it is wrapped and has one.
    pub fn pinned_name(&self) -> Option<String> {
        self.wrapper()?.options.value("--name").map(Into::into)
    }

    /// What a person may call it: its name in the config, and the one that it is pinned under.
    pub fn names(&self) -> impl Iterator<Item = String> {
        [self.name.clone()].into_iter().chain(self.pinned_name())
    }

    /// What the entry starts or connects to, without mcp-pin in front.
    pub fn target(&self) -> Option<Target> {
        let behind = |wrapper: Wrapper| match wrapper.options.value("--url") {
            Some(url) => Some(Target::Url(url.into())),
            None => (!wrapper.command.is_empty()).then(|| Target::Command(wrapper.command.to_vec())),
        };
        match &self.transport {
            Transport::Command(words) => {
                Wrapper::of(words).map_or_else(|| Some(Target::Command(words.clone())), behind)
            }
            Transport::Remote { url, .. } => Some(Target::Url(url.clone())),
            Transport::Unknown(_) => None,
        }
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.target(), Some(Target::Url(_)))
    }

    /// A remote server's headers, each as `--header` takes it.
    pub fn headers(&self) -> Vec<String> {
        match &self.transport {
            Transport::Command(words) => {
                Wrapper::of(words).map_or(Vec::new(), |Wrapper { options, .. }| {
                    options
                        .values("--header")
                        .map(Into::into)
                        .chain(options.values("--header-env").map(header_from_variable))
                        .collect()
                })
            }
            Transport::Remote { headers, .. } => {
                headers.iter().map(|(name, value)| format!("{name}: {value}")).collect()
            }
            Transport::Unknown(_) => Vec::new(),
        }
    }
}

fn pairs(map: Option<&Node>) -> Vec<(String, String)> {
    let members = map.map(Node::members).unwrap_or_default();
    members
        .iter()
        .map(|member| (member.key.clone(), member.value.text().unwrap_or_default().into()))
        .collect()
}

impl<'a> Spelling<'a> {
    /// The program's node and then each argument's.
    pub fn nodes(&self) -> Option<Vec<&'a Node>> {
        match self {
            Self::Together(list) => Some(list.items()?.iter().collect()),
            Self::Apart { command, args, .. } => {
                let arguments = args.map_or(Some(&[][..]), |args| args.value.items())?;
                Some([&command.value].into_iter().chain(arguments).collect())
            }
        }
    }

    fn words(&self) -> Option<Vec<String>> {
        let words: Vec<String> =
            self.nodes()?.into_iter().map(|node| node.text().map(Into::into)).collect::<Option<_>>()?;
        words.first().is_some_and(|program| !program.is_empty()).then_some(words)
    }
}
