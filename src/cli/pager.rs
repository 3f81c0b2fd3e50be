//! Shows what is too tall for the terminal in the person's pager.

use std::env;
use std::io::{self, Write};
use std::process::{Command, Stdio};

use terminal_size::{Height, terminal_size_of};

use super::console;
use crate::base::text::{Look, Page};
use crate::ops::Error;

/// Lines that are left for the question that follows.
const MARGIN: usize = 2;
/// For less, unless the person has a prompt of their own. Its bare `:` does not tell how to get to the question.
const PROMPT: &str = "-Ps?eThat is all\\. Space or:Space for more, / to search,. q to go on$";

/// Says whether a pager showed it, which may have taken it off the screen again. If the pager fails, the text
/// is printed, for a person is about to be asked about it.
pub fn show(draw: impl FnOnce(&mut Page)) -> Result<bool, Error> {
    show_text(&console::render(Look::of_stdout(), draw))
}

/// The same for what a [`Page`] has rendered.
pub fn show_text(text: &str) -> Result<bool, Error> {
    let rows = terminal_size_of(io::stdout()).map(|(_, Height(rows))| usize::from(rows));
    let is_tall = console::is_attended() && rows.is_some_and(|rows| text.lines().count() + MARGIN > rows);
    if is_tall && page_through(text).is_some() {
        return Ok(true);
    }
    console::write(text).map(|()| false)
}

fn page_through(text: &str) -> Option<()> {
    let chosen = env::var_os("PAGER").unwrap_or_else(|| "less".into());
    let (shell, runs) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let mut command = Command::new(shell);
    command.arg(runs).arg(Some(chosen).filter(|chosen| !chosen.is_empty())?);
    command.env("LESS", less_options(&env::var("LESS").unwrap_or_default()));
    let mut pager = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    // A person can leave before the end.
    let _ = pager.stdin.take().map(|mut input| input.write_all(text.as_bytes()));
    pager.wait().ok()?.success().then_some(())
}

/// Whatever else the person has set: colours pass, long lines are not cut, the text stays on the screen, Space
/// at the end goes on, and Ctrl-C, which ends mcp-pin, leaves no pager behind.
pub fn less_options(theirs: &str) -> String {
    // A value runs on to the next `$`, and a long option's name to the next space.
    let last = theirs.rsplit([' ', '$']).next().unwrap_or_default();
    let end = if last.starts_with("--") && !last.contains('=') { "" } else { "$" };
    format!("{PROMPT} {theirs}{end} -RXKe -+S")
}
