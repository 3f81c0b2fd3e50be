//! One server in a config file, in whichever client's shape.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::lists::EntryNode;
use super::syntax::{Flaw, Kind, Member, Node};
use super::undo::Shape;
use super::{Location, Wrapper, header_from_variable, obstacle};
use crate::base::paths::in_user_home;
use crate::base::variables::fill_or_keep;
use crate::core::surface::Digest;
use crate::launch::runner::Target;
use crate::launch::upstream::CommandSpec;

pub const URL_KEYS: [&str; 4] = ["url", "httpUrl", "serverUrl", "http_url"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub project: Option<String>,
    pub transport: Transport,
    pub env: Vec<(String, String)>,
    /// A file from which the client sets more variables.
    pub env_file: Option<String>,
    pub cwd: Option<String>,
    /// The entry itself says that it is turned off.
    pub is_off: bool,
    /// The entry itself asks for its client's sandbox.
    pub(super) asks_for_sandbox: bool,
    pub extent: Completeness,
    /// Of all its other keys, in whichever order and format.
    pub(super) settings: Digest,
    /// Why putting the proxy in front of it would break it.
    pub obstacle: Option<String>,
}

/// How much an entry says of how its server is started, which matters where a client merges entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completeness {
    /// Only settings such as a time limit, for a server that is defined elsewhere.
    Nothing,
    Part,
    /// A command and all of its arguments.
    Whole,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Transport {
    /// The program and its arguments, with variables unexpanded.
    Command(Vec<String>),
    Remote {
        url: String,
        headers: Vec<(String, String)>,
        shape: Shape,
    },
    /// Why it cannot be read as either.
    Unknown(&'static str),
}

/// Where an entry's command is written.
pub enum CommandSyntax<'a> {
    Apart {
        holder: &'a Node,
        command: &'a Member,
        args: Option<&'a Member>,
    },
    /// One list, with the program first.
    Together(&'a Node),
}

pub struct Found<'a> {
    pub entry: Entry,
    pub spelling: Option<CommandSyntax<'a>>,
    /// The map that holds its command or its URL.
    pub holder: &'a Node,
}

pub fn read<'a>(site: &EntryNode<'a>, location: &Location) -> Result<Found<'a>, Flaw> {
    let node = site.node;
    let is_map = |inner: &&Node| !inner.members().is_empty();
    let nested = node.get("transport").filter(is_map).or(node.get("command").filter(is_map));
    let holder = nested.unwrap_or(node);
    node.require_unique_keys()?;
    holder.require_unique_keys()?;
    let field = |keys: &[&str]| keys.iter().find_map(|key| holder.get(key).or(node.get(key)));
    // These are Goose's words.
    let own_key = |key: &str| holder.member(key).filter(|_| location.sole_list().is_some());
    let url = field(&URL_KEYS).or(own_key("uri").map(|it| &it.value)).and_then(Node::text);
    let says_local = matches!(field(&["type"]).and_then(Node::text), Some("stdio" | "local"));
    let command =
        holder.member("command").or(own_key("cmd")).or(holder.member("path").filter(|_| nested.is_some()));
    let spelling = command.filter(|_| url.is_none() || says_local).map(|command| match command.value.kind {
        Kind::List { .. } => CommandSyntax::Together(&command.value),
        _ => CommandSyntax::Apart { holder, command, args: holder.member("args") },
    });
    let transport = match (&spelling, url) {
        _ if matches!(node.kind, Kind::Opaque(_)) || holder.get("<<").is_some() => {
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
            Transport::Remote {
                url: url.into(),
                headers: pairs(headers),
                shape: Shape { url_key, headers_key, kind },
            }
        }
        (None, None) if node.text().is_some() => {
            Transport::Unknown("it is one text, and no command with arguments")
        }
        (None, None) => Transport::Unknown("it has no command, as when an extension starts it"),
    };
    let [env_file, cwd] = ["envFile", "cwd"].map(|key| field(&[key]).and_then(Node::text).map(Into::into));
    let says = |key, value| node.get(key).and_then(Node::text) == Some(value);
    let extent = match &spelling {
        Some(CommandSyntax::Together(_) | CommandSyntax::Apart { args: Some(_), .. }) => Completeness::Whole,
        _ if obstacle::only_adjusts(node) => Completeness::Nothing,
        _ => Completeness::Part,
    };
    let entry = Entry {
        name: site.name.clone(),
        project: site.project.map(Into::into),
        obstacle: obstacle::of(&transport, node, holder, location),
        transport,
        env: pairs(field(&["env", "environment", "envs"])),
        env_file,
        cwd,
        is_off: says("disabled", "true") || says("enabled", "false"),
        asks_for_sandbox: says("sandboxEnabled", "true"),
        extent,
        settings: Digest::of_json(&settings_of(
            node,
            &["command", "args", "env", "type", "description", "note"],
        )),
    };
    Ok(Found { entry, spelling, holder })
}

