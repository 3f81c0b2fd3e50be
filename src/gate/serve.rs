//! Puts approved text in the place of changed text, and leaves out what is withheld or disabled.

use serde_json::{Value, json};

use super::answers::Content;
use super::requests::Expect;
use super::{Action, Clearance, Fault, Gate};
use crate::surface::{Disabled, Kind};
use crate::wire::{Message, members};

impl Clearance {
    /// The answer as the client may have it. One that needs no change keeps its bytes.
    pub(super) fn rewrite(&self, answer: Message, content: &Content) -> Result<Message, Fault> {
        if !self.filters() {
            return Ok(answer);
        }
        match content {
            Content::Instructions(sent) => greeting_with(answer, self.serve_instructions(sent.as_deref())),
            Content::Page { kind, definitions, .. } => {
                let list = members::find(answer.body(), kind.member())
                    .and_then(|list| members::items(list, usize::MAX));
                let served =
                    list.unwrap_or_default().into_iter().zip(definitions).filter_map(|(bytes, listed)| {
                        self.serve(*kind, listed).map(|served| {
                            if served.digest() == listed.digest() { bytes } else { served.text() }
                        })
                    });
                let list = format!("[{}]", served.collect::<Vec<_>>().join(","));
                // A cached page would outlast the approval.
                let lifetime = members::find(answer.body(), "ttlMs").map(|_| "0");
                edited(answer, &[(kind.member(), Some(&list)), ("ttlMs", lifetime)])
            }
            Content::PromptText { name } if !self.may_get_prompt(name) => Err(Fault::Withheld),
            // The answer repeats the prompt's description.
            Content::PromptText { name } => match self.seen()[Kind::Prompt].named(name) {
                [listed, ..] if !answer.failed() && !self.approved().holds(Kind::Prompt, listed) => {
                    let approved = self
                        .serve(Kind::Prompt, listed)
                        .and_then(|it| members::find(it.text(), "description"));
                    edited(answer, &[("description", approved)])
                }
                _ => Ok(answer),
            },
        }
    }
}

/// Also promises `list_changed`, which clients otherwise ignore and which is how an approval reaches them.
pub fn greeting_with(answer: Message, instructions: Option<&str>) -> Result<Message, Fault> {
    let mut capabilities: Option<Value> =
        members::find(answer.body(), "capabilities").and_then(|it| serde_json::from_str(it).ok());
    for kind in Kind::ALL {
        if let Some(Value::Object(options)) =
            capabilities.as_mut().and_then(|it| it.get_mut(kind.capability()))
        {
            options.insert("listChanged".into(), true.into());
        }
    }
    let (instructions, capabilities) =
        (instructions.map(|it| json!(it).to_string()), capabilities.map(|it| it.to_string()));
    edited(answer, &[("instructions", instructions.as_deref()), ("capabilities", capabilities.as_deref())])
}

fn edited(answer: Message, edits: &[(&str, Option<&str>)]) -> Result<Message, Fault> {
    let body = members::edit(answer.body(), edits).ok_or(Fault::UnreadableAnswer)?;
    Ok(answer.with_body(&body))
}

impl Gate {
    /// Takes a new clearance, and tells the client of each kind that it is now served differently.
    pub(super) fn clear(&mut self, mut new: Clearance) {
        new.disabled = self.disabled.clone();
        if let Some(old) = self.clearance.take().filter(|old| old.filters() || new.filters()) {
            Kind::ALL
                .into_iter()
                .filter(|&kind| !old.view(kind).eq(new.view(kind)))
                .for_each(|kind| self.announce(kind));
        }
        self.clearance = Some(new);
    }

    pub(super) fn disable(&mut self, disabled: Disabled) {
        if disabled != self.disabled {
            self.disabled = disabled;
            self.clearance.clone().into_iter().for_each(|clearance| self.clear(clearance));
        }
    }

    fn announce(&mut self, kind: Kind) {
        if self.handshaken {
            return self.actions.push(Action::ToClient(Message::notification(kind.changed_method(), None)));
        }
        // With no handshake a client hears only of what it subscribed to.
        for id in self
            .requests
            .at_server(|expect| matches!(expect, Expect::Subscription { to } if to[kind as usize]))
        {
            let id: Value = serde_json::from_str(&id.to_string()).unwrap_or_default();
            let params = json!({ "_meta": { "io.modelcontextprotocol/subscriptionId": id } });
            self.actions.push(Action::ToClient(Message::notification(kind.changed_method(), Some(&params))));
        }
    }
}
