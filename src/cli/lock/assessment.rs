//! How one server stands to the lock.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::advice::Problem;
use crate::change::Comparison;
use crate::lockfile::{Code, HIDDEN, LOCK_AGAIN, Locked, Spelling};
use crate::text::{Page, Style, count, shell_word};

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
    pub status: Status,
    /// Why there is nothing to compare.
    pub problem: Option<Problem>,
    /// Whether the config starts it under this lock.
    pub wrapped: bool,
    pub new: Option<Locked>,
    /// What differs apart from the definitions.
    pub facts: Vec<Fact>,
    /// For a bare client, and then whatever more a capable one is shown.
    pub comparisons: Vec<Comparison>,
}

fn command_line(words: &[String]) -> String {
    words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
}

/// Its member in the JSON, what went and what came.
type Fact = (&'static str, Vec<String>, Vec<String>);

const FACTS: [&str; 5] = ["command", "env", "cwd", "code", "packages"];

fn entry_facts(old: Option<&Locked>, new: &Spelling) -> Vec<Fact> {
    let lines = |it: &Spelling| {
        [vec![command_line(&it.target.stored_words())], it.env.clone(), Vec::from_iter(it.cwd.clone())]
    };
    let only_in =
        |these: &[String], those: &[String]| these.iter().filter(|it| !those.contains(it)).cloned().collect();
    let sides = old.map(|old| lines(&old.spelling())).unwrap_or_default().into_iter().zip(lines(new));
    let facts = FACTS.into_iter().zip(sides).filter(|(_, (old, new))| old != new);
    facts.map(|(name, (old, new))| (name, only_in(&old, &new), only_in(&new, &old))).collect()
}

impl Assessment {
    pub fn of_problem(name: &str, status: Status, problem: Problem) -> Self {
        Self { name: name.into(), status, problem: Some(problem), ..Self::default() }
    }

    pub fn of_entry(name: &str, old: &Locked, new: &Spelling) -> Self {
        let problem = Problem::new("its entry in the config is not the one in the lock", LOCK_AGAIN);
        Self { facts: entry_facts(Some(old), new), ..Self::of_problem(name, Status::Changed, problem) }
    }

    pub fn between(
        name: &str,
        old: Option<&Locked>,
        new: Locked,
        contents: impl Fn(&Code) -> BTreeSet<String>,
    ) -> Self {
        let status = old.map_or(Status::Added, |old| {
            if old.hash() == new.hash() { Status::Unchanged } else { Status::Changed }
        });
        let mut facts = entry_facts(old, &new.spelling());
        facts.push(("code", Vec::from_iter(old.map(|old| old.code.to_string())), vec![new.code.to_string()]));
        let (before, after) = (old.map(|old| contents(&old.code)).unwrap_or_default(), contents(&new.code));
        facts.push(match before.is_empty() && !after.is_empty() {
            true => ("packages", Vec::new(), vec![count(after.len(), "package")]),
            false => (
                "packages",
                before.difference(&after).cloned().collect(),
                after.difference(&before).cloned().collect(),
            ),
        });
        facts.retain(|(_, went, came)| went != came);

        let against = |profile: usize| old.map(|old| old.surfaces()[profile].clone().into());
        let [bare, mut capable] =
            [0, 1].map(|profile| Comparison::new(against(profile).as_ref(), new.surfaces()[profile]));
        capable.leave_out(&bare);
        Self {
            name: name.into(),
            status,
            facts,
            comparisons: vec![bare, capable],
            new: Some(new),
            ..Self::default()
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
            &[Style::Strong.of(format!("{}: ", self.name)), style.of(self.status.name())],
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
        for (comparison, who) in
            self.comparisons.iter().zip(["", "for capable clients also: "]).filter(|(it, _)| !it.is_empty())
        {
            page.wrapped("", "  ", &[Style::Strong.of(format!("{who}{}", comparison.headline()))]);
            comparison.write(page);
        }
        if self.status != Status::Unchanged {
            page.blank();
        }
    }

    pub fn to_json(&self) -> Value {
        let changes: Vec<_> = self.comparisons.iter().flat_map(Comparison::to_json).collect();
        let (message, fix) = self.problem.as_ref().map(|it| (&it.cause, &it.next)).unzip();
        let mut server = json!({ "name": self.name, "status": self.status.name(), "message": message, "fix": fix, "wrapped": self.wrapped, "changes": changes });
        for name in FACTS {
            let fact = self.facts.iter().find(|fact| fact.0 == name);
            server[name] = fact.map(|(_, went, came)| json!({ "old": went, "new": came })).into();
        }
        server
    }
}
