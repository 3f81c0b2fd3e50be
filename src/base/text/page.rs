//! Lays text out for a terminal or a log. A page escapes all that it is given, and is the only
//! source of escape codes and line breaks.

use std::fmt;

use anstyle::AnsiColor;
use textwrap::WordSeparator;
use textwrap::core::{Fragment, Word, break_words};
use textwrap::wrap_algorithms::wrap_first_fit;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{Visible, table};
use crate::base::audience::Audience;

/// What the destination can show.
#[derive(Clone, Copy, Default)]
pub struct Look {
    pub colour: bool,
    /// Where to wrap. Only a terminal has a width.
    pub width: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    Strong,
    Faint,
    Removed,
    Added,
    Warning,
    /// Words that earned a label.
    Marked,
}

impl Style {
    fn in_colour(self) -> anstyle::Style {
        let plain = anstyle::Style::new();
        match self {
            Self::Plain => plain,
            Self::Strong => plain.bold(),
            Self::Faint => plain.dimmed(),
            Self::Removed => AnsiColor::Red.on_default(),
            Self::Added => AnsiColor::Green.on_default(),
            Self::Warning => AnsiColor::Yellow.on_default().bold(),
            Self::Marked => AnsiColor::Black.on(AnsiColor::Yellow).bold(),
        }
    }

    pub fn of(self, text: impl AsRef<str>) -> Span {
        Span { style: self, text: Visible(text.as_ref()).to_string() }
    }
}

/// Escaped text in one style.
#[derive(Clone, Debug)]
pub struct Span {
    style: Style,
    text: String,
}

pub struct Page {
    look: Look,
    audience: Audience,
    text: String,
}

impl Page {
    pub fn new(look: Look) -> Self {
        Self::for_audience(look, Audience::Person)
    }

    pub fn for_audience(look: Look, audience: Audience) -> Self {
        Self { look, audience, text: String::new() }
    }

    /// Whatever draws text that nobody has approved asks this first.
    pub fn is_for_an_agent(&self) -> bool {
        self.audience == Audience::Agent
    }

    pub fn blank(&mut self) {
        self.text.push('\n');
    }

    /// A sentence of our own.
    pub fn say(&mut self, text: impl AsRef<str>) {
        self.sentence("", "", &[Style::Plain.of(text)]);
    }

    /// A message of ours for stderr.
    pub fn report(&mut self, message: &str) {
        self.sentence("", "  ", &[Style::Warning.of("mcp-pin: "), Style::Plain.of(message)]);
    }

    /// What a person does about the report above.
    pub fn next_step(&mut self, step: &str) {
        self.sentence("", "  ", &[Style::Strong.of("next: "), Style::Plain.of(step)]);
    }

    /// As [`Self::wrapped`], for words of our own. A command in backticks or a path is never broken, so that it can be copied.
    pub fn sentence(&mut self, first_margin: &str, margin: &str, spans: &[Span]) {
        let words =
            spans.iter().flat_map(|span| words_and_commands(&span.text).map(|it| StyledWord(span.style, it)));
        self.put_lines(first_margin, margin, &Vec::from_iter(words));
    }

    /// Whether these would make one line.
    pub fn fits(&self, spans: &[Span]) -> bool {
        self.look.width.is_none_or(|width| spans.iter().map(|it| it.text.width()).sum::<usize>() <= width)
    }

    /// One line, whose end is left out if the terminal has no room for it.
    pub fn shortened_line(&mut self, spans: &[Span]) {
        if self.fits(spans) {
            return self.line(spans);
        }
        let words = spans.iter().flat_map(|span| {
            WordSeparator::AsciiSpace.find_words(&span.text).map(|word| StyledWord(span.style, word))
        });
        let words = Vec::from_iter(words);
        let apart = Vec::from_iter(words.chunks(1).map(Unbroken));
        self.put_words(&words[..wrap_first_fit(&apart, &[self.room_after("…") as f64])[0].len()]);
        self.put(Style::Faint, "…");
        self.end_line();
    }

