//! The store of the npm package that is also called mcp-pin, which is another project. It is only ever read.
//!
//! Its files have the names that ours have, and it heeds `MCP_PIN_HOME` too, so it must not be taken for damage.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::error::Result;
use super::pin::{Trust, Variant};
use super::{LockedStore, LogEvent, Server, Store, disk};
use crate::core::surface::{Client, Definition, Digest, Kind, Launch, ServerDetails, Set, Surface};
use crate::core::wire::{members, strict};

/// Its log's lines hold digests and no definitions.
const LONGEST_LINE: u64 = 64 << 10;

pub(super) fn is_its_pin(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| members::find(text, "setHash").is_some())
}

impl Store {
    /// A store of ours has an index from its first pin on, so a start pays for one look at that.
    pub(super) fn is_namesakes(&self) -> bool {
        let has_its_log = || {
            let mut line = String::new();
            let log = File::open(self.log_path());
            log.and_then(|log| BufReader::new(log.take(LONGEST_LINE)).read_line(&mut line)).is_ok()
                && members::find(line.trim_end(), "prev_entry_hash").is_some()
        };
        let has_its_pin = || {
            let files = disk::files_in(&self.pins_folder()).unwrap_or_default();
            files.iter().any(|file| std::fs::read(file).is_ok_and(|bytes| is_its_pin(&bytes)))
        };
        !self.index_path().exists() && (has_its_log() || has_its_pin())
    }
}

/// What a person approved there for one command line. Whatever it lacks is a change at the next start.
#[derive(Debug)]
pub struct OtherMcpPinRecord {
    surface: Surface,
}

#[derive(Debug, thiserror::Error)]
#[error("{} cannot be read as a pin, or fails its own digests", .0.display())]
pub struct UnreadablePin(PathBuf);

impl OtherMcpPinRecord {
    /// `None` if that store has no approved pin for the command.
    pub fn read(home: &Path, command: &[String]) -> std::result::Result<Option<Self>, UnreadablePin> {
        let path = home.join("pins.d").join(format!("{}.json", Digest::of(command.join(" ")).short()));
        let unreadable = || UnreadablePin(path.clone());
        let Some(bytes) = disk::read(&path).map_err(|_| unreadable())? else { return Ok(None) };
        let pin = strict::parse(&bytes, strict::DOCUMENT_DEPTH).map_err(|_| unreadable())?;
        // What is under `pending` was never approved.
        if pin.get("tools").is_none() && pin.get("pending").is_some() {
            return Ok(None);
        }
        Self::of(&pin).map(Some).ok_or_else(unreadable)
    }

    fn of(pin: &Value) -> Option<Self> {
        let mut surface = Surface::default();
        surface[Kind::Tool] = definitions(&pin["tools"])?;
        if !pin["prompts"].is_null() {
            surface[Kind::Prompt] = definitions(&pin["prompts"])?;
        }
        surface.instructions = serde_json::from_value(pin["instructions"].clone()).ok()?;
        Some(Self { surface })
    }

    pub fn summary(&self) -> String {
        self.surface.summary()
    }
}

/// Its digest of a definition is the same public one as ours.
fn definitions(items: &Value) -> Option<Set> {
    let definition = |item: &Value| {
        let definition = match &item["canonical"] {
            Value::String(text) => Definition::parse(text).ok()?,
            value => Definition::from_value(value).ok()?,
        };
        let stated = item["hash"].as_str()?.trim_start_matches("sha256:");
        (stated == definition.digest().to_string()).then_some(definition)
    };
    items.as_array()?.iter().map(definition).collect()
}

impl LockedStore<'_> {
    /// A server that has a pin here keeps it.
    pub fn import(&mut self, server: &Server, launch: &Launch, pin: &OtherMcpPinRecord) -> Result<()> {
        if !self.is_first_use(&server.id) {
            return Ok(());
        }
        let client = Client { name: "the npm package mcp-pin".into(), capabilities: Vec::new() };
        let variants = vec![Variant { client, surface: pin.surface.clone() }];
        let trust = Trust { launches: vec![launch.clone()], variants, ..Trust::default() };
        self.write_approval(server, &trust, ServerDetails::default(), LogEvent::Pin).map(drop)
    }
}
