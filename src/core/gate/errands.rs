//! What the gate asks for once the lists are in: skills that no list has, changed skills' files, and prompts' bodies.
//!
//! They go out a few at a time and share one time limit, so that a slow server keeps no client waiting for long.
//! A skill that could not be asked about stays as it was known. Bodies are got here only for a lock or an upgrade, where
//! no client waits.

use std::collections::{BTreeSet, VecDeque};

use serde_json::{Value, json};

use super::answers::skill_in;
use super::check::{Asked, Check};
use super::conversation::Conversation;
use super::prompt_probe::{Next, PromptProbe};
use super::{Action, Gate, PromptBodies, files};
use crate::core::surface::{Body, Definition, Kind, NotPinned, Set, Skill, Surface};
use crate::core::wire::Message;

const AT_ONCE: usize = 8;
const MAX_FILE_BYTES: u64 = 256 << 10;
const MAX_TEXT_BYTES: usize = 8 << 20;

/// One request that is out.
pub enum Errand {
    Skill(String),
    File,
    Body,
}

pub enum Errands {
    NotBegun,
    Skills(VecDeque<String>),
    Files(VecDeque<String>),
    /// The first is the one under way, and `next` is its next step.
    Bodies {
        probes: VecDeque<PromptProbe>,
        next: Option<Next>,
    },
    Done,
}

pub fn put(set: &mut Set, definition: Definition) {
    *set = set.overlaid(&Set::from_iter([definition]));
}

impl Gate {
    /// Sends the next few requests, if any are left.
    pub(super) fn send_errands(&mut self, with: &Conversation, check: &mut Check) {
        while check.pending.is_empty() {
            let mut requests: Vec<(&str, Value, Errand)> = Vec::new();
            let batch =
                |uris: &mut VecDeque<String>| uris.drain(..uris.len().min(AT_ONCE)).collect::<Vec<_>>();
            match &mut check.errands {
                Errands::NotBegun => {
                    check.lay_evidence_over();
                    check.errands = Errands::Skills(self.skills_to_get(check));
                }
                Errands::Skills(uris) if uris.is_empty() => {
                    check.errands = Errands::Files(self.files_to_read(check))
                }
                Errands::Skills(uris) => {
                    requests.extend(
                        batch(uris)
                            .into_iter()
                            .map(|uri| ("skills/get", json!({ "uri": uri }), Errand::Skill(uri))),
                    );
                }
                Errands::Files(uris) if uris.is_empty() || check.text_bytes > MAX_TEXT_BYTES => {
                    check.errands = Errands::Bodies { probes: self.bodies_to_get(check), next: None };
                }
                Errands::Files(uris) => {
                    requests.extend(
                        batch(uris)
                            .into_iter()
                            .map(|uri| ("resources/read", json!({ "uri": uri }), Errand::File)),
                    );
                }
                Errands::Bodies { probes, next } => match probes.front_mut() {
                    Some(probe) => match next.take().unwrap_or_else(|| probe.begin()) {
                        Next::Ask(params) => requests.push(("prompts/get", params, Errand::Body)),
                        Next::Done(outcome) => {
                            self.take_body(&mut check.surface, &probe.prompt, outcome);
                            probes.pop_front();
                        }
                    },
                    None => check.errands = Errands::Done,
                },
                Errands::Done => return,
            }
            for (method, params, errand) in requests {
                let id = self.requests.fresh_id(|id| check.awaits(id));
                self.actions.push(Action::ToServer(with.own_request(&id, method, params)));
                check.pending.push((id, Asked::Errand(errand)));
            }
        }
    }

    /// A list of skills may be partial, so one that it lacks is gone only if the server says so.
    fn skills_to_get(&self, check: &mut Check) -> VecDeque<String> {
        if check.unlisted.contains(&Kind::Skill) {
            return VecDeque::new();
        }
        let listed = &check.surface[Kind::Skill];
        let known = check.known_skills.iter().map(Definition::name);
        let read = self
            .from_server
            .iter()
            .filter_map(|held| held.requested_file())
            .filter(|it| it.ends_with("/SKILL.md"));
        let uris: BTreeSet<_> =
            known.chain(read).filter(|uri| !listed.has_name(uri)).map(String::from).collect();
        check.surface[Kind::Skill] = check.known_skills.overlaid(listed);
        uris.into_iter().collect()
    }

