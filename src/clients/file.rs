//! One config file: reading it, and editing an entry in memory.

use std::{fs, io};

use super::entry::{Spelling, entries};
use super::splice::Splicer;
use super::syntax::{Flaw, Format, Node, quote};
use super::undo::{Shape, Undo};
use super::{ConfigError, Entry, Location, Transport};

#[derive(Clone)]
pub struct Config {
    pub location: Location,
    format: Format,
    bom: &'static str,
    /// As it was read, with the BOM.
    pub(super) original: String,
    /// With the edits so far, and without the BOM.
    text: String,
    entries: Vec<Entry>,
    /// To be stored with the edits.
    pub(super) undos: Vec<Undo>,
}

impl Config {
    pub fn read(location: &Location) -> Result<Self, ConfigError> {
        let bytes = match fs::read(&location.path) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                return Err(ConfigError::Missing(location.path.clone()));
            }
            read => read.map_err(ConfigError::io("read", &location.path))?,
        };
        Self::parse(location, &bytes)
    }

    pub fn parse(location: &Location, bytes: &[u8]) -> Result<Self, ConfigError> {
        let broken = |before: &[u8], cause| {
            let line = before.iter().filter(|&&byte| byte == b'\n').count() + 1;
            ConfigError::Broken { path: location.path.clone(), line, cause }
        };
        let not_utf8 = |at| broken(&bytes[..at], "the text is not UTF-8, which clients expect".into());
        let original = str::from_utf8(bytes).map_err(|error| not_utf8(error.valid_up_to()))?;
        if let Some(at) = original.find('\0') {
            return Err(not_utf8(at));
        }
        let (bom, text) = original.strip_prefix('\u{feff}').map_or(("", original), |text| ("\u{feff}", text));
        let format = Format::of(&location.path);
        let entries = read_entries(format, text)
            .map_err(|flaw| broken(&text.as_bytes()[..flaw.at.min(text.len())], flaw.cause))?;
        Ok(Self {
            location: location.clone(),
            format,
            bom,
            original: original.into(),
            text: text.into(),
            entries,
            undos: Vec::new(),
        })
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn contents(&self) -> String {
        format!("{}{}", self.bom, self.text)
    }

    pub fn is_edited(&self) -> bool {
        self.original[self.bom.len()..] != self.text
    }

    /// Keeps an edit only if the file then reads as it did, but for this entry having `expected` as its command.
    pub(super) fn edit(
        &mut self,
        index: usize,
        expected: Vec<String>,
        change: impl FnOnce(Splicer, &Spelling) -> Option<String>,
    ) -> Option<()> {
        let root = self.format.parse(&self.text).ok()?;
        let (_, spelling, _) = entries(&root).ok()?.into_iter().nth(index)?;
        let text = change(Splicer::new(&self.text, self.format), &spelling?)?;
        self.accept(
            text,
            index,
            Entry { transport: Transport::Command(expected), ..self.entries.get(index)?.clone() },
        )
    }

    /// Puts `members` where `anchor` is, and takes it and the `others` out.
    pub(super) fn reshape(
        &mut self,
        index: usize,
        anchor: &str,
        others: &[&str],
        members: &[(&str, String)],
        expected: Entry,
    ) -> Option<()> {
        let step = |text: &str, change: &dyn Fn(Splicer, &Node) -> Option<String>| {
            let root = self.format.parse(text).ok()?;
            change(Splicer::new(text, self.format), entries(&root).ok()?.get(index)?.2)
        };
        let mut text = self.text.clone();
        for key in others {
            text = step(&text, &|splicer, holder| splicer.remove_member(holder, key)).unwrap_or(text);
        }
        text = step(&text, &|splicer, holder| splicer.insert_members(holder, anchor, members))?;
        text = step(&text, &|splicer, holder| splicer.remove_member(holder, anchor))?;
        self.accept(text, index, expected)
    }

    /// Puts back the bytes of the remote entry for `url`, if what replaced them is still there.
    pub(super) fn restore(&mut self, index: usize, after: &str, before: &str, url: &str) -> Option<()> {
        let text = self.text.replacen(after, before, 1);
        let entry = read_entries(self.format, &text).ok()?.into_iter().nth(index)?;
        matches!(&entry.transport, Transport::Remote { url: restored, .. } if restored == url)
            .then_some(())?;
        self.accept(text, index, entry)
    }

    pub(super) fn map_literal(&self, pairs: &[(String, String)]) -> String {
        let sign = if self.format == Format::Toml { " =" } else { ":" };
        format!(
            "{{{}}}",
            pairs
                .iter()
                .map(|(key, value)| format!("{}{sign} {}", quote(key), quote(value)))
                .collect::<Vec<_>>()
                .join(", ")
        )
    }

    /// For an entry that was never a remote one here.
    pub(super) fn usual_remote_shape(&self) -> Shape {
        let (headers, kind) = match (self.format, self.location.client.unwrap_or_default()) {
            (Format::Toml, _) => ("http_headers", None),
            (Format::Yaml, _) => ("requestOptions", Some("streamable-http")),
            (_, "opencode") => ("headers", Some("remote")),
            (_, "Cline") => ("headers", Some("streamableHttp")),
            (_, "Cursor" | "Zed" | "Windsurf") => ("headers", None),
            _ => ("headers", Some("http")),
        };
        Shape { url_key: "url".into(), headers_key: headers.into(), kind: kind.map(Into::into) }
    }

    fn accept(&mut self, text: String, index: usize, expected: Entry) -> Option<()> {
        let mut wanted = self.entries.clone();
        *wanted.get_mut(index)? = expected;
        (read_entries(self.format, &text).ok()? == wanted).then(|| (self.text, self.entries) = (text, wanted))
    }
}

fn read_entries(format: Format, text: &str) -> Result<Vec<Entry>, Flaw> {
    Ok(entries(&format.parse(text)?)?.into_iter().map(|(entry, ..)| entry).collect())
}