    /// A command to copy, which is never wrapped.
    pub fn command(&mut self, command: &str) {
        self.line(&[Style::Plain.of("  "), Style::Strong.of(command)]);
    }

    pub fn line(&mut self, spans: &[Span]) {
        spans.iter().for_each(|span| self.put(span.style, &span.text));
        self.end_line();
    }

    /// Columns that fit the terminal. Where they cannot without a break inside a word, each row is a paragraph.
    pub fn table(&mut self, rows: &[Vec<Span>]) {
        let texts =
            Vec::from_iter(rows.iter().map(|row| Vec::from_iter(row.iter().map(|it| it.text.as_str()))));
        let Some(lines) = table::lay_out(&texts, self.look.width) else {
            let spaced = |cell: &Span| Span { text: format!("{}  ", cell.text), ..*cell };
            return rows
                .iter()
                .for_each(|row| self.wrapped("", "    ", &Vec::from_iter(row.iter().map(spaced))));
        };
        for table::Line { row, pieces } in lines {
            for (piece, cell) in pieces.iter().zip(&rows[row]) {
                let text = piece.trim_end_matches(' ');
                self.put(cell.style, text);
                self.text.push_str(&" ".repeat(piece.len() - text.len() + 1));
            }
            self.end_line();
        }
    }

    /// Wraps at spaces. Every line starts with a margin, so the text cannot pose as a heading.
    pub fn wrapped(&mut self, first_margin: &str, margin: &str, spans: &[Span]) {
        self.fill(first_margin, margin, spans, WordSeparator::AsciiSpace);
    }

    /// With commas between the items, each of which stays on one line if it can.
    pub fn list(&mut self, margin: &str, style: Style, items: &[String]) {
        let at_commas = WordSeparator::Custom(|text| Box::new(text.split_inclusive(", ").map(Word::from)));
        self.fill(margin, &format!("{margin}  "), &[style.of(items.join(", "))], at_commas);
    }

    fn fill(&mut self, first_margin: &str, margin: &str, spans: &[Span], separator: WordSeparator) {
        let room = self.room_after(first_margin).min(self.room_after(margin));
        let words = spans.iter().flat_map(|span| {
            let words = break_words(separator.find_words(&span.text), room);
            words.into_iter().map(|word| StyledWord(span.style, word))
        });
        self.put_lines(first_margin, margin, &Vec::from_iter(words));
    }

    fn put_lines(&mut self, first_margin: &str, margin: &str, words: &[StyledWord]) {
        let rooms = [first_margin, margin].map(|margin| self.room_after(margin) as f64);
        // A change of style is no place for a break, unless the word is wider than a line.
        let words = words.chunk_by(|before, _| before.1.whitespace.is_empty()).flat_map(|pieces| {
            let fits = Unbroken(pieces).width() <= rooms[0].min(rooms[1]);
            pieces.chunks(if fits { pieces.len() } else { 1 }).map(Unbroken)
        });
        for (number, line) in wrap_first_fit(&Vec::from_iter(words), &rooms).into_iter().enumerate() {
            self.text.push_str(if number == 0 { first_margin } else { margin });
            self.put_words(&Vec::from_iter(line.iter().flat_map(|it| it.0).copied()));
            self.end_line();
        }
    }

    fn put_words(&mut self, words: &[StyledWord]) {
        let mut runs = words.chunk_by(|a, b| a.0 == b.0).peekable();
        while let Some(run) = runs.next() {
            let text = String::from_iter(run.iter().flat_map(|StyledWord(_, it)| [it.word, it.whitespace]));
            self.put(run[0].0, if runs.peek().is_some() { &text } else { text.trim_end_matches(' ') });
        }
    }

