//! `mcp-pin.toml`: a team's policy, and what only its `lock` needs to know.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};
use std::time::Duration;

use glob::Pattern;
use jiff::{Span, SpanRelativeTo};
use toml_edit::{Item, Value};

use super::policy::{Policy, Table, read_text, texts_in};
use super::{OptionsError, seconds};
use crate::core::surface::{Field, Kind};
use crate::packages::DenyList;

pub const PROJECT_POLICY: &str = "mcp-pin.toml";
pub(super) const TOP_KEYS: [&str; 2] = ["cooldown", "exclude"];
pub(super) const SERVER_KEYS: [&str; 3] = ["files", "varying", "settle"];

/// A project without the file has an empty one.
#[derive(Default)]
pub struct ProjectPolicy(pub(super) Policy);

/// The [`TOP_KEYS`].
#[derive(Default)]
pub(super) struct ProjectScope {
    cooldown_hours: Option<u32>,
    exclude: Vec<String>,
}

/// The [`SERVER_KEYS`].
#[derive(Clone, Default)]
pub struct ListingSettings {
    /// Globs for the files that are its code.
    pub files: Vec<String>,
    pub varying: Vec<Field>,
    /// How long it may take to register its tools.
    pub settle: Option<Duration>,
}

impl ProjectPolicy {
    pub fn read(project: &Path) -> Result<Self, OptionsError> {
        let path = project.join(PROJECT_POLICY);
        let path = path.strip_prefix(".").unwrap_or(&path);
        Policy::parse_as(path, &read_text(path)?.unwrap_or_default(), true).map(Self)
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }

    pub fn denied(&self) -> &DenyList {
        &self.0.denied
    }

    pub fn cooldown_hours(&self) -> Option<u32> {
        self.0.scope.cooldown_hours
    }

    pub fn exclude(&self) -> &[String] {
        &self.0.scope.exclude
    }

    pub fn named_servers(&self) -> impl Iterator<Item = &String> {
        self.0.servers.keys()
    }

    pub fn reading(&self, name: &str) -> ListingSettings {
        let own = self.0.servers.get(name).map(|table| table.reading.clone()).unwrap_or_default();
        ListingSettings { settle: own.settle.or(self.0.defaults.reading.settle), ..own }
    }

    pub fn notes(&self, name: &str) -> BTreeMap<String, String> {
        self.0.notes(Some(name)).collect()
    }
}

impl ProjectScope {
    /// The error is the rule that the value breaks.
    pub fn take(&mut self, key: &str, item: &Item) -> Result<(), &'static str> {
        match key {
            "exclude" => self.exclude = globs_in(item)?,
            _ => {
                self.cooldown_hours =
                    Some(hours_in(item).ok_or("give whole hours, or an age such as \"7d\"")?)
            }
        }
        Ok(())
    }
}

impl Table {
    pub fn take_reading(&mut self, key: &str, item: &Item) -> Result<(), &'static str> {
        match key {
            "files" => self.reading.files = globs_in(item)?,
            "varying" => {
                let fields = item.as_array().and_then(|items| items.iter().map(field_in).collect());
                self.reading.varying = fields
                    .ok_or("give a list of \"instructions\" and { tool = \"NAME\", field = \"PATH\" }")?;
                self.reading.varying.sort();
            }
            _ => {
                let number = item.as_float().or(item.as_integer().map(|it| it as f64));
                self.reading.settle = Some(seconds(&number.unwrap_or_default().to_string())?);
            }
        }
        Ok(())
    }
}

fn hours_in(item: &Item) -> Option<u32> {
    let age = || item.as_str()?.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok();
    // `6m` is six minutes, which would come to no cooldown at all.
    let hours = || age().filter(|age| age.as_secs() % 3600 == 0).map(|age| age.as_hours());
    item.as_integer().or_else(hours)?.try_into().ok()
}

fn globs_in(item: &Item) -> Result<Vec<String>, &'static str> {
    let check = |(glob, _): (&str, _)| {
        let glob = glob.trim_start_matches("./").trim_end_matches('/');
        let stays_inside = Path::new(glob).components().all(|part| matches!(part, Component::Normal(_)));
        match Pattern::new(glob) {
            _ if glob.is_empty() || !stays_inside => {
                Err("give paths inside this file's folder, starting from it")
            }
            Ok(_) if !glob.contains(['{', '\\']) => Ok(glob.into()),
            _ => {
                Err("a glob has / between folders, * and ? within a name, ** for any folders, and no braces")
            }
        }
    };
    texts_in(item)?.into_iter().map(check).collect::<Result<BTreeSet<_>, _>>().map(Vec::from_iter)
}

fn field_in(value: &Value) -> Option<Field> {
    if value.as_str() == Some("instructions") {
        return Some(Field { kind: None, name: String::new(), path: String::new() });
    }
    let table = value.as_inline_table().filter(|table| table.len() == 2)?;
    let kind = Kind::LISTED.into_iter().find(|kind| table.contains_key(kind.noun()))?;
    let text = |key| table.get(key)?.as_str().map(String::from);
    Some(Field { kind: Some(kind), name: text(kind.noun())?, path: text("field")? })
}
