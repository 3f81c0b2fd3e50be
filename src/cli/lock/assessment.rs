//! How one server stands to the lock.

use serde_json::{Value, json};

use super::facts::{self, FACTS, Fact};
use crate::base::advice::Problem;
use crate::base::text::{Page, Style};
use crate::core::change::Comparison;
use crate::packages::Contents;
use crate::trust::lock::{Code, HIDDEN, Locked};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Status {
    #[default]
    Unchanged,
    Added,
    Removed,
    Changed,
    Unreadable,
    /// With `--require-wrapped`.
    Unwrapped,
}

impl Status {
    pub fn name(self) -> &'static str {
        ["unchanged", "added", "removed", "changed", "unreadable", "unwrapped"][self as usize]
    }
}

#[derive(Default)]
pub struct Assessment {
    pub name: String,
    /// It is of what the lock holds for the whole project, and not of a server.
    pub is_of_project: bool,
    /// Those that start it so.
    pub configs: Vec<String>,
    /// Its name has other launches, so its configs tell it apart.
    pub has_namesakes: bool,
    pub status: Status,
    /// Why there is nothing to compare.
    pub problem: Option<Problem>,
    /// Whether the config starts it under this lock.
    pub wrapped: bool,
    pub new: Option<Locked>,
    /// What differs apart from the definitions.
    pub facts: Vec<Fact>,
    /// One for each of [`AUDIENCES`].
    pub comparisons: Vec<Comparison>,
}

const AUDIENCES: [&str; 3] = ["", "for capable clients also: ", "only while it starts: "];

impl Assessment {
    pub fn of_problem(name: &str, status: Status, problem: Problem) -> Self {
        Self { name: name.into(), status, problem: Some(problem), ..Self::default() }
    }

    /// `None` if there are no facts.
    pub fn of_project(facts: Vec<Fact>) -> Option<Self> {
        let name = "the team's policy".into();
        (!facts.is_empty()).then(|| Self {
            name,
            is_of_project: true,
            status: Status::Changed,
            facts,
            ..Self::default()
        })
    }

    /// Definitions that `kin`, another launch of its name, was locked with are no news.
    pub fn between(
        name: &str,
        (old, kin): (Option<&Locked>, Option<&Locked>),
        new: Locked,
        contents: impl Fn(&Code) -> Option<Contents>,
    ) -> Self {
        let status = old.map_or(Status::Added, |old| {
            if old.hash(name) == new.hash(name) { Status::Unchanged } else { Status::Changed }
        });
        let mut facts = facts::of_entry(old, &new.configs, &new.spelling, &new.setup);
        let known = old.or(kin);
        let before = known.map_or(Some(Contents::new()), |it| contents(&it.code));
        facts.extend(facts::of_code(known, &new, before.zip(contents(&new.code))));

        let against = |profile: usize| known.map(|it| it.shown.surfaces()[profile].clone().into());
        let [bare, mut capable] =
            [0, 1].map(|profile| Comparison::new(against(profile).as_ref(), new.shown.surfaces()[profile]));
        capable.leave_out(&bare);
        let mut comparisons = vec![bare, capable];
        comparisons.extend(new.shown.early.as_ref().map(|early| {
            let mut before = known.and_then(|it| it.shown.early.clone()).unwrap_or_default();
            before.instructions = new.shown.bare.instructions.clone();
            Comparison::new(Some(&before.into()), early)
        }));
        let configs = new.configs.clone();
        Self { name: name.into(), configs, status, facts, comparisons, new: Some(new), ..Self::default() }
    }

    /// Marks those that share a name, and drops from each what the ones before it show.
    pub fn tell_apart(all: &mut [Self]) {
        all.sort_by(|a, b| (!a.is_of_project, &a.name).cmp(&(!b.is_of_project, &b.name)));
        for namesakes in all.chunk_by_mut(|a, b| a.name == b.name).filter(|it| it.len() > 1) {
            for place in 0..namesakes.len() {
                let (before, [one, ..]) = namesakes.split_at_mut(place) else { continue };
                one.has_namesakes = true;
                for shown in before.iter().flat_map(|it| &it.comparisons) {
                    one.comparisons.iter_mut().for_each(|it| it.leave_out(shown));
                }
            }
        }
    }

    pub fn title(&self) -> String {
        match self.has_namesakes && !self.configs.is_empty() {
            true => format!("{}, in {}", self.name, self.configs.join(" and ")),
            false => self.name.clone(),
        }
    }

    pub fn failed(&self) -> bool {
        self.status == Status::Unreadable
    }

    pub fn differs(&self) -> bool {
        !self.failed() && self.status != Status::Unchanged
    }

    pub fn write(&self, page: &mut Page) {
        let style = if self.status == Status::Unchanged { Style::Plain } else { Style::Warning };
        page.wrapped(
            "",
            "  > ",
            &[Style::Strong.of(format!("{}: ", self.title())), style.of(self.status.name())],
        );
        if let Some(Problem { cause, next }) = &self.problem {
            page.wrapped("  ", "    ", &[Style::Plain.of(cause)]);
            page.wrapped("  ", "    ", &[Style::Strong.of("next: "), Style::Plain.of(next)]);
        }
        for (heading, went, came) in &self.facts {
            page.line(&[Style::Strong.of(heading)]);
            went.iter().for_each(|it| page.wrapped("  - ", "  -   ", &[Style::Removed.of(it)]));
            came.iter().for_each(|it| page.wrapped("  + ", "  +   ", &[Style::Added.of(it)]));
            if came.iter().any(|line| line.contains(HIDDEN)) {
                let warning = format!("{HIDDEN} stands for what looks like a secret, and allows any value");
                page.wrapped("  ! ", "  ! ", &[Style::Warning.of(warning)]);
            }
        }
        for (comparison, who) in self.comparisons.iter().zip(AUDIENCES).filter(|(it, _)| !it.is_empty()) {
            page.wrapped("", "  ", &[Style::Strong.of(format!("{who}{}", comparison.headline()))]);
            comparison.write(page);
        }
        if self.status != Status::Unchanged || !self.facts.is_empty() {
            page.blank();
        }
    }

    pub fn to_json(&self) -> Value {
        let lines = |(_, went, came): &Fact| json!({ "old": went, "new": came });
        if self.is_of_project {
            return self.facts.iter().map(|fact| (fact.0, lines(fact))).collect();
        }
        let changes: Vec<_> = self.comparisons.iter().flat_map(Comparison::to_json).collect();
        let (message, fix) = self.problem.as_ref().map(|it| (&it.cause, &it.next)).unzip();
        let mut server = json!({ "name": self.name, "in": self.configs, "status": self.status.name(), "message": message, "fix": fix, "changes": changes });
        for name in FACTS {
            let fact = self.facts.iter().find(|fact| fact.0 == name);
            server[name] = fact.map(lines).into();
        }
        server
    }
}
