//! Puts words in front of an entry's command and takes them out again, touching no other byte.
//!
//! The command's own literal is moved, not rewritten. An `args` that had to be added is written as
//! `[ … ]` with a space inside each bracket, which is how it is told from one that was there and empty.

use std::ops::Range;

use super::entry::CommandSyntax;
use super::syntax::{Format, Kind, Member, Node, list, quote};

pub struct Splicer<'a> {
    text: &'a str,
    format: Format,
    edits: Vec<(Range<usize>, String)>,
}

impl<'a> Splicer<'a> {
    pub fn new(text: &'a str, format: Format) -> Self {
        Self { text, format: format.syntax(), edits: Vec::new() }
    }

    /// `None` if the edits overlap, which a layout that we did not foresee could cause.
    fn finish(mut self) -> Option<String> {
        self.edits.sort_by_key(|(span, _)| (span.start, span.end));
        let (mut edited, mut done) = (String::new(), 0);
        for (span, new) in &self.edits {
            edited.extend([self.text.get(done..span.start)?, new]);
            done = span.end;
        }
        Some(edited + self.text.get(done..)?)
    }

    /// The program is word 0.
    pub fn replace_word(mut self, spelling: &CommandSyntax, place: usize, word: &str) -> Option<String> {
        self.edits.push((spelling.nodes()?.get(place)?.span.clone(), quote(word)));
        self.finish()
    }

    pub fn replace_words(mut self, spelling: &CommandSyntax, words: &[String]) -> Option<String> {
        match spelling {
            CommandSyntax::Together(all) => self.edits.push((all.span.clone(), list(words))),
            CommandSyntax::Apart { command, args, .. } => {
                let (program, arguments) = words.split_first()?;
                self.edits.extend([
                    (command.value.span.clone(), quote(program)),
                    (args.as_ref()?.value.span.clone(), list(arguments)),
                ]);
            }
        }
        self.finish()
    }

    /// Makes the command `program`, `arguments`, and then the command as it was.
    pub fn prepend(
        mut self,
        spelling: &CommandSyntax,
        program: &str,
        arguments: &[String],
    ) -> Option<String> {
        let mut literals: Vec<_> = arguments.iter().map(|word| quote(word)).collect();
        match spelling {
            CommandSyntax::Together(list) => {
                literals.insert(0, quote(program));
                self.insert_items(list, &literals);
            }
            CommandSyntax::Apart { holder, command, args } => {
                literals.push(self.text[command.value.span.clone()].into());
                self.edits.push((command.value.span.clone(), quote(program)));
                match args {
                    Some(args) => self.insert_items(&args.value, &literals),
                    None => self.add_args(holder, command, &literals),
                }
            }
        }
        self.finish()
    }

    /// Drops the first `count` words.
    pub fn strip(mut self, spelling: &CommandSyntax, count: usize) -> Option<String> {
        match spelling {
            CommandSyntax::Together(list) => self.remove_items(list, count)?,
            CommandSyntax::Apart { holder, command, args } => {
                let (args, items) = (args.as_ref()?, args.as_ref()?.value.items()?);
                let program = items.get(count.checked_sub(1)?)?;
                self.edits.push((command.value.span.clone(), self.text[program.span.clone()].into()));
                let emptied = count == items.len();
                let added = !args.value.is_bracketed()
                    || self.text.get(program.span.end..args.value.span.end) == Some(" ]");
                match emptied.then(|| self.member_span(holder, command, args)).flatten().filter(|_| added) {
                    Some(span) => self.edits.push((span, String::new())),
                    None => self.remove_items(&args.value, count)?,
                }
            }
        }
        self.finish()
    }

