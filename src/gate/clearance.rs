//! The proof that opens the gate, and what the client is served under it.

use std::collections::{HashMap, HashSet};

use super::answers::Content;
use crate::change::{Comparison, Grade, Subject};
use crate::surface::{Approved, Definition, Digest, Disabled, Kind, Surface};

/// What a session does about a change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnDrift {
    #[default]
    Block,
    /// Goes on under the approved wording if nothing but wording changed.
    Graded,
    /// Always goes on, with what is approved and still usable.
    Withhold,
}

/// Exists only for a surface that was compared with what is approved.
#[derive(Clone, Debug)]
pub struct Clearance {
    approved: Approved,
    seen: Surface,
    /// Present while a change waits.
    waiting: Option<Waiting>,
    pub(super) disabled: Disabled,
}

#[derive(Clone, Debug, Default)]
struct Waiting {
    /// Approved definitions, by the unordered digest of the changed ones that they stand in for.
    stand_ins: HashMap<(Kind, Digest), Definition>,
    withheld: HashSet<(Kind, String)>,
    instructions: Option<String>,
    alarming: bool,
}

impl Clearance {
    pub fn grant(approved: Approved, seen: Surface, on_drift: OnDrift) -> Option<Self> {
        if approved.matches(&seen) {
            return Some(Self { approved, seen, waiting: None, disabled: Disabled::default() });
        }
        if on_drift == OnDrift::Block {
            return None;
        }
        let comparison = Comparison::new(Some(&approved), &seen);
        if on_drift == OnDrift::Graded && comparison.grade() == Grade::Hold {
            return None;
        }
        let mut waiting =
            Waiting { instructions: approved.closest(&seen).instructions.clone(), ..Waiting::default() };
        for difference in comparison.differences() {
            waiting.alarming |= difference.is_alarming();
            let Subject::Definition(kind) = difference.subject else { continue };
            match difference.stand_in() {
                Some((changed, approved)) => {
                    _ = waiting.stand_ins.insert((kind, changed.unordered_digest()), approved.clone())
                }
                None => _ = waiting.withheld.insert((kind, difference.name.clone())),
            }
        }
        Some(Self { approved, seen, waiting: Some(waiting), disabled: Disabled::default() })
    }

    pub fn is_withholding(&self) -> bool {
        self.waiting.is_some()
    }

    /// The digest of the approved surface that the client works under.
    pub fn in_force(&self) -> Digest {
        if self.is_withholding() { self.approved.closest(&self.seen) } else { &self.seen }.digest()
    }

    /// Whether the client is served anything but what the server sends.
    pub(super) fn filters(&self) -> bool {
        self.is_withholding() || !self.disabled.is_empty()
    }

    pub(super) fn disables(&self, kind: Kind, name: &str) -> bool {
        self.disabled.covers_server() || (kind == Kind::Tool && self.disabled.covers_tool(name))
    }

    pub(super) fn approved(&self) -> &Approved {
        &self.approved
    }

    pub(super) fn seen(&self) -> &Surface {
        &self.seen
    }

    /// Takes in a fresh listing that needs no new decision.
    pub(super) fn extend_to(&mut self, fresh: &Surface) -> bool {
        if self.is_withholding() {
            return fresh.unordered_digest() == self.seen.unordered_digest();
        }
        let covered = self.approved.matches(fresh);
        if covered {
            self.seen = fresh.clone();
        }
        covered
    }

    pub(super) fn withholds(&self, kind: Kind, name: &str) -> bool {
        self.waiting.as_ref().is_some_and(|waiting| waiting.withheld.contains(&(kind, name.into())))
    }

    pub(super) fn may_call(&self, tool: &str) -> bool {
        self.approved.has_name(Kind::Tool, tool)
            && !self.withholds(Kind::Tool, tool)
            && !self.disables(Kind::Tool, tool)
    }

    /// A prompt's messages are not pinned, so a server that has raised an alarm gets none through.
    pub(super) fn may_get_prompt(&self, name: &str) -> bool {
        self.waiting.as_ref().is_none_or(|waiting| !waiting.alarming) && !self.withholds(Kind::Prompt, name)
    }

    /// Whether this was part of what was decided on.
    pub(super) fn covers(&self, content: &Content) -> bool {
        match content {
            Content::Instructions(text) => {
                *text == self.seen.instructions || self.approved.holds_instructions(text.as_deref())
            }
            Content::Page { kind, definitions, whole } => {
                let seen = &self.seen[*kind];
                let known =
                    |item| seen.holds(item) || (!self.is_withholding() && self.approved.holds(*kind, item));
                let names: HashSet<_> = definitions.iter().map(Definition::name).collect();
                let is_newly_missing =
                    |item: &Definition| !names.contains(item.name()) && seen.has_name(item.name());
                definitions.iter().all(known)
                    && !(*whole && self.approved.shared(*kind).any(is_newly_missing))
            }
            Content::PromptText { .. } => true,
        }
    }

    /// What the client gets for a listed definition. It is always an approved one, or nothing.
    pub(super) fn serve<'a>(&'a self, kind: Kind, listed: &'a Definition) -> Option<&'a Definition> {
        if self.withholds(kind, listed.name()) || self.disables(kind, listed.name()) {
            None
        } else if self.approved.holds(kind, listed) {
            Some(listed)
        } else {
            self.waiting.as_ref()?.stand_ins.get(&(kind, listed.unordered_digest()))
        }
    }

    pub(super) fn serve_instructions<'a>(&'a self, sent: Option<&'a str>) -> Option<&'a str> {
        if self.approved.holds_instructions(sent) {
            sent
        } else {
            self.waiting.as_ref()?.instructions.as_deref()
        }
    }

    /// All that the client is served of one kind.
    pub(super) fn view(&self, kind: Kind) -> impl Iterator<Item = Digest> {
        self.seen[kind].iter().filter_map(move |item| self.serve(kind, item)).map(Definition::digest)
    }
}
