//! Reads the policy files: TOML whose keys are the proxy's long options.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fs, io};

use toml_edit::{Document, Item, Key, Value};

use super::definition::{Arity, OptionInfo, option_names};
use super::layer::Choice;
use super::lock_layer::NOT_IN_A_LOCK;
use super::project::{ProjectScope, SERVER_KEYS, TOP_KEYS};
use super::{Layer, ListingSettings, Options, OptionsError};
use crate::base::text::{decode, did_you_mean, line_after, position, shorten};
use crate::packages::{DenyList, DenyRule};
use crate::store::Store;

/// Only an administrator can create either. No variable leads to it, for that could lead away from it.
const MACHINE: &str =
    if cfg!(windows) { r"C:\Program Files\mcp-pin\policy.toml" } else { "/etc/mcp-pin/policy.toml" };
/// What a person declares about a server, for the report.
const NOTES: [&str; 4] = ["owner", "review", "credential-scope", "monitoring"];
/// These say which server it is and where its pin is, before any policy can be found.
const ONLY_IN_AN_ENTRY: [&str; 5] = ["name", "url", "header", "header-env", "home"];
const ONLY_IN_A_PROJECT: &str = "only a project's mcp-pin.toml can say that";

#[derive(Default)]
pub struct Policies {
    pub(super) machine: Policy,
    pub(super) user: Policy,
}

/// A file that does not exist is an empty one.
#[derive(Default)]
pub(super) struct Policy {
    pub path: PathBuf,
    pub defaults: Table,
    pub servers: BTreeMap<String, Table>,
    pub denied: DenyList,
    pub scope: ProjectScope,
}

#[derive(Default)]
pub(super) struct Table {
    pub layer: Layer,
    /// The line that sets each option.
    pub lines: BTreeMap<String, usize>,
    pub notes: BTreeMap<String, String>,
    pub reading: ListingSettings,
}

impl Policies {
    /// Without a store there is only the machine's.
    pub fn read(store: Option<&Store>) -> Result<Self, OptionsError> {
        let read = |path: &Path| Policy::parse(path, &read_text(path)?.unwrap_or_default());
        let user = store.map(|store| read(&store.policy_path()));
        Ok(Self { machine: read(MACHINE.as_ref())?, user: user.transpose()?.unwrap_or_default() })
    }

    /// The files that [`Self::read`] reads.
    pub fn paths(store: &Store) -> [PathBuf; 2] {
        [MACHINE.into(), store.policy_path()]
    }

    pub fn denied(&self) -> DenyList {
        self.machine.denied.clone().and(&self.user.denied)
    }

    /// Each name that has a table, with its file.
    pub fn named_servers(&self) -> impl Iterator<Item = (&str, &Path)> {
        [&self.machine, &self.user]
            .into_iter()
            .flat_map(|policy| policy.servers.keys().map(|name| (name.as_str(), policy.path.as_path())))
    }
}

pub(super) fn read_text(path: &Path) -> Result<Option<String>, OptionsError> {
    let failed = |line, cause: String| OptionsError::Policy { path: path.into(), line, cause };
    let is_absent = |error: &io::Error| {
        matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) && !path.is_symlink()
    };
    match fs::read(path) {
        Ok(bytes) => decode(&bytes).map(Some).map_err(|error| failed(Some(error.line), error.to_string())),
        Err(error) if is_absent(&error) => Ok(None),
        Err(error) => Err(failed(None, format!("it cannot be read: {error}"))),
    }
}

impl Policy {
    pub fn parse(path: &Path, text: &str) -> Result<Self, OptionsError> {
        Self::parse_as(path, text, false)
    }

    pub fn parse_as(path: &Path, text: &str, is_projects: bool) -> Result<Self, OptionsError> {
        let (file, mut policy) =
            (File { path, text, is_projects }, Self { path: path.into(), ..Self::default() });
        let document = Document::parse(text).map_err(|error| file.flaw(error.span(), error.message()))?;
        for (key, item) in members(document.as_item()) {
            match key.get() {
                "defaults" => policy.defaults = file.table(key, item, true)?,
                "servers" if item.is_table_like() => {
                    for (name, item) in members(item) {
                        policy.servers.insert(name.get().into(), file.table(name, item, false)?);
                    }
                }
                "deny" => policy.denied = file.denied(key, item)?,
                name if TOP_KEYS.contains(&name) => {
                    let taken =
                        if is_projects { policy.scope.take(name, item) } else { Err(ONLY_IN_A_PROJECT) };
                    taken.map_err(|rule| file.wrong(key, rule))?;
                }
                name if OptionInfo::find(name).is_some()
                    || [&NOTES[..], &SERVER_KEYS, &["servers"]].concat().contains(&name) =>
                {
                    return Err(file.flaw(key.span(), "options go under [defaults] or [servers.NAME]"));
                }
                _ => {
                    return Err(
                        file.unknown(key, &[&["defaults", "servers", "deny"][..], &TOP_KEYS].concat())
                    );
                }
            }
        }
        Ok(policy)
    }

    /// The weakest first.
    pub fn notes(&self, name: Option<&str>) -> impl Iterator<Item = (String, String)> {
        let tables = [&self.defaults].into_iter().chain(name.and_then(|name| self.servers.get(name)));
        tables.flat_map(|table| table.notes.clone())
    }
}

/// A text, and where it is in its file.
type Placed<'a> = (&'a str, Option<Range<usize>>);

/// One text, or a list of them.
pub(super) fn texts_in(item: &Item) -> Result<Vec<Placed<'_>>, &'static str> {
    let values =
        item.as_array().map_or_else(|| Vec::from_iter(item.as_value()), |items| items.iter().collect());
    let texts: Option<_> = values.into_iter().map(|value| Some((value.as_str()?, value.span()))).collect();
    texts.filter(|_| item.is_value()).ok_or("give a list of texts in quotes")
}