    /// Puts members, each a key and a literal, before the one called `anchor`.
    pub fn insert_members(
        mut self,
        holder: &Node,
        anchor: &str,
        members: &[(&str, String)],
    ) -> Option<String> {
        let at = holder.member(anchor)?.key_start;
        let before_key = &self.text[self.line_start(at)..at];
        let separator = match self.format {
            _ if holder.is_bracketed() => self.separator(at),
            Format::Yaml => format!("{}{}", self.newline(), " ".repeat(before_key.chars().count())),
            _ => format!("{}{before_key}", self.newline()),
        };
        let member = |(key, literal): &(&str, String)| match self.format {
            Format::Json => format!("{}: {literal}{separator}", quote(key)),
            Format::Toml => format!("{key} = {literal}{separator}"),
            Format::Yaml | Format::FrontMatter => format!("{key}: {literal}{separator}"),
        };
        self.edits.push((at..at, members.iter().map(member).collect()));
        self.finish()
    }

    /// Removes the last member with this key.
    pub fn remove_member(mut self, holder: &Node, key: &str) -> Option<String> {
        fn end_of(node: &Node) -> usize {
            node.members().iter().map(|member| end_of(&member.value)).fold(node.span.end, usize::max)
        }
        let members = holder.members();
        let index = members.iter().rposition(|member| member.key == key)?;
        let (start, end) = (members[index].key_start, end_of(&members[index].value));
        let span = match members.get(index + 1) {
            Some(next) if holder.is_bracketed() || self.format == Format::Yaml => start..next.key_start,
            None if holder.is_bracketed() => {
                index.checked_sub(1).map_or(start, |it| members[it].value.span.end)..end
            }
            _ if self.format == Format::Toml => {
                self.remove_toml(&members[index]);
                return self.finish();
            }
            _ => self.previous_line_end(start)..self.line_end(end),
        };
        self.edits.push((span, String::new()));
        self.finish()
    }

    /// A table's members, and the tables within it, can stand anywhere in the file.
    fn remove_toml(&mut self, member: &Member) {
        let value = &member.value;
        let is_table = matches!(value.kind, Kind::Map { bracketed: false, .. });
        if !is_table {
            self.edits.push((
                self.previous_line_end(member.key_start)..self.line_end(value.span.end),
                String::new(),
            ));
        } else if self.text[value.span.clone()].starts_with('[') {
            let start = self.previous_line_end(value.span.start);
            let blank_line = self.previous_line_end(start);
            let start = if self.text[blank_line..start].trim().is_empty() { blank_line } else { start };
            self.edits.push((start..self.line_end(value.span.end), String::new()));
        }
        for inner in value.members().iter().filter(|_| is_table) {
            self.remove_toml(inner);
        }
    }

    /// Makes a key and a literal the first member of a JSON object. Removing it gives the bytes back.
    pub fn insert_first(mut self, object: &Node, key: &str, literal: &str) -> Option<String> {
        match object.members().first() {
            Some(first) => self.insert_members(object, &first.key, &[(key, literal.into())]),
            None => {
                let at = Some(object.span.start + 1).filter(|_| object.is_bracketed())?;
                self.edits.push((at..at, format!("{}: {literal}", quote(key))));
                self.finish()
            }
        }
    }

    /// Puts a TOML table last, after an empty line. Removing it gives the bytes back.
    pub fn append_table(mut self, lines: &[String]) -> Option<String> {
        let (at, newline) = (self.text.trim_end_matches(['\r', '\n']).len(), self.newline());
        self.edits.push((at..at, format!("{newline}{newline}{}", lines.join(newline))));
        self.finish()
    }

    fn line_start(&self, at: usize) -> usize {
        self.text[..at].rfind('\n').map_or(0, |end| end + 1)
    }

    /// Before the line's CR or LF.
    fn line_end(&self, at: usize) -> usize {
        at + self.text[at..].lines().next().unwrap_or_default().len()
    }

    /// Where the line before this one ends.
    fn previous_line_end(&self, at: usize) -> usize {
        let before = &self.text[..self.line_start(at)];
        before.strip_suffix("\r\n").or(before.strip_suffix('\n')).unwrap_or(before).len()
    }

