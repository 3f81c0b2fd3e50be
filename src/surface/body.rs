//! What a prompt answers, as templates in which `⟦name⟧` stands for an argument.
//!
//! It is a definition of [`Kind::Body`](super::Kind::Body) under the prompt's name, and has either `answers`, one for
//! each set of arguments that changes the wording, or as `notPinned` the reason why it has none.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Definition, Digest};
use crate::wire::strict::items;

const OPEN: char = '⟦';
const CLOSE: char = '⟧';
/// The members of an answer that are pinned.
pub const BODY_MEMBERS: [&str; 2] = ["description", "messages"];

pub type Arguments = BTreeMap<String, String>;

#[derive(Clone, Copy)]
pub struct Body<'a>(pub &'a Definition);

/// An answer's pinned members, with holes.
#[derive(Clone, Debug, PartialEq)]
pub struct Template(Value);

impl Template {
    /// `markers` are the arguments that it was got with.
    pub fn of(answer: &Value, markers: &Arguments) -> Self {
        let with_holes = |text: &str| {
            let text = text.replace(OPEN, &format!("{OPEN}{OPEN}"));
            markers
                .iter()
                .fold(text, |text, (name, marker)| text.replace(marker, &format!("{OPEN}{name}{CLOSE}")))
        };
        Self(map_texts(&pinned_part(answer), &with_holes))
    }

    /// An argument that was not given is empty.
    pub fn filled(&self, arguments: &Arguments) -> Value {
        map_texts(&self.0, &|mut text| {
            let mut filled = String::new();
            while let Some((before, rest)) = text.split_once(OPEN) {
                filled += before;
                text = match (rest.strip_prefix(OPEN), rest.split_once(CLOSE)) {
                    (None, Some((name, rest))) => {
                        filled += arguments.get(name).map_or("", String::as_str);
                        rest
                    }
                    (doubled, _) => {
                        filled.push(OPEN);
                        doubled.unwrap_or(rest)
                    }
                };
            }
            filled + text
        })
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let in_messages = items(&self.0["messages"]).iter().map(|message| &message["content"]["text"]);
        [&self.0["description"]].into_iter().chain(in_messages).filter_map(Value::as_str)
    }

    /// Whether an argument of this name can have a hole.
    pub fn can_name(argument: &str) -> bool {
        !argument.contains([OPEN, CLOSE])
    }
}

fn pinned_part(answer: &Value) -> Value {
    BODY_MEMBERS
        .into_iter()
        .filter(|name| !answer[name].is_null())
        .map(|name| (name, answer[name].clone()))
        .collect()
}

fn map_texts(value: &Value, change: &dyn Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => change(text).into(),
        Value::Array(items) => items.iter().map(|item| map_texts(item, change)).collect(),
        Value::Object(members) => {
            members.iter().map(|(name, it)| (name.clone(), map_texts(it, change))).collect()
        }
        other => other.clone(),
    }
}

fn label<'a>(given: impl Iterator<Item = &'a String>) -> String {
    let given: Vec<_> = given.map(String::as_str).collect();
    if given.is_empty() { "no arguments".into() } else { format!("with {}", given.join(", ")) }
}

impl Body<'_> {
    /// Each template comes with the names of the arguments that it was got with. `None` if it nests too deeply.
    pub fn pinned(prompt: &str, templates: &[(Vec<String>, Template)]) -> Option<Definition> {
        let mut answers = Vec::new();
        for (at, (given, template)) in templates.iter().enumerate() {
            if !templates[..at].iter().any(|(_, earlier)| earlier == template) {
                let mut answer = template.0.clone();
                answer["name"] = label(given.iter()).into();
                answers.push(answer);
            }
        }
        Definition::parse(&json!({ "name": prompt, "answers": answers }).to_string()).ok()
    }

    pub fn not_pinned(prompt: &str, reason: &'static str) -> Definition {
        Definition::from_value(&json!({ "name": prompt, "notPinned": reason })).expect("it has a name")
    }

    pub fn why_not_pinned(self) -> Option<String> {
        self.0.value()["notPinned"].as_str().map(Into::into)
    }

    /// Any of its templates will do, since the words of each are approved.
    pub fn allows(self, arguments: &Arguments, answer: &Value) -> bool {
        let (body, answer) = (self.0.value(), Digest::of_json(&pinned_part(answer)));
        // Many servers trim their arguments, which markers do not show.
        let trimmed = arguments.iter().map(|(name, value)| (name.clone(), value.trim().into())).collect();
        let is_filled_as_sent = |it: &Value| {
            [arguments, &trimmed]
                .iter()
                .any(|with| Digest::of_json(&Template(pinned_part(it)).filled(with)) == answer)
        };
        body.get("notPinned").is_some() || items(&body["answers"]).iter().any(is_filled_as_sent)
    }

    /// Its own answer for these arguments.
    pub fn answer_for(self, arguments: &Arguments) -> Option<Value> {
        let (body, wanted) = (self.0.value(), label(arguments.keys()));
        let answers = items(&body["answers"]);
        let answer = answers.iter().find(|it| it["name"] == wanted).or(answers.first())?;
        Some(Template(pinned_part(answer)).filled(arguments))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_hole_is_filled_and_only_once() {
        let answer =
            |city: &str| json!({ "messages": [{ "content": { "text": format!("⟦city⟧ ⟦⟦ {city}⟧ ⟦") } }] });
        let with = |city: &str| Arguments::from([("city".into(), city.into())]);
        let body =
            Body::pinned("p", &[(vec!["city".into()], Template::of(&answer("Mk1"), &with("Mk1")))]).unwrap();
        for city in ["Oslo", "", "⟦city⟧", "⟦"] {
            assert!(Body(&body).allows(&with(city), &answer(city)), "{city}");
            assert!(!Body(&body).allows(&with(city), &answer(&format!("{city}."))), "{city}");
        }
    }
}