/// What tells an entry from all others: its file, its project there, and its name.
pub type EntryPlace = (PathBuf, Option<String>, String);

impl Entry {
    pub fn place_in(&self, location: &Location) -> EntryPlace {
        (location.path.clone(), self.project.clone(), self.name.clone())
    }

    /// `only` has the names that a person gave, or is empty for all servers.
    pub fn is_among(&self, only: &[String]) -> bool {
        only.is_empty() || self.names().any(|name| only.contains(&name))
    }

    #[cfg(test)]
    pub fn sample(command: Vec<String>, env: Vec<(String, String)>) -> Self {
        let (name, transport, extent) = ("a".into(), Transport::Command(command), Completeness::Whole);
        Self {
            name,
            project: None,
            transport,
            env,
            env_file: None,
            cwd: None,
            is_off: false,
            asks_for_sandbox: false,
            extent,
            settings: Digest::default(),
            obstacle: None,
        }
    }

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
            None => (!wrapper.command.is_empty()).then(|| Target::of_command(wrapper.command)),
        };
        match &self.transport {
            Transport::Command(words) => {
                Wrapper::of(words).map_or_else(|| Some(Target::of_command(words.clone())), behind)
            }
            Transport::Remote { url, .. } => Some(Target::Url(url.clone())),
            Transport::Unknown(_) => None,
        }
    }

    /// The folder that its client works in.
    pub fn project_folder(&self, location: &Location) -> PathBuf {
        self.project.as_ref().map_or_else(|| location.project_folder(), Into::into)
    }

    /// The folder that its server starts in. A variable with no value here stays as it is written.
    pub fn working_folder(&self, project: &Path) -> PathBuf {
        project.join(in_user_home(fill_or_keep(self.cwd.as_deref().unwrap_or_default(), project).into()))
    }

    /// Where its program is looked for, as far as that can be told from here.
    pub fn launch_place(&self, location: &Location) -> CommandSpec {
        let env =
            self.env.iter().map(|(name, value)| (name.into(), location.passed_value(name, value))).collect();
        let cwd = Some(self.working_folder(&self.project_folder(location)));
        CommandSpec { env, cwd, ..CommandSpec::default() }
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

fn settings_of(node: &Node, except: &[&str]) -> Value {
    let members = node.members().iter().filter(|it| !except.contains(&it.key.as_str()));
    match &node.kind {
        Kind::Map { .. } => members.map(|it| (it.key.clone(), settings_of(&it.value, &[]))).collect(),
        Kind::List { items, .. } => items.iter().map(|item| settings_of(item, &[])).collect(),
        _ => node.text().into(),
    }
}

fn pairs(map: Option<&Node>) -> Vec<(String, String)> {
    let members = map.map(|map| map.seen_through().members()).unwrap_or_default();
    members
        .iter()
        .map(|member| (member.key.clone(), member.value.text().unwrap_or_default().into()))
        .collect()
}

impl<'a> CommandSyntax<'a> {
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