    /// As [`Self::wrapped`], for [quoted](super::quoted) text, of which no space may be lost or made up, as
    /// textwrap would. A break stands for one space, or for nothing if the line ends in a backslash of ours.
    pub fn verbatim(&mut self, first_margin: &str, margin: &str, spans: &[Span]) {
        self.text.push_str(first_margin);
        if self.look.width.is_none() {
            return self.line(spans);
        }
        let cells = cells(spans);
        let (mut rest, mut room) = (&cells[..], self.room_after(first_margin));
        loop {
            let fitting = |room: usize| {
                let mut used = 0;
                rest.iter()
                    .take_while(|cell| {
                        used += cell.width();
                        used <= room
                    })
                    .count()
            };
            let end = fitting(room);
            let is_gap = |&at: &usize| rest[at].is_space() && !rest[at - 1].is_space();
            let (shown, mark, skipped) = match (end < rest.len()).then(|| (1..=end).rev().find(is_gap)) {
                None => (end, "", 0),
                Some(Some(gap)) => (gap, "", 1),
                Some(None) => (fitting(room - 1), "\\", 0),
            };
            for run in rest[..shown].chunk_by(|a, b| a.style == b.style) {
                self.put(run[0].style, &run.iter().flat_map(Cell::chars).collect::<String>());
            }
            self.put(Style::Faint, mark);
            self.end_line();
            (rest, room) = (&rest[shown + skipped..], self.room_after(margin));
            if rest.is_empty() {
                return;
            }
            self.text.push_str(margin);
        }
    }

    fn room_after(&self, margin: &str) -> usize {
        self.look.width.map_or(usize::MAX, |width| width.saturating_sub(margin.width()).max(16))
    }

    fn put(&mut self, style: Style, text: &str) {
        let style = if self.look.colour && !text.is_empty() { style } else { Style::Plain }.in_colour();
        self.text += &format!("{style}{text}{style:#}");
    }

    fn end_line(&mut self) {
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
    }
}

/// Cuts after each space that is not between backticks.
fn words_and_commands(text: &str) -> impl Iterator<Item = Word<'_>> {
    let mut is_in_command = false;
    let ends_word = move |c: char| {
        is_in_command ^= c == '`';
        c == ' ' && !is_in_command
    };
    text.split_inclusive(ends_word).map(Word::from)
}

#[derive(Clone, Copy, Debug)]
struct StyledWord<'a>(Style, Word<'a>);

/// Words with no space between them, which go on one line.
#[derive(Debug)]
struct Unbroken<'a>(&'a [StyledWord<'a>]);

impl Fragment for Unbroken<'_> {
    fn width(&self) -> f64 {
        self.0.iter().map(|it| Fragment::width(&it.1)).sum()
    }

    fn whitespace_width(&self) -> f64 {
        self.0.last().map_or(0.0, |it| it.1.whitespace_width())
    }

    fn penalty_width(&self) -> f64 {
        0.0
    }
}

/// A character, with the backslash that escapes it. No break comes between the two.
struct Cell {
    style: Style,
    is_escaped: bool,
    c: char,
}

impl Cell {
    fn chars(&self) -> impl Iterator<Item = char> + use<> {
        self.is_escaped.then_some('\\').into_iter().chain([self.c])
    }

    fn width(&self) -> usize {
        usize::from(self.is_escaped) + self.c.width().unwrap_or(0)
    }

    fn is_space(&self) -> bool {
        self.c == ' ' && !self.is_escaped
    }
}

