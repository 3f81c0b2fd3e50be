//! One config file, and its edits in memory.

use std::ops::Range;
use std::{fs, io};

use super::editor::Editor;
use super::entry::read;
use super::lists::{sites, strays};
use super::syntax::{Flaw, Format};
use super::undo::Undo;
use super::{ConfigError, Entry, Location, Step};
use crate::base::advice::Problem;
use crate::base::text::{line_after, position, shorten};

/// What a JSON config starts as if `wrap` has to make it. The spaces tell it from an empty one of a person's.
pub(super) const NEW_FILE: &str = "{  }\n";
pub(super) const LAYOUT: &str = "its layout cannot be edited safely; edit this entry by hand";

#[derive(Clone)]
pub struct Config {
    pub location: Location,
    pub(super) format: Format,
    bom: &'static str,
    /// As it was read, with the BOM. `None` if there is no such file yet.
    pub(super) original: Option<String>,
    /// With the edits so far, and without the BOM.
    pub(super) text: String,
    entries: Vec<Entry>,
    /// Where in `text` each entry is.
    spans: Vec<Range<usize>>,
    doubts: Vec<ConfigWarning>,
    /// To be stored with the edits, and by name those to be removed.
    pub(super) undos: Vec<Undo>,
    pub(super) spent_undos: Vec<String>,
}

/// Servers in a place from which no client is known to start them.
#[derive(Clone, Debug)]
pub struct ConfigWarning {
    pub names: Vec<String>,
    message: String,
}

impl ConfigWarning {
    pub fn problem(&self) -> Problem {
        let next = "move them to the client's usual list, where `wrap` reaches them, or remove them if nothing starts them";
        Problem::new(&self.message, next)
    }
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

    pub(super) fn new(location: &Location) -> Result<Self, ConfigError> {
        Ok(Self { original: None, ..Self::parse(location, NEW_FILE.as_bytes())? })
    }

    pub fn parse(location: &Location, bytes: &[u8]) -> Result<Self, ConfigError> {
        let broken = |before: &[u8], cause| ConfigError::Broken {
            path: location.path.clone(),
            line: line_after(before),
            cause,
        };
        let not_utf8 = |at| broken(&bytes[..at], "the text is not UTF-8, which clients expect".into());
        let original = str::from_utf8(bytes).map_err(|error| not_utf8(error.valid_up_to()))?;
        if let Some(at) = original.find('\0') {
            return Err(not_utf8(at));
        }
        let (bom, text) = original.strip_prefix('\u{feff}').map_or(("", original), |text| ("\u{feff}", text));
        let before = |at: usize| &text.as_bytes()[..at.min(text.len())];
        let mut config = Self {
            location: location.clone(),
            format: Format::of(&location.path),
            bom,
            original: Some(original.into()),
            text: String::new(),
            entries: Vec::new(),
            spans: Vec::new(),
            doubts: Vec::new(),
            undos: Vec::new(),
            spent_undos: Vec::new(),
        };
        config.take_in(text.into()).map_err(|flaw| broken(before(flaw.at), flaw.cause))?;
        Ok(config)
    }

    /// On an error nothing changes.
    pub(super) fn take_in(&mut self, text: String) -> Result<(), Flaw> {
        let root = self.format.parse(&text)?;
        let sites = sites(&root, &self.location)?;
        self.entries =
            sites.iter().map(|site| Ok(read(site, &self.location)?.entry)).collect::<Result<_, _>>()?;
        self.spans = sites.iter().map(|site| site.node.span.clone()).collect();
        self.doubts.clear();
        for stray in strays(&root, &sites, &self.location) {
            let line = line_after(&text.as_bytes()[..stray.at.min(text.len())]);
            let names: Vec<_> = stray.names.iter().map(|name| shorten(name, 60)).collect();
            let message = format!(
                "{}: {} has what may be servers, in a place that mcp-pin does not know: {}",
                position(&self.location.path, Some(line)),
                shorten(&stray.place, 80),
                names.join(", ")
            );
            self.doubts.push(ConfigWarning { names, message });
        }
        self.text = text;
        Ok(())
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn doubts(&self) -> &[ConfigWarning] {
        &self.doubts
    }

    /// One entry as a JSON file has it.
    pub(super) fn source_of(&self, index: usize) -> &str {
        self.spans.get(index).and_then(|span| self.text.get(span.clone())).unwrap_or_default()
    }

    pub fn contents(&self) -> String {
        format!("{}{}", self.bom, self.text)
    }

    pub fn is_edited(&self) -> bool {
        self.original.as_deref().unwrap_or(NEW_FILE)[self.bom.len()..] != self.text
    }

    /// Has `edit` work on each entry in turn. One for which it fails, even halfway, stays as it was.
    ///
    /// A JSON entry is cut out and edited by itself, since `~/.claude.json` grows to many megabytes.
    pub(super) fn edit_each(
        &mut self,
        mut edit: impl FnMut(usize, &mut Editor) -> Option<Step>,
    ) -> Vec<Step> {
        let (mut steps, mut replacements) = (Vec::new(), Vec::new());
        for index in 0..self.entries.len() {
            let mut editor = match self.format {
                Format::Json => Editor::alone(&self.location, self.source_of(index), &self.entries[index]),
                format => Editor::among(&self.location, format, &self.text, &self.entries, index),
            };
            let step = edit(index, &mut editor).unwrap_or_else(|| Step::Cannot(LAYOUT.into()));
            let Editor { text, entry, undo, spent_undo, .. } = editor;
            if !matches!(step, Step::Cannot(_)) {
                self.undos.extend(undo);
                self.spent_undos.extend(spent_undo);
                self.entries[index] = entry;
                match self.format {
                    Format::Json => replacements.push((index, text)),
                    _ => self.text = text,
                }
            }
            steps.push(step);
        }
        self.put_back(replacements);
        steps
    }

    /// Each text is one whole JSON value, and takes the place of one.
    fn put_back(&mut self, replacements: Vec<(usize, String)>) {
        let mut in_order: Vec<_> = self.spans.iter_mut().map(|span| (span, None)).collect();
        for (index, text) in replacements {
            in_order[index].1 = Some(text);
        }
        if in_order.iter().all(|(_, text)| text.is_none()) {
            return;
        }
        in_order.sort_by_key(|(span, _)| span.start);
        let (mut edited, mut done) = (String::with_capacity(self.text.len()), 0);
        for (span, text) in in_order.into_iter().filter(|(span, _)| span.start < span.end) {
            edited += self.text.get(done..span.start).unwrap_or_default();
            let (start, old) = (edited.len(), &self.text[span.clone()]);
            edited += text.as_deref().unwrap_or(old);
            (done, *span) = (span.end, start..edited.len());
        }
        self.text = edited + &self.text[done..];
    }
}
