//! Edits one entry. Each edit is read back, and kept only if it says what was meant and nothing else has moved.

use super::entry::{CommandSyntax, Found, read};
use super::lists::{EntryNode, sites};
use super::splice::Splicer;
use super::syntax::{Format, Node, quote};
use super::undo::Undo;
use super::{Entry, Location, Transport, Wrapper};
use crate::options::WrittenOptions;

pub struct Editor<'a> {
    pub location: &'a Location,
    pub format: Format,
    /// The entry alone, or its whole file.
    pub text: String,
    pub entry: Entry,
    /// If `text` is the whole file, its entries and which of them this is.
    among: Option<(&'a [Entry], usize)>,
    pub undo: Option<Undo>,
    /// The name under which an earlier one no longer holds.
    pub spent_undo: Option<String>,
}

impl<'a> Editor<'a> {
    pub fn alone(location: &'a Location, json: &str, entry: &Entry) -> Self {
        let (text, entry) = (json.into(), entry.clone());
        Self { location, format: Format::Json, text, entry, among: None, undo: None, spent_undo: None }
    }

    /// For an entry that is in no file yet.
    pub fn of_json(location: &'a Location, json: &str, name: &str) -> Option<Self> {
        let site = EntryNode { name: name.into(), project: None, node: &Format::Json.parse(json).ok()? };
        Some(Self::alone(location, json, &read(&site, location).ok()?.entry))
    }

    pub fn among(
        location: &'a Location,
        format: Format,
        text: &str,
        entries: &'a [Entry],
        index: usize,
    ) -> Self {
        Self { format, among: Some((entries, index)), ..Self::alone(location, text, &entries[index]) }
    }

    /// Has `look` see the entry as it is in `text`, if the file's other entries are as they were.
    fn look_at<T>(&self, text: &str, look: impl FnOnce(Found) -> Option<T>) -> Option<T> {
        let root = self.format.parse(text).ok()?;
        let Some((entries, index)) = self.among else {
            let site = EntryNode {
                name: self.entry.name.clone(),
                project: self.entry.project.as_deref(),
                node: &root,
            };
            return look(read(&site, self.location).ok()?);
        };
        let sites = sites(&root, self.location).ok().filter(|sites| sites.len() == entries.len())?;
        let mut found: Vec<_> =
            sites.iter().map(|site| read(site, self.location).ok()).collect::<Option<_>>()?;
        let is_as_before = |(at, it): (usize, &Found)| at == index || it.entry == entries[at];
        found.iter().enumerate().all(is_as_before).then(|| look(found.swap_remove(index)))?
    }

    fn accept(&mut self, text: String, transport: &Transport, env: &[(String, String)]) -> Option<()> {
        let entry = self.look_at(&text, |found| Some(found.entry))?;
        let rest = |it: &Entry| (it.name.clone(), it.env_file.clone(), it.cwd.clone(), it.is_off);
        let is_as_meant =
            entry.transport == *transport && entry.env == env && rest(&entry) == rest(&self.entry);
        is_as_meant.then(|| (self.text, self.entry) = (text, entry))
    }

    /// `expected` is the command that the entry has afterwards.
    pub fn respell(
        &mut self,
        expected: Vec<String>,
        change: impl FnOnce(Splicer, &CommandSyntax) -> Option<String>,
    ) -> Option<()> {
        let text = self
            .look_at(&self.text, |found| change(Splicer::new(&self.text, self.format), &found.spelling?))?;
        self.accept(text, &Transport::Command(expected), &self.entry.env.clone())
    }

    /// Puts the proxy in front of the entry's command.
    pub fn prepend(&mut self, program: &str, options: &WrittenOptions, uses_run: bool) -> Option<()> {
        let Transport::Command(command) = &self.entry.transport else { return None };
        let options = self.spell(options);
        let arguments =
            if uses_run { [vec!["run".into()], options] } else { [options, vec!["--".into()]] }.concat();
        let expected = [&[program.into()], &arguments[..], command].concat();
        self.respell(expected, |splicer, spelling| splicer.prepend(spelling, program, &arguments))
    }

    /// Takes out the words before `command`.
    pub fn strip_to(&mut self, command: &[String]) -> Option<()> {
        let Transport::Command(words) = &self.entry.transport else { return None };
        let count = words.len().checked_sub(command.len())?;
        self.respell(command.to_vec(), |splicer, spelling| splicer.strip(spelling, count))
    }

    /// mcp-pin's messages have the name and the store in them, in the command that a person has to run.
    pub fn spell(&self, options: &WrittenOptions) -> Vec<String> {
        options.words_joining(if self.location.row().redacts_arguments { &["--name", "--home"] } else { &[] })
    }

    pub fn hides_name_of(&self, wrapper: &Wrapper) -> bool {
        self.location.row().redacts_arguments && wrapper.has_name_apart
    }

    /// Puts `members` where `anchor` is, and takes it and the `others` out.
    pub fn reshape(
        &mut self,
        (anchor, others): (&str, &[&str]),
        members: &[(&str, String)],
        transport: &Transport,
        env: &[(String, String)],
    ) -> Option<()> {
        let step = |text: &str, change: &dyn Fn(Splicer, &Node) -> Option<String>| {
            self.look_at(text, |found| change(Splicer::new(text, self.format), found.holder))
        };
        let mut text = self.text.clone();
        for key in others {
            text = step(&text, &|splicer, holder| splicer.remove_member(holder, key)).unwrap_or(text);
        }
        text = step(&text, &|splicer, holder| splicer.insert_members(holder, anchor, members))?;
        text = step(&text, &|splicer, holder| splicer.remove_member(holder, anchor))?;
        self.accept(text, transport, env)
    }

    /// The text and the entry from before `wrap`, if the bytes that it wrote are still there.
    pub fn undone(&self, undo: &Undo) -> Option<(String, Entry)> {
        let text =
            self.text.contains(&undo.after).then(|| self.text.replacen(&undo.after, &undo.before, 1))?;
        let entry = self.look_at(&text, |found| Some(found.entry))?;
        Some((text, entry))
    }

    pub fn map_literal(&self, pairs: &[(String, String)]) -> String {
        let sign = if self.format == Format::Toml { " =" } else { ":" };
        let members: Vec<_> =
            pairs.iter().map(|(key, value)| format!("{}{sign} {}", quote(key), quote(value))).collect();
        format!("{{{}}}", members.join(", "))
    }
}
