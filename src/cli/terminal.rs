//! The person at the terminal, as an operation meets them.

use super::{console, pager};
use crate::base::advice::Problem;
use crate::base::text::{Page, Style, shorten};
use crate::ops::{Approver, Error, Question};
use crate::trust::Proposal;
use crate::trust::review::Review;

pub struct Terminal {
    /// `--yes`
    pub yes: bool,
}

fn words_of(question: Question) -> String {
    let words = match question {
        Question::RunInstallScripts => {
            "Many servers work without them. Run them, as you and with no sandbox?"
        }
        Question::RunBuild => "Build it? That runs its code, as you and with no sandbox.",
        Question::RunNewCode => "Run it as you, with no sandbox?",
        Question::ListWithoutSandbox => "Go ahead?",
        Question::TryWithoutSandbox => {
            "Run it as you, with none of its entry's secrets? It can read your files."
        }
        Question::TryWithSecrets => "Run the new version as its client would, with any secrets?",
        Question::UseOtherRegistry => "A package of the same name there can be a stranger's. Go on?",
        Question::Upgrade(server) => &format!("Upgrade {}?", server.handle()),
        Question::GoBack => "Go back?",
        Question::WriteLock => "Write the lock?",
        Question::WriteDenyAlone => "Write that alone?",
    };
    format!("{words} [y/N]")
}

impl Approver for Terminal {
    fn tell(&self, news: &str) {
        console::report(news);
    }

    fn warn(&self, problems: &[Problem]) {
        console::report_problems(problems);
    }

    fn quote(&self, lines: &[&str]) {
        console::print_to_stderr(|page| {
            lines.iter().for_each(|line| page.wrapped("  | ", "  | ", &[Style::Faint.of(shorten(line, 300))]))
        });
    }

    fn preview(&self, proposal: &Proposal) -> Result<(), Error> {
        console::print(|page| proposal.write(page))
    }

    fn review(&self, proposal: &Proposal, waiting: Option<&Review>) -> Result<(), Error> {
        let draw = |page: &mut Page| {
            if let Some(review) = waiting {
                page.say("Other code also ends the review of this change, which the pinned code has shown:");
                review.write_diff(page);
                page.blank();
            }
            proposal.write(page);
        };
        pager::show(draw).map(drop)
    }

    fn decide(&self, question: Question) -> Result<Option<bool>, Error> {
        match self.yes {
            true => Ok(question.is_covered_by_yes().then_some(true)),
            false => console::agrees(&words_of(question)),
        }
    }
}
