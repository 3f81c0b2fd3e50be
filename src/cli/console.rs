//! Printing and asking.

use std::io::{self, IsTerminal, Write};

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::base::advice::Problem;
use crate::base::text::{Look, Page, readable_json};
use crate::ops::{Error, require_yes};

/// For text that is escaped already, or is all our own.
pub fn write(text: impl AsRef<[u8]>) -> Result<(), Error> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_ref()).and_then(|()| out.flush()).map_err(Error::Output)
}

pub fn print(draw: impl FnOnce(&mut Page)) -> Result<(), Error> {
    let mut page = Page::new(Look::of_stdout());
    draw(&mut page);
    write(page.to_string())
}

pub fn say(sentence: impl AsRef<str>) -> Result<(), Error> {
    print(|page| page.say(sentence))
}

pub fn print_json(value: &impl Serialize) -> Result<(), Error> {
    write(readable_json(value))
}

pub fn print_to_stderr(draw: impl FnOnce(&mut Page)) {
    let mut page = Page::new(Look::of_stderr());
    draw(&mut page);
    let _ = write!(io::stderr(), "{page}");
}

pub fn report(message: &str) {
    print_to_stderr(|page| page.report(message));
}

/// Problems in a row that have the same next step share it.
pub fn report_problems(problems: &[Problem]) {
    print_to_stderr(|page| {
        for alike in problems.chunk_by(|a, b| a.next == b.next) {
            alike.iter().for_each(|problem| page.report(&problem.cause));
            page.next_step(&alike[0].next);
        }
    });
}

/// Whether a person sees what we print and can answer.
pub fn is_attended() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// The answer in lower case; empty at the end of input. The question is all our own text.
///
/// It reads a whole line, since the prompts of dialoguer and its like take any `y` among the keys for a yes.
pub fn ask(question: &str) -> Result<String, Error> {
    write(format!("{question} "))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).map_err(Error::cannot("read the answer", "run it again"))?;
    Ok(answer.trim().to_lowercase())
}

/// `None` if there is no terminal to ask at.
pub fn agrees(question: &str) -> Result<Option<bool>, Error> {
    is_attended().then(|| Ok(matches!(ask(question)?.as_str(), "y" | "yes"))).transpose()
}

pub fn require_someone_to_ask(yes: bool) -> Result<(), Error> {
    require_yes((yes || is_attended()).then_some(true))
}

/// Succeeds only on a yes, given here or beforehand.
pub fn confirm(question: &'static str, yes: bool) -> Result<(), Error> {
    if yes { Ok(()) } else { require_yes(agrees(question)?) }
}

/// A bar on stderr, if that is a terminal. It is wiped when it is dropped.
pub fn progress(activity: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {percent}% {wide_bar}").expect("a fixed template");
    ProgressBar::no_length().with_style(style).with_message(activity)
}