    fn newline(&self) -> &'static str {
        if self.text.contains("\r\n") { "\r\n" } else { "\n" }
    }

    /// What goes between two neighbours in brackets, so that a new one lines up with the one at `at`.
    fn separator(&self, at: usize) -> String {
        let indent = &self.text[self.line_start(at)..at];
        if indent.trim().is_empty() { format!(",{}{indent}", self.newline()) } else { ", ".into() }
    }

    fn insert_items(&mut self, list: &Node, literals: &[String]) {
        let (at, new) = match list.items().and_then(<[Node]>::first).map(|first| first.span.start) {
            None => (list.span.end.saturating_sub(1), literals.join(", ")),
            Some(first) if list.is_bracketed() => {
                (first, literals.iter().map(|it| it.clone() + &self.separator(first)).collect())
            }
            Some(first) => {
                let dash = &self.text[self.line_start(first)..first];
                (
                    self.line_start(first),
                    literals.iter().map(|it| format!("{dash}{it}{}", self.newline())).collect(),
                )
            }
        };
        self.edits.push((at..at, new));
    }

    fn add_args(&mut self, holder: &Node, command: &Member, literals: &[String]) {
        let (list, newline) = (format!("[ {} ]", literals.join(", ")), self.newline());
        let before_key = &self.text[self.line_start(command.key_start)..command.key_start];
        let (end, line_end) = (command.value.span.end, self.line_end(command.value.span.end));
        let (at, new) = match (self.format, holder.is_bracketed()) {
            (Format::Json, _) => (end, format!("{}\"args\": {list}", self.separator(command.key_start))),
            (Format::Toml, true) => (end, format!(", args = {list}")),
            (_, true) => (end, format!(", args: {list}")),
            // What stands before the key is its indentation, and its table's name if the key is dotted.
            (Format::Toml, false) => (line_end, format!("{newline}{before_key}args = {list}")),
            (_, false) => {
                let indent = format!("{newline}{}", " ".repeat(before_key.chars().count()));
                (
                    line_end,
                    literals
                        .iter()
                        .fold(format!("{indent}args:"), |lines, it| format!("{lines}{indent}  - {it}")),
                )
            }
        };
        self.edits.push((at..at, new));
    }

    /// The bytes that `add_args` would have added. `None` if they no longer stand by themselves.
    fn member_span(&self, holder: &Node, command: &Member, args: &Member) -> Option<Range<usize>> {
        let start = if holder.is_bracketed() {
            command.value.span.end
        } else {
            self.previous_line_end(args.key_start)
        };
        let before_key = self.text.get(start..args.key_start)?.trim();
        let alone = if holder.is_bracketed() { before_key == "," } else { !before_key.starts_with('-') };
        alone.then_some(start..args.value.span.end)
    }

    /// Keeps any comment that has been put between them.
    fn remove_items(&mut self, list: &Node, count: usize) -> Option<()> {
        let items = list.items()?;
        if !list.is_bracketed() && count == items.len() {
            let dash = self.text[..items.first()?.span.start].rfind('-')?;
            self.edits.push((dash..list.span.end, "  []".into()));
            return Some(());
        }
        for (index, item) in items.get(..count)?.iter().enumerate() {
            let Range { start, end } = item.span;
            let span = if list.is_bracketed() {
                let next =
                    items.get(index + 1).map_or(list.span.end.saturating_sub(1), |next| next.span.start);
                let gap = self.text.get(end..next)?;
                start..next - gap.trim_start().strip_prefix(',').unwrap_or(gap).trim_start().len()
            } else if self.text[end..self.line_end(end)].trim().is_empty() {
                self.line_start(start)..end + self.text[end..].find('\n')? + 1
            } else {
                self.text[..start].rfind('-')?..end
            };
            self.edits.push((span, String::new()));
        }
        Some(())
    }
}