fn cells(spans: &[Span]) -> Vec<Cell> {
    let mut chars = spans.iter().flat_map(|span| span.text.chars().map(|c| (span.style, c)));
    let next = || {
        let (style, c) = chars.next()?;
        let escaped = if c == '\\' { chars.next() } else { None };
        Some(Cell { style, is_escaped: escaped.is_some(), c: escaped.map_or(c, |(_, c)| c) })
    };
    std::iter::from_fn(next).collect()
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_line_is_wider_than_the_terminal_and_no_word_is_lost() {
        let text = format!("{} {}{}end", "word ".repeat(12), "漢".repeat(30), " ".repeat(90));
        let mut page = Page::new(Look { colour: false, width: Some(30) });
        page.wrapped("  + ", "  + ", &[Style::Added.of(&text)]);
        let shown = page.to_string();
        assert!(shown.lines().all(|line| line.width() <= 30 && line.starts_with("  + ")), "{shown}");
        assert_eq!(shown.replace([' ', '\n', '+'], ""), text.replace(' ', ""));
    }

    fn drawn(width: Option<usize>, draw: impl FnOnce(&mut Page)) -> String {
        let mut page = Page::new(Look { colour: false, width });
        draw(&mut page);
        page.to_string()
    }

    #[test]
    fn a_table_fits_any_terminal_with_its_words_whole_and_is_not_cut_in_a_pipe() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let (columns, width) = (random.usize(1..7), random.usize(80..=140));
            let mut cell = |_| {
                let longest = *random.choice(&[4, 12, 36]).unwrap();
                let letter = random.choice(["x", "7", "漢"]).unwrap();
                let words = (0..random.usize(0..6)).map(|_| letter.repeat(random.usize(1..=longest)));
                Style::Plain.of(Vec::from_iter(words).join(" "))
            };
            let rows = Vec::from_iter((0..4).map(|_| Vec::from_iter((0..columns).map(&mut cell))));
            let sorted = |text: &str| {
                let mut words = Vec::from_iter(text.split_whitespace().map(String::from));
                words.sort();
                words
            };
            let (shown, piped) =
                (drawn(Some(width), |it| it.table(&rows)), drawn(None, |it| it.table(&rows)));
            assert!(shown.lines().all(|line| line.width() <= width), "{width}\n{shown}");
            assert_eq!(sorted(&shown), sorted(&piped), "{width}\n{shown}");
            for (line, row) in piped.lines().zip(&rows) {
                assert!(row.iter().all(|cell| line.contains(&cell.text)), "{piped}");
            }
        }
    }

    #[test]
    fn a_cell_wraps_within_its_column() {
        let rows = [["name", "words"], ["a", "one two three four five six"]];
        let rows = rows.map(|row| Vec::from(row.map(|it| Style::Plain.of(it))));
        let shown = drawn(Some(24), |page| page.table(&rows));
        assert_eq!(shown, "name  words\na     one two three four\n      five six\n");
    }

    #[test]
    fn a_command_or_a_path_in_a_sentence_stays_whole() {
        let path = "/a".repeat(20);
        let shown =
            drawn(Some(30), |page| page.next_step(&format!("now run `mcp-pin review files` in {path}")));
        assert_eq!(shown, format!("next: now run\n  `mcp-pin review files` in\n  {path}\n"));
    }

    #[test]
    fn a_word_in_two_styles_is_broken_only_if_no_line_can_hold_it() {
        let shown = |first: &str, second: &str| {
            drawn(Some(20), |page| page.wrapped("", "", &[Style::Strong.of(first), Style::Plain.of(second)]))
        };
        assert_eq!(shown("the server 2026.8.31", ", published"), "the server\n2026.8.31, published\n");
        assert_eq!(shown("0123456789abcdef", "ghijklmn"), "0123456789abcdef\nghijklmn\n");
    }

    #[test]
    fn a_list_breaks_between_its_items() {
        let mut page = Page::new(Look { colour: false, width: Some(30) });
        page.list("~ ", Style::Plain, &["one 1.0 -> 1.1".into(), "two 2.0 -> 2.1".into()]);
        assert_eq!(page.to_string(), "~ one 1.0 -> 1.1,\n~   two 2.0 -> 2.1\n");
    }

    #[test]
    fn colour_is_optional_and_never_comes_from_the_text() {
        let draw = |colour| {
            let mut page = Page::new(Look { colour, width: None });
            page.line(&[Style::Added.of("\x1b[0m")]);
            page.to_string()
        };
        assert_eq!(draw(false), "\\u{1b}[0m\n");
        assert_eq!(draw(true), "\x1b[32m\\u{1b}[0m\x1b[0m\n");
    }
}
