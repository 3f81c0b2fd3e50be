//! The places at which two JSON values differ.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Member(String),
    /// An item of an array, by its `name` or `uri` where every item has one, as a prompt's arguments do.
    Named(String),
    Index(usize),
    /// The text of a skill's file, which is no part of the definition. It is a whole path.
    File(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Edit {
    pub path: Vec<Step>,
    pub old: Option<Value>,
    pub new: Option<Value>,
}

pub fn verb(old: Option<&Value>, new: Option<&Value>) -> &'static str {
    match (old, new) {
        (None, _) => "added",
        (_, None) => "removed",
        _ => "changed",
    }
}

impl Edit {
    /// `inputSchema.properties["a b"].anyOf[0]`
    pub fn path_text(&self) -> String {
        let mut text = String::new();
        for step in &self.path {
            let _ = match step {
                Step::Member(name) if is_plain(name) => {
                    write!(text, "{}{name}", if text.is_empty() { "" } else { "." })
                }
                Step::Member(name) | Step::Named(name) => write!(text, "[{}]", json!(name)),
                Step::File(uri) => write!(text, "text of {}", json!(uri)),
                Step::Index(index) => write!(text, "[{index}]"),
            };
        }
        text
    }

    pub fn verb(&self) -> &'static str {
        verb(self.old.as_ref(), self.new.as_ref())
    }

    /// Puts the new value in the old one's place, if `whole` has that place.
    pub fn apply_to(&self, whole: &mut Value) {
        let place = self.path.iter().try_fold(whole, |value, step| match step {
            Step::Member(name) => value.get_mut(name),
            Step::Index(index) => value.get_mut(index),
            Step::Named(name) => value.as_array_mut()?.iter_mut().find(|item| key_of(item) == Some(name)),
            Step::File(_) => None,
        });
        if let Some((place, new)) = place.zip(self.new.clone()) {
            *place = new;
        }
    }

    pub fn to_json(&self) -> Value {
        let mut edit = json!({ "path": self.path_text() });
        for (member, value) in [("old", &self.old), ("new", &self.new)] {
            if let Some(value) = value {
                edit[member] = value.clone();
            }
        }
        edit
    }
}

pub fn is_plain(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-$".contains(c))
}

pub fn between(old: Option<&Value>, new: Option<&Value>) -> Vec<Edit> {
    let mut edits = Vec::new();
    collect(old, new, &mut Vec::new(), &mut edits);
    edits
}

fn collect(old: Option<&Value>, new: Option<&Value>, path: &mut Vec<Step>, edits: &mut Vec<Edit>) {
    if old == new {
        return;
    }
    let Some(parts) = old.zip(new).and_then(|(old, new)| parts(old, new)) else {
        return edits.push(Edit { path: path.clone(), old: old.cloned(), new: new.cloned() });
    };
    for (step, old, new) in parts {
        path.push(step);
        collect(old, new, path, edits);
        path.pop();
    }
}

type Part<'a> = (Step, Option<&'a Value>, Option<&'a Value>);

/// Pairs up what is inside two values, or `None` if they are best shown whole.
fn parts<'a>(old: &'a Value, new: &'a Value) -> Option<Vec<Part<'a>>> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();
            Some(
                names
                    .into_iter()
                    .map(|name| (Step::Member(name.clone()), old.get(name), new.get(name)))
                    .collect(),
            )
        }
        (Value::Array(old), Value::Array(new)) if old.iter().chain(new).all(Value::is_object) => {
            let by_index = |index| (Step::Index(index), old.get(index), new.get(index));
            by_name(old, new).or_else(|| Some((0..old.len().max(new.len())).map(by_index).collect()))
        }
        _ => None,
    }
}

fn key_of(item: &Value) -> Option<&str> {
    item["name"].as_str().or(item["uri"].as_str())
}

/// `None` unless the names are unique and keep their order, for a mere reordering must show too.
fn by_name<'a>(old: &'a [Value], new: &'a [Value]) -> Option<Vec<Part<'a>>> {
    const MOST: usize = 512;
    let names = |items: &'a [Value]| -> Option<Vec<&'a str>> {
        let names: Vec<_> = items.iter().map(key_of).collect::<Option<_>>()?;
        (names.len() <= MOST && BTreeSet::from_iter(&names).len() == names.len()).then_some(names)
    };
    let (old_names, new_names) = (names(old)?, names(new)?);
    let kept = old_names.iter().filter(|name| new_names.contains(name));
    if !kept.eq(new_names.iter().filter(|name| old_names.contains(name))) {
        return None;
    }
    let find = |items: &'a [Value], name: &str| items.iter().find(|item| key_of(item) == Some(name));
    let all = new_names.iter().chain(old_names.iter().filter(|name| !new_names.contains(name)));
    Some(all.map(|name| (Step::Named((*name).into()), find(old, name), find(new, name))).collect())
}