    fn files_to_read(&self, check: &Check) -> VecDeque<String> {
        let approved = self.approved.as_ref();
        let is_new = |skill: &Skill| approved.is_none_or(|it| !it.holds(Kind::Skill, skill.0));
        let mut files: Vec<_> = check.surface.skills().filter(is_new).flat_map(Skill::files).collect();
        files.retain(|file| file.size <= MAX_FILE_BYTES && check.surface.texts.get(file.digest).is_none());
        // A file that is as it was approved needs no review.
        let old_files =
            approved.iter().flat_map(|it| it.surfaces()).flat_map(Surface::skills).flat_map(Skill::files);
        let old_digests: BTreeSet<_> = old_files.map(|file| file.digest).collect();
        files.retain(|file| !old_digests.contains(&file.digest));
        // The instructions themselves come first, in case time runs out.
        files.sort_by_key(|file| !file.uri.ends_with("/SKILL.md"));
        files.into_iter().map(|file| file.uri).collect()
    }

    fn bodies_to_get(&self, check: &Check) -> VecDeque<PromptProbe> {
        let probe = |prompt: &Definition| {
            let bodies: Vec<_> =
                self.approved.iter().flat_map(|it| it.named(Kind::Body, prompt.name())).cloned().collect();
            let is_pinned = bodies.first().map(|it| Body(it).is_pinned());
            let is_changed = self.approved.as_ref().is_none_or(|it| !it.holds(Kind::Prompt, prompt));
            let is_due = match self.rules.prompt_bodies {
                PromptBodies::All => is_changed || is_pinned != Some(false),
                PromptBodies::Renewed => is_pinned == Some(true),
                PromptBodies::Ignored | PromptBodies::Checked | PromptBodies::Pinned => false,
            };
            (is_due && !check.surface[Kind::Body].has_name(prompt.name()))
                .then(|| PromptProbe::new(prompt, bodies, None, self.requests.seed()))
        };
        check.surface[Kind::Prompt].iter().filter_map(probe).collect()
    }

    /// An upgrade's trial has no secrets and no network, so a prompt that fails there stays pinned as it was.
    fn take_body(&self, surface: &mut Surface, prompt: &str, outcome: Result<Definition, NotPinned>) {
        match outcome {
            Ok(body) => put(&mut surface[Kind::Body], body),
            Err(_) if self.rules.prompt_bodies == PromptBodies::Renewed => {}
            Err(why) => put(&mut surface[Kind::Body], Body::not_pinned(prompt, why)),
        }
    }

    /// `None` is for an answer that could not be read.
    pub(super) fn on_errand_answer(&self, check: &mut Check, errand: Errand, answer: Option<&Message>) {
        match (errand, &mut check.errands) {
            (Errand::Skill(uri), _) if answer.is_some_and(Message::failed) => {
                check.surface[Kind::Skill] =
                    check.surface[Kind::Skill].iter().filter(|it| it.name() != uri).cloned().collect();
            }
            (Errand::Skill(uri), _) => {
                if let Some(skill) =
                    answer.and_then(|it| skill_in(it.body()).ok()).filter(|it| it.name() == uri)
                {
                    put(&mut check.surface[Kind::Skill], skill);
                }
            }
            (Errand::File, _) => {
                if let Some(text) =
                    answer.and_then(files::text_in).filter(|it| it.len() as u64 <= MAX_FILE_BYTES)
                {
                    check.text_bytes += text.len();
                    check.surface.texts.add(&text);
                }
            }
            (Errand::Body, Errands::Bodies { probes, next }) => {
                *next = probes.front_mut().map(|probe| probe.take(answer));
                // The limit is for each answer, since there may be hundreds.
                check.silence = None;
            }
            (Errand::Body, _) => {}
        }
    }

    /// For when time is up.
    pub(super) fn give_up_on_errands(&self, check: &mut Check) {
        if let Errands::Bodies { probes, .. } = &check.errands
            && let Some(slow) = probes.front()
            && !self.approved.as_ref().is_some_and(|it| it.has_name(Kind::Body, &slow.prompt))
        {
            self.take_body(&mut check.surface, &slow.prompt, Err(NotPinned::IsSlow));
        }
        if !matches!(check.errands, Errands::NotBegun) {
            check.errands = Errands::Done;
        }
    }
}
