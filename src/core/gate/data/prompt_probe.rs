//! Makes a prompt's templates from its answers to made-up arguments, one request at a time.
//!
//! It tries all optional arguments, and then none. The choices in between are tried only if those two show that the
//! wording depends on them. So most prompts cost one or two requests, and none more than ten.

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::bodies::{MAX_ANSWER_BYTES, pinned_part};
use crate::core::surface::{Arguments, Body, Definition, Digest, NotPinned, Template};
use crate::core::wire::{Message, strict};

/// With more optional arguments than this, the choices in between are too many to try.
const MAX_COMBINED: usize = 3;
/// How a server begins that takes a marker for a bad URL or name, and says so in place of failing.
const COMPLAINTS: [&str; 8] =
    ["failed", "error", "invalid", "unknown", "could not", "cannot", "unable", "no such"];

/// What the client asked for, and the pinned part of what it was answered.
pub type RealAnswer = (Arguments, Value);

pub enum ProbeStep {
    /// The params of a `prompts/get`.
    Ask(Value),
    Done(Result<Definition, NotPinned>),
}

pub struct PromptProbe {
    pub prompt: String,
    seed: u64,
    /// The sets of arguments that are still to be tried. The first is the one that is out.
    planned: VecDeque<Vec<String>>,
    /// `None` if there are too many.
    in_between: Option<Vec<Vec<String>>>,
    asked: Arguments,
    templates: Vec<(Vec<String>, Template)>,
    approved: Vec<Definition>,
    real: Option<RealAnswer>,
}

impl PromptProbe {
    /// A real answer is a second sample, by which live data shows. Without one, the first requests go out twice.
    pub fn new(prompt: &Definition, approved: Vec<Definition>, real: Option<RealAnswer>, seed: u64) -> Self {
        let declared = prompt.value();
        let named = |required: bool| -> Vec<&str> {
            let arguments = strict::items(&declared["arguments"])
                .iter()
                .filter(|it| (it["required"] == true) == required);
            arguments.filter_map(|it| it["name"].as_str()).filter(|it| Template::can_name(it)).collect()
        };
        let (required, optional) = (named(true), named(false));
        let choice = |is_chosen: &dyn Fn(usize) -> bool| {
            let chosen = optional.iter().enumerate().filter(|(at, _)| is_chosen(*at)).map(|(_, name)| name);
            let mut names: Vec<String> = required.iter().chain(chosen).map(|&it| it.into()).collect();
            names.sort();
            names.dedup();
            names
        };
        let mut ends = vec![choice(&|_| true), choice(&|_| false)];
        ends.dedup();
        let in_between = (optional.len() <= MAX_COMBINED).then(|| {
            (1..(1 << optional.len()) - 1).map(|bits: usize| choice(&|at| bits >> at & 1 == 1)).collect()
        });
        let times = if real.is_some() { 1 } else { 2 };
        Self {
            prompt: prompt.name().into(),
            seed,
            planned: ends.into_iter().flat_map(|names| vec![names; times]).collect(),
            in_between,
            asked: Arguments::new(),
            templates: Vec::new(),
            approved,
            real,
        }
    }

    /// The first request.
    pub fn begin(&mut self) -> ProbeStep {
        self.next()
    }

    /// Takes the answer to the last request. `None` is for one that did not come, or could not be read.
    pub fn take(&mut self, answer: Option<&Message>) -> ProbeStep {
        let (template, names) = match (self.template_in(answer), self.planned.pop_front()) {
            (Ok(template), names) => (template, names.unwrap_or_default()),
            (Err(reason), _) => return ProbeStep::Done(Err(reason)),
        };
        match self.templates.iter().find(|(earlier, _)| *earlier == names) {
            Some((_, earlier)) if *earlier != template => {
                return ProbeStep::Done(Err(NotPinned::HasLiveData));
            }
            Some(_) => {}
            None => self.templates.push((names, template)),
        }
        self.next()
    }

    fn next(&mut self) -> ProbeStep {
        if self.planned.is_empty() && !self.has_enough() {
            self.planned.extend(self.in_between.iter_mut().flat_map(std::mem::take));
        }
        let Some(names) = self.planned.front() else { return ProbeStep::Done(self.body()) };
        let is_repeat = self.templates.iter().any(|(earlier, _)| earlier == names);
        let unique = |name: &str| format!("{} {} {name}", self.seed, self.templates.len());
        self.asked = names.iter().map(|name| (name.clone(), marker(&unique(name), is_repeat))).collect();
        ProbeStep::Ask(json!({ "name": self.prompt, "arguments": self.asked }))
    }

    fn template_in(&self, answer: Option<&Message>) -> Result<Template, NotPinned> {
        let answer = answer.ok_or(NotPinned::IsSlow)?;
        if answer.body().len() > MAX_ANSWER_BYTES {
            return Err(NotPinned::IsTooLarge);
        }
        let part = pinned_part(answer).filter(|_| !answer.failed()).ok_or(NotPinned::RefusesMarkers)?;
        let template = Template::of(&part, &self.asked);
        let complains = |text: &str| {
            COMPLAINTS
                .iter()
                .any(|it| text.get(..it.len()).is_some_and(|start| start.eq_ignore_ascii_case(it)))
        };
        let is_refusal = !self.asked.is_empty() && template.texts().any(complains);
        match template {
            _ if is_refusal => Err(NotPinned::RefusesMarkers),
            _ if template.has_secret() => Err(NotPinned::HasSecret),
            _ => Ok(template),
        }
    }

    /// Whether an argument that is left out only leaves a hole. If not, an untried choice may have words of its own.
    fn has_one_wording(&self) -> bool {
        let words = |(_, template): &(_, Template)| template.filled(&Arguments::new());
        self.templates.windows(2).all(|pair| words(&pair[0]) == words(&pair[1]))
    }

    fn has_enough(&self) -> bool {
        self.has_one_wording() && self.body().is_ok()
    }

    fn body(&self) -> Result<Definition, NotPinned> {
        let is_as_before = |body: &&Definition| self.templates.iter().all(|(_, it)| Body(body).has(it));
        let gives_real_answer = |body: &Definition| {
            self.real.iter().all(|(arguments, answer)| Body(body).allows(arguments, answer))
        };
        if let Some(approved) = self.approved.iter().find(is_as_before).filter(|it| gives_real_answer(it)) {
            return Ok(approved.clone());
        }
        if self.in_between.is_none() && !self.has_one_wording() {
            return Err(NotPinned::HasManyWordings);
        }
        let body = Body::pinned(&self.prompt, &self.templates).ok_or(NotPinned::IsTooLarge)?;
        if gives_real_answer(&body) { Ok(body) } else { Err(NotPinned::HasLiveData) }
    }
}

/// It has both cases, a comma, a space and an accent, and a repeat has another length. So a server that encodes, splits
/// or measures an argument gives answers that disagree, and is not pinned to one that real arguments would break.
fn marker(unique: &str, is_repeat: bool) -> String {
    format!("Mk{}é, {}", Digest::of(unique).short(), if is_repeat { "Zzq" } else { "q" })
}
