//! A last line with no end: one that is being written, or whose writer was killed.
//!
//! Readers stop before it. The next writer, who holds the write lock and so knows that nobody is at work on it,
//! moves it into `damaged/`. An entry is reported only once it is whole and synced, so nothing that was
//! reported is lost by that, unless the file was cut afterwards. The log has witnesses against that.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::chain::bytes_at;
use super::error::Result;
use super::{Chain, LogEvent, Repair, RepairStep, Store, StoreError, disk};

const STEP: u64 = 64 << 10;

/// How a chain's file ends.
#[derive(Clone, Copy)]
pub struct Ending {
    /// Where readers stop. Bytes that no writer of ours could have left lie before it, and are found as damage.
    pub readable: u64,
    pub torn: Option<Torn>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Torn {
    /// It is too short to tell, or the start of an entry that approves or forgets.
    MayDecide,
    DecidesNothing,
}

impl Torn {
    /// A decision is followed by its pin file and the index. With no index, their absence proves nothing.
    pub fn needs_a_person(self, has_index: bool) -> bool {
        self == Self::MayDecide && !has_index
    }
}

impl Ending {
    pub fn of(chain: Chain, file: &File, path: &Path) -> Result<Self> {
        let length = file.metadata().map_err(StoreError::io("read", path))?.len();
        let whole = after_last_line_feed(file, path, length)?;
        let torn = match chain {
            _ if whole == length => None,
            Chain::Calls => Some(Torn::DecidesNothing),
            Chain::Log => as_start_of_an_entry(&bytes_at(file, path, whole, STEP)?),
        };
        Ok(Self { readable: if torn.is_some() { whole } else { length }, torn })
    }
}

fn after_last_line_feed(file: &File, path: &Path, length: u64) -> Result<u64> {
    // Nearly always it is the very last byte.
    let (mut end, mut step) = (length, 1);
    while end > 0 {
        let start = end.saturating_sub(std::mem::replace(&mut step, STEP));
        if let Some(at) = memchr::memrchr(b'\n', &bytes_at(file, path, start, end - start)?) {
            return Ok(start + at as u64 + 1);
        }
        end = start;
    }
    Ok(0)
}

/// `None` for bytes that no entry of ours starts with.
fn as_start_of_an_entry(bytes: &[u8]) -> Option<Torn> {
    // After a power cut, some file systems have zeros where the last write should be.
    let written = String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default());
    let Some((_, rest)) = written.split_once("\"event\":\"") else {
        return (written.starts_with("{\"") || "{".starts_with(&*written)).then_some(Torn::MayDecide);
    };
    let could_be =
        |name: &str| rest.split_once('"').map_or(name.starts_with(rest), |(whole, _)| whole == name);
    let decides =
        LogEvent::IN_THE_LOG.iter().filter(|(name, _)| could_be(name)).map(|(_, decides)| *decides).max();
    decides
        .filter(|_| written.starts_with("{\""))
        .map(|it| if it { Torn::MayDecide } else { Torn::DecidesNothing })
}

impl Store {
    /// Moves all that follows `whole` into `damaged/`, and gives the event that says so. The caller holds the write lock.
    pub(super) fn set_torn_line_aside(
        &self,
        mut file: &File,
        path: &Path,
        whole: u64,
    ) -> Result<(RepairStep, LogEvent)> {
        file.seek(SeekFrom::Start(whole)).map_err(StoreError::io("read", path))?;
        let (copy, name, copy_name) = self.keep_in_damaged(path, file)?;
        disk::truncate(file, whole).map_err(StoreError::io("write", path))?;
        let event = LogEvent::Repair(Repair::TornLine { file: name, copy: copy_name });
        Ok((RepairStep::TornLine { file: path.into(), copy }, event))
    }

    /// Copies a whole file there, and gives the event that says so.
    pub(super) fn copy_aside(&self, path: &Path) -> Result<(RepairStep, LogEvent)> {
        let file = File::open(path).map_err(StoreError::io("read", path))?;
        let (copy, name, copy_name) = self.keep_in_damaged(path, file)?;
        let event = LogEvent::Repair(Repair::SetAside { file: name, copy: copy_name });
        Ok((RepairStep::SetAside { file: path.into(), copy }, event))
    }

    /// Returns the copy's path, the file's name and the copy's name.
    fn keep_in_damaged(&self, path: &Path, bytes: impl Read) -> Result<(PathBuf, String, String)> {
        let (folder, copy_name) = (self.home.join("damaged"), disk::stamped_name(path));
        disk::create_folder(&folder)?;
        let copy = folder.join(&copy_name);
        disk::replace_with(&copy, bytes, &[], disk::Keep::Durably)?;
        disk::sync_folder_of(&copy)?;
        Ok((copy, path.file_name().unwrap_or_default().to_string_lossy().into(), copy_name))
    }
}