fn members(item: &Item) -> impl Iterator<Item = (&Key, &Item)> {
    let table = item.as_table_like();
    table.into_iter().flat_map(|table| table.iter().filter_map(|(name, _)| table.get_key_value(name)))
}

struct File<'a> {
    path: &'a Path,
    text: &'a str,
    is_projects: bool,
}

impl File<'_> {
    fn line(&self, span: Option<Range<usize>>) -> usize {
        line_after(self.text.as_bytes().get(..span.unwrap_or_default().start).unwrap_or_default())
    }

    fn flaw(&self, span: Option<Range<usize>>, cause: impl Into<String>) -> OptionsError {
        OptionsError::Policy { path: self.path.into(), line: Some(self.line(span)), cause: cause.into() }
    }

    fn unknown(&self, key: &Key, known: &[&str]) -> OptionsError {
        let hint = did_you_mean(&key.get().to_lowercase(), known);
        self.flaw(key.span(), format!("there is no key \"{}\"{hint}", shorten(key.get(), 24)))
    }

    fn wrong(&self, key: &Key, rule: &str) -> OptionsError {
        self.flaw(key.span(), format!("{} is wrong: {rule}", key.get()))
    }

    fn denied(&self, key: &Key, item: &Item) -> Result<DenyList, OptionsError> {
        let rule = |(text, span): Placed| {
            let source = position(self.path, Some(self.line(span.clone())));
            DenyRule::parse(text, source).map_err(|rule| self.flaw(span, format!("deny is wrong: {rule}")))
        };
        texts_in(item).map_err(|rule| self.wrong(key, rule))?.into_iter().map(rule).collect()
    }

    fn table(&self, name: &Key, item: &Item, is_for_all: bool) -> Result<Table, OptionsError> {
        if !item.is_table_like() {
            return Err(self.flaw(name.span(), "options go under [defaults] or [servers.NAME]"));
        }
        let mut table = Table::default();
        for (key, item) in members(item) {
            let wrong = |rule: &str| self.wrong(key, rule);
            match (OptionInfo::find(key.get()), key.get()) {
                (Some((option, _)), _)
                    if self.is_projects && NOT_IN_A_LOCK.contains(&option.name.as_str()) =>
                {
                    return Err(wrong("the lock takes its place"));
                }
                (Some((option, _)), _) if table.layer.sets(&option.name) => {
                    return Err(wrong("this table has its opposite too"));
                }
                (Some((option, is_opposite)), _) => {
                    let choice = choice_in(option, is_opposite, item).map_err(wrong)?;
                    Options::of([(option.name.as_str(), &choice)]).map_err(|rule| wrong(&rule))?;
                    table.lines.insert(option.name.clone(), self.line(key.span()));
                    table.layer.0.insert(option.name.clone(), choice);
                }
                (None, note) if NOTES.contains(&note) => {
                    let text = item.as_str().ok_or_else(|| wrong("give a text in quotes"))?;
                    table.notes.insert(note.into(), text.into());
                }
                (None, option) if ONLY_IN_AN_ENTRY.contains(&option) => {
                    return Err(wrong("only the server's entry in a client's config can say that"));
                }
                (None, key) if key == "deny" || TOP_KEYS.contains(&key) => {
                    return Err(wrong("it goes at the top of the file, before the first [table]"));
                }
                (None, key) if SERVER_KEYS.contains(&key) && !self.is_projects => {
                    return Err(wrong(ONLY_IN_A_PROJECT));
                }
                (None, "files" | "varying") if is_for_all => {
                    return Err(wrong("it goes under [servers.NAME]"));
                }
                (None, key) if SERVER_KEYS.contains(&key) => table.take_reading(key, item).map_err(wrong)?,
                _ if item.is_table() => {
                    let cause = "a table cannot be inside this one; put a name that has a dot in quotes";
                    return Err(self.flaw(key.span(), cause));
                }
                _ => {
                    return Err(
                        self.unknown(key, &[option_names(), NOTES.into(), SERVER_KEYS.into()].concat())
                    );
                }
            }
        }
        Ok(table)
    }
}

/// The error is the rule that the value breaks.
fn choice_in(option: &OptionInfo, is_opposite: bool, item: &Item) -> Result<Choice, &'static str> {
    let word = |value: &Value| match value {
        Value::String(text) => Ok(text.value().into()),
        Value::Integer(number) => Ok(number.value().to_string().into()),
        Value::Float(number) => Ok(number.value().to_string().into()),
        _ => Err("give a text in quotes"),
    };
    let is_switch = option.takes == Arity::Nothing;
    match (item.as_value(), item.as_bool()) {
        (_, Some(said)) if said == is_opposite && option.opposite.is_some() => Ok(Choice::Switch(false)),
        (_, Some(_)) if is_switch => Ok(Choice::Switch(true)),
        _ if is_switch || is_opposite => Err("give true or false, without quotes"),
        (Some(Value::Array(_)), _) if option.takes == Arity::One => Err("give one value, not a list"),
        (Some(Value::Array(items)), _) if items.is_empty() && option.name == "only-tools" => {
            Err("an empty list could mean no tool or every tool; for every tool, give false")
        }
        (Some(Value::Array(items)), _) if items.is_empty() => Ok(Choice::Switch(false)),
        (Some(Value::Array(items)), _) => {
            items.iter().map(word).collect::<Result<_, _>>().map(Choice::Values)
        }
        (Some(value), _) => word(value).map(|word| Choice::Values(vec![word])),
        (None, _) => Err("give a value, not a table"),
    }
}
