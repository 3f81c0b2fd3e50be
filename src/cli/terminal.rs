//! The person at the terminal, as an operation meets them. Every question is asked here.

use std::sync::Mutex;

use super::prompt::{self, Key, NO};
use super::{agent, console, pager};
use crate::base::advice::Problem;
use crate::base::text::{Look, Page, Style, in_words, shorten};
use crate::ops::{Approver, Error, Question};
use crate::trust::{Proposal, write_verdicts};

#[derive(Default)]
pub struct Terminal {
    /// `--yes`
    pub yes: bool,
    /// The changes of `--accept`.
    pub accepted: Vec<String>,
    /// The table of verdicts. It is shown with the first review, whose pager would push it off the screen unread.
    verdicts: Mutex<String>,
}

impl Terminal {
    pub fn new(yes: bool) -> Self {
        Self::accepting(yes, Vec::new())
    }

    pub fn accepting(yes: bool, accepted: Vec<String>) -> Self {
        Self { yes, accepted, ..Self::default() }
    }
}

/// The answer is for all of them, so each is named while that fits a line or two.
fn servers_of(proposals: &[&Proposal]) -> String {
    let names = Vec::from_iter(proposals.iter().filter_map(|it| Some(it.code.as_ref()?.server.as_str())));
    if names.len() > 8 { format!("these {} servers", names.len()) } else { in_words(names) }
}

/// The question, and what a yes and a no each do.
fn words_of(question: Question) -> (String, &'static str, &'static str) {
    const NOTHING: &str = "Change nothing.";
    const NOT_RUN: &str = "Do not run it.";
    const STAYS: &str = "Stay on the approved code. `mcp-pin upgrade SERVER` offers this again, for one server. \
        If the release that you keep has newer dependencies, those are offered next.";
    let (words, yes, no): (&str, _, _) = match question {
        Question::Wrap | Question::Loosen => (
            "Go ahead?",
            "Make these changes. Each config is backed up, and `mcp-pin unwrap` undoes them.",
            NOTHING,
        ),
        Question::Unwrap => ("Go ahead?", "Make these changes. The servers then run unprotected.", NOTHING),
        Question::Prune => ("Go ahead?", "Delete those calls for good.", NOTHING),
        Question::ListWithoutSandbox => ("Go ahead?", "Run it with no sandbox, to list it.", NOT_RUN),
        Question::Approve => {
            ("Approve this change?", "Let the model read the new text.", "The change goes on waiting.")
        }
        Question::Forget => ("Forget it?", "Drop what is approved. The log keeps its history.", NOTHING),
        #[cfg(feature = "remote")]
        Question::UseOtherIssuer => {
            ("Log in there?", "Log in at the new issuer.", "Keep the login as it is.")
        }
        #[cfg(feature = "remote")]
        Question::SendVariables { server, origin } => (
            &format!("Greeting {server} sends the variables that its entry names to {origin}. Go ahead?"),
            "Send them, and wrap the server if it answers.",
            "Send nothing, and leave the server unprotected.",
        ),
        #[cfg(feature = "remote")]
        Question::LogIn { server, origin } => (
            &format!("{server} at {origin} wants a login. Open your browser for it?"),
            "Log in, and wrap the server if that works.",
            "Leave the server unprotected.",
        ),
        Question::RunInstallScripts => (
            "Many servers work without them. Run them, as you and with no sandbox?",
            "Run the scripts. They can do all that you can.",
            "Install it without them. `mcp-pin upgrade SERVER --allow-scripts` can run them later.",
        ),
        Question::RunBuild => (
            "Build it? That runs its code, as you and with no sandbox.",
            "Run the build. It can do all that you can.",
            "Install nothing.",
        ),
        Question::InstallMalware => (
            "Say yes only if you know that to be wrong. Install it?",
            "Install code that its registry lists as malware.",
            "Install nothing.",
        ),
        Question::RunNewCode => ("Run it as you, with no sandbox?", "Run it once, to list it.", NOT_RUN),
        Question::TryWithoutSandbox => (
            "Run it as you, with none of its entry's secrets? It can read your files.",
            "Run it once, to list it.",
            NOT_RUN,
        ),
        Question::TryWithSecrets => (
            "Run the new version as its client would, with any secrets?",
            "Run it once, to list it.",
            NOT_RUN,
        ),
        Question::UseOtherRegistry => (
            "A package of the same name there can be a stranger's. Go on?",
            "Review the package from that registry.",
            STAYS,
        ),
        Question::Upgrade(proposals) => {
            let verb = if proposals.iter().all(|it| it.goes_back()) { "Downgrade" } else { "Upgrade" };
            (
                &format!("{verb} {}?", servers_of(proposals)),
                "Approve the new code and its definitions.",
                STAYS,
            )
        }
        Question::TakeDefinitions(proposals) => (
            &format!("Upgrade {} with these changes too?", servers_of(proposals)),
            "Approve the new code and its definitions.",
            STAYS,
        ),
        Question::GoBack => ("Go back?", "Return to the earlier code and its definitions.", NOTHING),
        Question::WriteLock | Question::WriteNarrowerLock => {
            ("Write the lock?", "Write it. It applies to the team once you commit it.", NOTHING)
        }
        Question::WriteDenyAlone => ("Write that alone?", "Write only the new `deny` rules.", NOTHING),
    };
    (words.into(), yes, no)
}

