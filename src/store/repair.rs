//! Makes a damaged store whole. It sets damaged bytes aside, deletes nothing and approves nothing new.
//!
//! The log keeps its entries up to the first damage. What was decided after that is said again in
//! `repair` entries, so history is never rewritten to look unbroken.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::chain::Entry;
use super::decide::approval;
use super::disk::{self, Keep};
use super::error::{Result, StoreError};
use super::ledger::{Agreement, agreement, event, write_pin};
use super::salvage::{Fate, PinFile, Survey};
use super::{Ledger, Pin, Server, Store};

/// One thing that a repair did.
#[derive(Debug)]
pub enum Mend {
    SetAside {
        file: PathBuf,
        copy: PathBuf,
    },
    /// The pin file was made to say what the log says.
    PinRewritten(Server),
    PinRemoved(Server),
    /// An approval that the log had lost was logged again.
    Restored(Server, Timestamp),
    KeptForgotten(Server),
    NeedsReview(Server),
    KeptDisabled(Server),
    /// There was no index to say which servers the unreadable entries were about.
    MayBeIncomplete,
}

#[derive(Default)]
struct Repairs {
    steps: Vec<(Mend, Value)>,
    /// Pin files to write or remove, apart from those of restored approvals.
    pins: Vec<(Server, Option<Pin>)>,
}

impl Store {
    pub fn repair(&self) -> Result<Vec<Mend>> {
        if !self.exists() {
            return Ok(Vec::new());
        }
        let _lock = self.take_lock()?;
        let survey = self.survey()?;
        let mut repairs = Repairs::default();
        if survey.log_damaged {
            self.set_aside(&self.log_path(), &mut repairs)?;
        }
        if survey.saved_disagrees {
            self.set_aside(&self.index_path(), &mut repairs)?;
        }
        let _calls_lock = self.calls_path().exists().then(|| self.lock_calls()).transpose()?;
        let calls = self.check_calls(super::so_far(&self.calls_path())?, None)?;
        if calls.damage.is_some() {
            self.set_aside(&self.calls_path(), &mut repairs)?;
        }
        for server in survey.servers() {
            for tools in survey.lost_switches(&server.id).iter() {
                repairs.steps.push((
                    Mend::KeptDisabled(server.clone()),
                    event("disable", &server, json!({ "tool": tools })),
                ));
            }
            if let Some(fate) = survey.fate(self, &server.id)? {
                self.plan_server(&survey, server, fate, &mut repairs)?;
            }
        }
        if repairs.steps.is_empty() {
            return Ok(Vec::new());
        }
        let (mut index, warning) =
            (survey.intact.clone(), survey.may_be_incomplete().then_some(Mend::MayBeIncomplete));
        // Windows cannot replace a file that we still have open.
        drop(survey);
        let (kept, mut lines, mut mends) = (index.head.end, String::new(), Vec::new());
        for (mend, body) in repairs.steps {
            let (entry, line) = Entry::seal(body, index.head, Timestamp::now());
            index.apply(&entry);
            lines += &line;
            repairs.pins.extend(Pin::from_entry(&entry).map(|pin| (pin.server().clone(), Some(pin))));
            mends.push(mend);
        }
        cut(&self.log_path(), kept, &lines)?;
        index.save(&self.index_path())?;
        for (server, pin) in repairs.pins {
            let path = self.pin_path(&server.id);
            write_pin(&path, pin.as_ref())?;
            disk::sync_folder_of(&path)?;
        }
        if calls.damage.is_some() {
            cut(&self.calls_path(), calls.head.end, "")?;
        }
        mends.extend(warning);
        Ok(mends)
    }

    fn plan_server(&self, survey: &Survey, server: Server, fate: Fate, repairs: &mut Repairs) -> Result<()> {
        let file = survey.pin_file(&server.id);
        let path = self.pin_path(&server.id);
        let in_force = match &fate {
            Fate::Stands(pin) => pin.as_ref(),
            Fate::Restore(pin) => Some(pin),
            Fate::KeepForgotten | Fate::RequireReview => None,
        };
        let outdated =
            file.pin().is_some_and(|pin| in_force.is_none_or(|in_force| in_force.digest() != pin.digest()));
        if outdated || matches!(file, PinFile::Damaged) {
            self.set_aside(&path, repairs)?;
        }
        // The new log counts from its last intact entry again. Left until after a crash, an outdated pin
        // could pass for a later decision. An empty file shows only that there was a pin.
        if outdated {
            disk::replace(&path, &[], Keep::Durably)?;
            disk::sync_folder_of(&path)?;
        }
        let action = |name: &str| event("repair", &server, json!({ "action": name }));
        let (mend, body, pin) = match fate {
            Fate::Stands(_)
                if !matches!(file, PinFile::Damaged)
                    && agreement(file.pin(), survey.intact.standing(&server.id)) == Agreement::Agrees =>
            {
                return Ok(());
            }
            Fate::Stands(Some(pin)) => (Mend::PinRewritten(server.clone()), action("rewrite-pin"), Some(pin)),
            Fate::Stands(None) => (Mend::PinRemoved(server.clone()), action("remove-pin"), None),
            Fate::KeepForgotten => (Mend::KeptForgotten(server.clone()), action("keep-forgotten"), None),
            Fate::RequireReview => (Mend::NeedsReview(server.clone()), action("require-review"), None),
            Fate::Restore(pin) => {
                let details = json!({ "action": "restore", "from": pin.approval() });
                let body = approval("repair", pin.server(), pin.trust(), details);
                repairs.steps.push((Mend::Restored(server, pin.approval().time), body));
                return Ok(());
            }
        };
        repairs.steps.push((mend, body));
        repairs.pins.push((server, pin));
        Ok(())
    }

    fn set_aside(&self, file: &Path, repairs: &mut Repairs) -> Result<()> {
        self.copy_aside(file).map(|step| repairs.steps.push(step))
    }

    /// Copies a file into `damaged/`, and gives the entry that says so.
    fn copy_aside(&self, file: &Path) -> Result<(Mend, Value)> {
        let (folder, copy_name) = (self.home.join("damaged"), disk::stamped_name(file));
        disk::create_folder(&folder)?;
        let copy = folder.join(&copy_name);
        let bytes = std::fs::File::open(file).map_err(StoreError::io("read", file))?;
        disk::replace_with(&copy, bytes, &[], Keep::Durably)?;
        disk::sync_folder_of(&copy)?;
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let body = json!({ "event": "repair", "server": null, "action": "set-aside", "file": name, "copy": copy_name });
        Ok((Mend::SetAside { file: file.into(), copy }, body))
    }
}

impl Ledger<'_> {
    /// Moves a damaged file that holds no approval into `damaged/`.
    pub fn retire(&mut self, file: &Path) -> Result<Mend> {
        let (mend, body) = self.store().copy_aside(file)?;
        self.record(body)?;
        disk::remove(file).map(|()| mend)
    }
}

/// Replaces a file with its first `kept` bytes and then `lines`.
fn cut(path: &Path, kept: u64, lines: &str) -> Result<()> {
    let start: Box<dyn Read> = match disk::open_to_read(path)? {
        Some(file) => Box::new(file.take(kept)),
        None => Box::new(io::empty()),
    };
    disk::replace_with(path, start, lines.as_bytes(), Keep::Durably)?;
    disk::sync_folder_of(path)
}
