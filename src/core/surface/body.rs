//! What a prompt answers, as templates in which `⟦name⟧` stands for an argument.
//!
//! It is a definition of [`Kind::Body`](super::Kind::Body) under the prompt's name, and has either `answers`, one for
//! each set of arguments that changes the wording, or as `notPinned` the reason why it has none. The latter is `judged`
//! once a real answer has been, and has that answer as `sample` if it needed a review.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Definition, Digest};
use crate::base::secrets::has_secret;
use crate::core::wire::strict::items;

const OPEN: char = '⟦';
const CLOSE: char = '⟧';
/// The members of an answer that are pinned.
pub const BODY_MEMBERS: [&str; 2] = ["description", "messages"];

pub type Arguments = BTreeMap<String, String>;

#[derive(Clone, Copy)]
pub struct Body<'a>(pub &'a Definition);

/// Why a prompt has no templates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotPinned {
    HasLiveData,
    RefusesMarkers,
    IsTooLarge,
    IsUnreadable,
    HasManyWordings,
    HasSecret,
    IsSlow,
    IsSlowToProbe,
    PassedUnread,
    ApprovedAsLive,
}

impl NotPinned {
    /// A lock's digests cover these words.
    pub(super) fn reason(self) -> &'static str {
        match self {
            Self::HasLiveData => "its answers differ from one another",
            Self::RefusesMarkers => "it does not answer made-up arguments",
            Self::IsTooLarge => "its answer is too large",
            Self::IsUnreadable => "its answer has no messages that can be read in one way",
            Self::HasManyWordings => "it has too many optional arguments that change its wording",
            Self::HasSecret => "its answer has what looks like a secret",
            Self::IsSlow => "it answers too slowly",
            Self::IsSlowToProbe => "it took too long to answer made-up arguments",
            Self::PassedUnread => "an earlier mcp-pin could not pin it",
            Self::ApprovedAsLive => "it was approved as live",
        }
    }
}

/// An answer's pinned members, with holes.
#[derive(Clone, Debug, PartialEq)]
pub struct Template(Value);

impl Template {
    /// `markers` are the arguments that it was got with.
    pub fn of(answer: &Value, markers: &Arguments) -> Self {
        Self(with_holes(&pinned_part(answer), markers))
    }

    /// The strings in an answer that have words of the server's, with holes for the `arguments`.
    pub fn words_in(answer: &Value, arguments: &Arguments) -> Vec<String> {
        fn gather(value: Value, words: &mut Vec<String>) {
            match value {
                Value::String(text) if ["user", "assistant", "text"].contains(&&*text) => {}
                Value::String(text) => words.push(text),
                Value::Array(items) => items.into_iter().for_each(|it| gather(it, words)),
                Value::Object(members) => members.into_iter().for_each(|(_, it)| gather(it, words)),
                _ => {}
            }
        }
        let mut words = Vec::new();
        gather(with_holes(answer, arguments), &mut words);
        words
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

    pub fn has_secret(&self) -> bool {
        Self::words_in(&self.0, &Arguments::new()).iter().any(|it| has_secret(it))
    }

    /// Whether an argument of this name can have a hole.
    pub fn can_name(argument: &str) -> bool {
        !argument.contains([OPEN, CLOSE])
    }
}

fn with_holes(answer: &Value, arguments: &Arguments) -> Value {
    map_texts(answer, &|text| {
        let text = text.replace(OPEN, &format!("{OPEN}{OPEN}"));
        arguments
            .iter()
            .fold(text, |text, (name, value)| text.replace(value, &format!("{OPEN}{name}{CLOSE}")))
    })
}

fn pinned_part(answer: &Value) -> Value {
    BODY_MEMBERS
        .into_iter()
        .filter(|name| !answer[name].is_null())
        .map(|name| (name, answer[name].clone()))
        .collect()
}

pub fn map_texts(value: &Value, change: &dyn Fn(&str) -> String) -> Value {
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

    /// For a lock, which sees no real answer.
    pub fn not_pinned(prompt: &str, why: NotPinned) -> Definition {
        Definition::from_value(&json!({ "name": prompt, "notPinned": why.reason() })).expect("it has a name")
    }

    /// One that lets any answer pass once it is approved. With a `sample`, only a person can approve it.
    pub fn judged(prompt: &str, why: NotPinned, sample: Option<String>) -> Definition {
        let mut body = json!({ "name": prompt, "notPinned": why.reason(), "judged": true });
        if let Some(sample) = sample {
            body["sample"] = sample.into();
        }
        Definition::from_value(&body).expect("it has a name")
    }

    pub fn why_not_pinned(self) -> Option<String> {
        let (value, probed) = (self.0.value(), NotPinned::RefusesMarkers.reason());
        // The stored words cannot be improved, and these meant nothing to those who read them.
        value["notPinned"].as_str().map(|it| if it == probed { "it needs real arguments" } else { it }.into())
    }

    pub fn is_pinned(self) -> bool {
        self.why_not_pinned().is_none()
    }

    pub fn is_judged(self) -> bool {
        self.0.value()["judged"] == true
    }

    pub fn needs_a_person(self) -> bool {
        self.0.value().get("sample").is_some()
    }

    /// A prompt can be slow by chance, as behind a long call. Until it is pinned, each of its answers is judged.
    pub fn may_be_retried(self) -> bool {
        self.0.digest() == Self::judged(self.0.name(), NotPinned::IsSlow, None).digest()
    }

    /// Whether any answer passes once this is approved.
    pub fn is_live(self) -> bool {
        self.is_judged() && !self.may_be_retried()
    }

    /// Whether a first sight can take its place.
    pub fn is_provisional(self) -> bool {
        !self.is_pinned() && !self.is_live()
    }

    pub fn has(self, template: &Template) -> bool {
        let wanted = Digest::of_json(&template.0);
        items(&self.0.value()["answers"]).iter().any(|it| Digest::of_json(&pinned_part(it)) == wanted)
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
        items(&body["answers"]).iter().any(is_filled_as_sent)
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
