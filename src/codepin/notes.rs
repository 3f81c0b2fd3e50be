//! What is remembered about a server's code beside its pin. None of it approves anything.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::data::Whereabouts;
use super::{Outlook, OwnCode, Result};
use crate::lockfile::Release;
use crate::lockfile::installed::WAIT_FOR_INSTALL;
use crate::store::disk::{self, Keep};
use crate::store::{Pin, require_known_version};
use crate::surface::{CodePin, Launch};
use crate::text::readable_json;

const VERSION: u64 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    pub(super) version: u64,
    /// The tree that its pin will get, while it has none.
    pub first: Option<CodePin>,
    /// Why its last start was left to the runner.
    pub obstacle: Option<String>,
    /// Why the last try at a first tree came to nothing.
    pub failure: Option<String>,
    /// When the registry was last asked for a newer release.
    pub checked: Option<Timestamp>,
    /// The versions that it has called `deprecated` or `withdrawn`.
    pub warnings: BTreeMap<String, String>,
    /// The folder that a client first started it in.
    pub cwd: Option<PathBuf>,
    /// By package, since another package under the same name is not given this one's data.
    pub(super) data: BTreeMap<String, Whereabouts>,
}

impl Notes {
    /// The tree that this launch runs from: its pin's, or the one that the pin will get.
    pub fn code_for<'a>(&'a self, pin: Option<&'a Pin>, launch: &Launch) -> Option<&'a CodePin> {
        let first = self.first.as_ref().filter(|_| self.obstacle.is_none());
        pin.and_then(|pin| pin.trust().code.as_ref()).or(first).filter(|code| code.is_for(launch))
    }
}

impl OwnCode<'_> {
    fn notes_path(&self) -> PathBuf {
        self.folder().join("notes.json")
    }

    /// Damaged ones count as empty. A server then starts with the data that its own tree has.
    pub fn notes(&self) -> Result<Notes> {
        let bytes = disk::read(&self.notes_path())?.unwrap_or_default();
        require_known_version(&bytes, VERSION, &self.notes_path())?;
        Ok(serde_json::from_slice(&bytes).unwrap_or_default())
    }

    /// One process at a time does this for a server. What `work` has changed is kept even if it then fails.
    pub fn edit_notes<T>(&self, work: impl FnOnce(&mut Notes) -> Result<T>) -> Result<T> {
        disk::create_folder(&self.folder())?;
        let _lock = disk::lock(&self.folder().join("lock"), WAIT_FOR_INSTALL)?;
        let before = self.notes()?;
        let mut notes = before.clone();
        let outcome = work(&mut notes);
        if notes != before {
            let text = readable_json(&Notes { version: VERSION, ..notes });
            disk::replace(&self.notes_path(), text.as_bytes(), Keep::Durably)?;
        }
        outcome
    }

    pub fn note_check(&self, outlook: &Outlook) -> Result<()> {
        self.note(|notes| {
            notes.checked = Some(Timestamp::now());
            if let Some(Release { version, warning, .. }) = &outlook.current {
                notes.warnings.remove(version);
                notes.warnings.extend(warning.as_ref().map(|it| (version.clone(), it.kind().into())));
            }
        })
    }

    pub fn note(&self, change: impl FnOnce(&mut Notes)) -> Result<()> {
        self.edit_notes(|notes| {
            change(notes);
            Ok(())
        })
    }
}
