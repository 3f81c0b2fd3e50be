//! The proof that opens the gate.
//!
//! Only a [`Verdict`](super::Verdict) makes one, so holding it shows that a surface was compared with what
//! is approved. Whatever it hands out for a listed definition is an approved one, or nothing.

use std::collections::{HashMap, HashSet};

use super::{Comparison, Subject};
use crate::core::surface::{Approved, Definition, Digest, Kind, LateFile, Skill, Surface};

#[derive(Clone, Debug)]
pub struct Clearance {
    approved: Approved,
    seen: Surface,
    /// Present while a change waits.
    withholding: Option<Box<Withholding>>,
}

#[derive(Clone, Debug, Default)]
struct Withholding {
    /// Approved definitions, by the unordered digest of the changed ones that they stand in for.
    stand_ins: HashMap<(Kind, Digest), Definition>,
    withheld: HashSet<(Kind, String)>,
    instructions: Option<String>,
    alarming: bool,
}

pub enum FileRuling<'a> {
    /// It is no skill's, or one whose files are not pinned.
    NotPinned,
    Approved,
    /// Its digest is approved, and its text was not at hand then.
    Unread,
    /// It has been reworded, and this is the approved text.
    StandIn(&'a str),
    Refused,
}

impl Clearance {
    pub(super) fn whole(approved: Approved, seen: Surface) -> Self {
        Self { approved, seen, withholding: None }
    }

    pub(super) fn withholding(approved: Approved, seen: Surface, comparison: &Comparison) -> Self {
        let instructions = approved.closest(&seen).instructions.clone();
        let mut withholding = Withholding { instructions, ..Withholding::default() };
        for difference in comparison.differences() {
            withholding.alarming |= difference.is_alarming() && !difference.subject.is_content();
            let Subject::Definition(kind) = difference.subject else { continue };
            if let Some((changed, approved)) = difference.stand_in() {
                withholding.stand_ins.insert((kind, changed.unordered_digest()), approved.clone());
            } else {
                withholding.withheld.insert((kind, difference.name.clone()));
            }
        }
        Self { approved, seen, withholding: Some(Box::new(withholding)) }
    }

    pub fn is_withholding(&self) -> bool {
        self.withholding.is_some()
    }

    /// The digest of the approved surface that the client works under.
    pub fn in_force(&self) -> Digest {
        let steady = self.approved.steadied(&self.seen);
        if self.is_withholding() { self.approved.closest(&steady) } else { &steady }.digest()
    }

    pub fn approved(&self) -> &Approved {
        &self.approved
    }

    /// The surface that was compared.
    pub fn seen(&self) -> &Surface {
        &self.seen
    }

    /// Takes in a fresh listing, unless it needs a verdict of its own.
    pub fn extend_to(&mut self, fresh: &Surface) -> bool {
        let steady = self.approved.steadied(fresh);
        if self.is_withholding() {
            return steady.unordered_digest() == self.approved.steadied(&self.seen).unordered_digest();
        }
        let covered = self.approved.matches(&steady);
        if covered {
            self.seen = fresh.clone();
        }
        covered
    }

    pub fn withholds(&self, kind: Kind, name: &str) -> bool {
        self.withholding.as_ref().is_some_and(|it| it.withheld.contains(&(kind, name.into())))
    }

    /// A prompt's messages may not be pinned, so a server that has raised an alarm gets none through.
    pub fn may_get_prompt(&self, name: &str) -> bool {
        self.withholding.as_ref().is_none_or(|it| !it.alarming) && !self.withholds(Kind::Prompt, name)
    }

    /// The approved definition that the client gets for a listed one, if any.
    pub fn definition_for(&self, kind: Kind, listed: &Definition) -> Option<Definition> {
        if self.withholds(kind, listed.name()) {
            return None;
        }
        let stand_in =
            || self.withholding.as_ref()?.stand_ins.get(&(kind, listed.unordered_digest())).cloned();
        self.approved.serving(kind, listed).or_else(stand_in)
    }

    /// What comes of a resource whose bytes have this digest. `None` is for bytes that cannot be read.
    pub fn ruling_on_file(&self, uri: &str, digest: Option<Digest>) -> FileRuling<'_> {
        let has_place = |skill: &Skill| skill.has_place_for(uri);
        let approved: Vec<_> =
            self.approved.surfaces().iter().rev().flat_map(Surface::skills).filter(has_place).collect();
        let seen: Vec<_> = self.seen.skills().filter(has_place).collect();
        let is_usable = |skill: &Skill| !self.withholds(Kind::Skill, skill.0.name());
        let pinned: Vec<_> = approved.iter().filter_map(|skill| skill.digest_of(uri)).collect();
        let is_declared =
            |skill: &Skill| is_usable(skill) && digest.is_some() && skill.digest_of(uri) == digest;
        match pinned.iter().find_map(|&digest| self.approved.text(digest)) {
            _ if approved.is_empty() && seen.is_empty() => FileRuling::NotPinned,
            _ if let Some(digest) = digest.filter(|it| pinned.contains(it)) => {
                let is_read = self.approved.text(digest).is_some()
                    || self.approved.named(Kind::File, uri).any(|it| LateFile(it).digest() == Some(digest));
                if is_read { FileRuling::Approved } else { FileRuling::Unread }
            }
            _ if pinned.is_empty() && approved.iter().any(|it| it.is_dynamic() && is_usable(it)) => {
                FileRuling::NotPinned
            }
            Some(text) if seen.iter().any(is_declared) => FileRuling::StandIn(text),
            _ => FileRuling::Refused,
        }
    }

    /// The approved body that a prompt's answer is held to. It differs from the pin's only in what may vary.
    pub fn bodies_of(&self, prompt: &str) -> Vec<Definition> {
        let seen = self.seen[Kind::Body].named(prompt).iter();
        let varied = seen.filter_map(|body| self.approved.serving(Kind::Body, body));
        varied.chain(self.approved.named(Kind::Body, prompt).cloned()).collect()
    }

    /// The approved instructions that the client gets for those that were sent, if any.
    pub fn instructions_for(&self, sent: Option<&str>) -> Option<String> {
        let stand_in = || self.withholding.as_ref()?.instructions.clone();
        self.approved.serving_instructions(sent).unwrap_or_else(stand_in)
    }
}