/// With `proposals`, the person can look at their changed lines first.
fn ask(question: Question, proposals: &[&Proposal]) -> Result<bool, Error> {
    const DIFF: &str = "Show the lines of code that changed, and ask again. The server's own come first, and files with a finding before the rest. A line with > goes on from the one above.";
    let (words, yes, no) = words_of(question);
    let keys = [("yes", yes, Some(true)), (NO, no, Some(false)), ("diff", DIFF, None)];
    let keys = keys.map(|(word, meaning, answer)| Key { word, meaning, answer });
    let advise = |page: &mut Page| proposals.iter().for_each(|it| it.write_how_to_judge(page));
    loop {
        match prompt::ask_with_advice(&words, if proposals.is_empty() { &keys[..2] } else { &keys }, advise)?
        {
            Some(answer) => return Ok(answer),
            None => _ = pager::show(|page| proposals.iter().for_each(|it| it.write_changed_lines(page)))?,
        }
    }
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

    fn verdicts(&self, proposals: &[&Proposal]) {
        let table = console::render(Look::of_stdout(), |page| write_verdicts(page, proposals));
        let _ = self.verdicts.lock().map(|mut it| *it = table);
    }

    fn review(&self, proposals: &[&Proposal]) -> Result<(), Error> {
        let verdicts = self.verdicts.lock().map(|mut it| std::mem::take(&mut *it)).unwrap_or_default();
        let draw = |page: &mut Page| proposals.iter().for_each(|it| it.write(page));
        let text = verdicts + &console::render(Look::of_stdout(), draw);
        if self.has_answers() { console::write(text) } else { pager::show_text(&text).map(drop) }
    }

    fn has_answers(&self) -> bool {
        self.yes || !self.accepted.is_empty()
    }

    fn decide(&self, question: Question) -> Result<Option<bool>, Error> {
        // `wrap` goes on without these, and leaves that server.
        #[cfg(feature = "remote")]
        match question {
            Question::LogIn { .. } | Question::SendVariables { .. }
                if agent::admit_question(question).is_err() =>
            {
                return Ok(None);
            }
            Question::LogIn { .. } if self.yes => return Ok(None),
            _ => {}
        }
        agent::admit_question(question)?;
        match question {
            Question::Upgrade(proposals) | Question::TakeDefinitions(proposals) => {
                let is_taken = |it: &&Proposal| {
                    (self.yes && it.is_covered_by_yes())
                        || self.accepted.iter().any(|change| it.is_accepted_by(change))
                };
                match self.has_answers() {
                    true => Ok(proposals.iter().all(is_taken).then_some(true)),
                    false => console::is_attended().then(|| ask(question, proposals)).transpose(),
                }
            }
            // These need a person, or an option of their own.
            Question::RunInstallScripts
            | Question::RunBuild
            | Question::InstallMalware
            | Question::UseOtherRegistry
                if self.yes =>
            {
                Ok(None)
            }
            _ if self.yes => Ok(Some(true)),
            _ if !console::is_attended() => Ok(None),
            _ => ask(question, &[]).map(Some),
        }
    }
}
