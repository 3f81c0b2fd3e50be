//! What the gate asks for once the lists are in: skills that no list has, changed skills' files, and prompts' bodies.
//!
//! They go out a few at a time and share one time limit, so that a slow server keeps no client waiting for long.
//! A skill that could not be asked about stays as it was known, and a body that was not reached has no word yet.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::answers::skill_in;
use super::bodies::PromptBodies;
use super::check::{Asked, Check};
use super::conversation::Conversation;
use super::from_server::Held;
use super::sounding::{HEEDS_VALUES, IS_SLOW, Sounding};
use super::{Action, Gate, files};
use crate::surface::{Body, Definition, Kind, Set, Skill, Surface};
use crate::wire::Message;

const AT_ONCE: usize = 8;
const MAX_FILE_BYTES: u64 = 256 << 10;
const MAX_TEXT_BYTES: usize = 8 << 20;
/// A prompt that has taken this long when time is up is the slow one, and is not waited for at every start.
const SLOW: Duration = Duration::from_secs(1);

/// One request that is out.
pub enum Errand {
    Skill(String),
    File,
    /// Its index in the sounding that is under way.
    Body(usize),
}

pub enum Errands {
    NotBegun,
    Skills(VecDeque<String>),
    Files(VecDeque<String>),
    Bodies { waiting: VecDeque<Sounding>, begun: Option<(Sounding, Instant)> },
    Done,
}

fn put(set: &mut Set, definition: Definition) {
    *set = set.overlaid(&Set::from_iter([definition]));
}

impl Gate {
    /// Sends the next few requests, if any are left.
    pub(super) fn send_errands(&mut self, now: Instant, with: &Conversation, check: &mut Check) {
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
                    check.errands = Errands::Bodies { waiting: self.bodies_to_get(check), begun: None };
                }
                Errands::Files(uris) => {
                    requests.extend(
                        batch(uris)
                            .into_iter()
                            .map(|uri| ("resources/read", json!({ "uri": uri }), Errand::File)),
                    );
                }
                Errands::Bodies { begun: Some((sounding, since)), .. } => {
                    for index in sounding.next_requests(now - *since, AT_ONCE) {
                        let params =
                            json!({ "name": sounding.prompt, "arguments": sounding.requests[index] });
                        requests.push(("prompts/get", params, Errand::Body(index)));
                    }
                }
                Errands::Bodies { waiting, begun } => match waiting.pop_front() {
                    Some(sounding) => *begun = Some((sounding, now)),
                    None => check.errands = Errands::Done,
                },
                Errands::Done => return,
            }
            for (method, mut params, errand) in requests {
                let id = self.requests.fresh_id(|id| check.awaits(id));
                if let Some(meta) = with.own_params().get("_meta") {
                    params["_meta"] = meta.clone();
                }
                self.actions.push(Action::ToServer(Message::request(&id, method, &params)));
                check.pending.push((id, Asked::Errand(errand)));
            }
        }
    }

    /// A list of skills may be partial, so one that it lacks is gone only if the server says so.
    fn skills_to_get(&self, check: &mut Check) -> VecDeque<String> {
        if !self.rules.checks_skills || check.unlisted.contains(&Kind::Skill) {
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

    fn bodies_to_get(&self, check: &Check) -> VecDeque<Sounding> {
        let (mode, approved) = (self.rules.prompt_bodies, self.approved.as_ref());
        let sounding = |prompt: &Definition| {
            let body = approved.and_then(|it| it.named(Kind::Body, prompt.name()).next());
            let is_changed = approved.is_none_or(|it| !it.holds(Kind::Prompt, prompt));
            let has_strayed = self.has_strayed(prompt.name());
            let is_due = !check.surface[Kind::Body].has_name(prompt.name())
                && match mode {
                    PromptBodies::Ignored | PromptBodies::Checked => false,
                    PromptBodies::Pinned => is_changed || body.is_none(),
                    PromptBodies::Renewed => {
                        is_changed || body.is_none_or(|it| Body(it).why_not_pinned().is_none())
                    }
                };
            (is_due || has_strayed).then(|| (!has_strayed, Sounding::new(prompt, self.requests.seed())))
        };
        let prompts = check.surface[Kind::Prompt].iter().filter(|_| mode != PromptBodies::Ignored);
        let mut soundings: Vec<_> = prompts.filter_map(sounding).collect();
        soundings.sort_by_key(|(can_wait, _)| *can_wait);
        soundings.into_iter().map(|(_, sounding)| sounding).collect()
    }

    /// Whether an answer for this prompt is held that is not what its approved body gives.
    fn has_strayed(&self, prompt: &str) -> bool {
        let bodies: Vec<_> =
            self.approved.iter().flat_map(|it| it.named(Kind::Body, prompt)).cloned().collect();
        let strays = |held: &Held| {
            held.requested_prompt()
                .is_some_and(|it| it.name == prompt && !it.is_answered_by(&bodies, held.as_ref()))
        };
        !bodies.is_empty() && self.from_server.iter().any(strays)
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
            (Errand::Body(index), Errands::Bodies { begun, .. }) => {
                let Some((sounding, _)) = begun else { return };
                sounding.take(index, answer);
                if let Some(body) = sounding.body() {
                    *begun = None;
                    let body = self.unless_only_markers_get_it(body);
                    put(&mut check.surface[Kind::Body], body);
                }
            }
            (Errand::Body(_), _) => {}
        }
    }

    /// If markers get the approved body and the client did not, no template can show the change. What waits for
    /// review is then that the prompt cannot be pinned, since its real answer has the client's arguments in it.
    fn unless_only_markers_get_it(&self, body: Definition) -> Definition {
        let is_approved = self.approved.as_ref().is_some_and(|it| it.holds(Kind::Body, &body));
        if is_approved && self.has_strayed(body.name()) {
            Body::not_pinned(body.name(), HEEDS_VALUES)
        } else {
            body
        }
    }

    /// For when time is up.
    pub(super) fn give_up_on_errands(&self, now: Instant, check: &mut Check) {
        if let Errands::Bodies { begun: Some((sounding, since)), .. } = &check.errands {
            let has_body = self.approved.as_ref().is_some_and(|it| it.has_name(Kind::Body, &sounding.prompt));
            if now - *since >= SLOW && (!has_body || self.has_strayed(&sounding.prompt)) {
                put(&mut check.surface[Kind::Body], Body::not_pinned(&sounding.prompt, IS_SLOW));
            }
        }
        if !matches!(check.errands, Errands::NotBegun) {
            check.errands = Errands::Done;
        }
    }
}
