//! Makes a prompt's templates from its answers to marker arguments: two for each choice of arguments.

use std::ops::Range;
use std::time::Duration;

use super::bodies::pinned_part;
use crate::surface::{Arguments, Body, Definition, Digest, Template};
use crate::wire::{Message, strict};

/// With no more optional arguments than this, every choice of them is tried.
const MAX_COMBINED: usize = 4;
const MAX_ANSWER_BYTES: usize = 1 << 20;
const QUICK: Duration = Duration::from_millis(200);
/// How a server begins that takes a marker for a bad URL or name, and says so in place of failing.
const COMPLAINTS: [&str; 8] =
    ["failed", "error", "invalid", "unknown", "could not", "cannot", "unable", "no such"];

const HAS_LIVE_DATA: &str = "its answers differ from one another";
const REFUSES_MARKERS: &str = "it does not answer made-up arguments";
const IS_TOO_LARGE: &str = "its answer is too large";
const HAS_MANY_WORDINGS: &str = "it has too many optional arguments that change its wording";
pub const IS_SLOW: &str = "it answers too slowly";
pub const HEEDS_VALUES: &str = "its answer to real arguments is not the one to made-up ones";

pub struct Sounding {
    pub prompt: String,
    pub requests: Vec<Arguments>,
    has_every_choice: bool,
    sent: usize,
    templates: Vec<Option<Result<Template, &'static str>>>,
}

impl Sounding {
    pub fn new(prompt: &Definition, seed: u64) -> Self {
        let declared = prompt.value();
        let named = |required: bool| -> Vec<&str> {
            let arguments = strict::items(&declared["arguments"])
                .iter()
                .filter(|it| (it["required"] == true) == required);
            arguments.filter_map(|it| it["name"].as_str()).filter(|it| Template::can_name(it)).collect()
        };
        let (required, optional) = (named(true), named(false));
        let has_every_choice = optional.len() <= MAX_COMBINED;
        let chosen = |bits: usize| {
            (0..)
                .zip(&optional)
                .take(MAX_COMBINED)
                .filter(|(at, _)| bits >> at & 1 == 1)
                .map(|(_, it)| *it)
                .collect()
        };
        let fewer = (0..if has_every_choice { (1 << optional.len()) - 1 } else { 1 }).map(chosen);
        let mut requests = Vec::new();
        for (at, choice) in [optional.clone()].into_iter().chain(fewer).enumerate() {
            for round in 0..2 {
                let marked =
                    |name: &&str| ((*name).into(), marker(&format!("{seed} {at} {round} {name}"), round));
                requests.push(required.iter().chain(&choice).map(marked).collect());
            }
        }
        Self {
            prompt: prompt.name().into(),
            has_every_choice,
            sent: 0,
            templates: vec![None; requests.len()],
            requests,
        }
    }

    /// The requests to send now, when those so far have taken `elapsed`. They go singly until the prompt has shown
    /// itself quick, since a server that takes one at a time would keep the client's calls behind them all.
    pub fn next_requests(&mut self, elapsed: Duration, at_once: usize) -> Range<usize> {
        let is_quick = elapsed.div_duration_f64(QUICK) < self.sent as f64;
        let start = self.sent;
        self.sent = (start + if is_quick { at_once } else { 1 }).min(self.requests.len());
        start..self.sent
    }

    pub fn take(&mut self, index: usize, answer: Option<&Message>) {
        let template = || {
            let answer = answer.filter(|answer| !answer.failed()).ok_or(REFUSES_MARKERS)?;
            (answer.body().len() <= MAX_ANSWER_BYTES).then_some(()).ok_or(IS_TOO_LARGE)?;
            let template = Template::of(&pinned_part(answer).ok_or(REFUSES_MARKERS)?, &self.requests[index]);
            let complains = |text: &str| {
                COMPLAINTS
                    .iter()
                    .any(|it| text.get(..it.len()).is_some_and(|start| start.eq_ignore_ascii_case(it)))
            };
            let is_refusal = !self.requests[index].is_empty() && template.texts().any(complains);
            if is_refusal { Err(REFUSES_MARKERS) } else { Ok(template) }
        };
        self.templates[index] = Some(template());
    }

    /// `None` while it takes another answer to tell.
    pub fn body(&self) -> Option<Definition> {
        let pinned = match self.templates.iter().flatten().find_map(|it| it.as_ref().err()) {
            Some(reason) => Err(*reason),
            None => {
                self.pinned(&self.templates.iter().map(|it| it.clone()?.ok()).collect::<Option<Vec<_>>>()?)
            }
        };
        Some(pinned.unwrap_or_else(|reason| Body::not_pinned(&self.prompt, reason)))
    }

    fn pinned(&self, templates: &[Template]) -> Result<Definition, &'static str> {
        let agreed = |(pair, requests): (&[Template], &[Arguments])| {
            (pair[0] == pair[1])
                .then(|| (requests[0].keys().cloned().collect(), pair[0].clone()))
                .ok_or(HAS_LIVE_DATA)
        };
        let agreed: Vec<_> =
            templates.chunks(2).zip(self.requests.chunks(2)).map(agreed).collect::<Result<_, _>>()?;
        // Unless an argument that is left out only leaves a hole, a choice that was not tried has words of its own.
        let words = |template: &Template| template.filled(&Arguments::new());
        if !self.has_every_choice && templates.iter().any(|it| words(it) != words(&templates[0])) {
            return Err(HAS_MANY_WORDINGS);
        }
        Body::pinned(&self.prompt, &agreed).ok_or(IS_TOO_LARGE)
    }
}

/// It has both cases, a comma, a space and an accent, and its length differs by round. So a server that encodes, splits
/// or measures an argument gives two answers that disagree, and is not pinned to one that real arguments would break.
fn marker(unique: &str, round: usize) -> String {
    format!("Mk{}é, {}", Digest::of(unique).short(), ["q", "Zzq"][round])
}
