//! Pins, held changes, the log and the record of calls, shared by every session on the machine.
//!
//! The log is the record. A pin file repeats the entry that approved it, and the index sums the log up.
//! Three rules keep one process from costing another anything:
//!
//! - Reading takes no lock: see [`Snapshot`].
//! - Only a change of trust waits for the write lock. Any other entry is left for the next writer: see [`pending`].
//! - Whoever takes a lock first finishes what a killed writer left: see [`LockedStore`].

mod blocked_files;
mod call_text;
mod calls;
mod chain;
mod code;
mod decide;
mod denials;
pub mod disk;
mod entry;
mod error;
mod event;
mod first_sight;
mod held;
mod history;
mod identity;
mod index;
mod launch;
#[cfg(any(windows, test))]
mod leaving_app_data;
mod locked;
mod notices;
mod other_mcp_pin;
mod pending;
mod pin;
mod prune;
mod rejections;
mod repair;
mod salvage;
mod similar_pins;
mod skim;
mod snapshot;
mod start;
mod status;
mod switch;
mod torn;
mod unwritten;
mod verify;

use std::fs::File;
use std::io::{BufReader, Read, Seek, Take};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use self::chain::Chain;
use self::chain::ChainReader;
pub use self::code::Move;
pub use self::decide::{ApproveOptions, DecisionInput, OTHER_LAUNCH, VerdictBasis, for_review};
pub use self::denials::{Access, Denial, RecordedDenial};
use self::disk::Stamp;
use self::entry::ChainPosition;
pub use self::entry::{LogEntry, WholeEntry};
use self::error::Result;
pub use self::error::{StoreError, require_known_version};
use self::event::Link;
pub use self::event::{Call, ChangeOutcome, Drift, Explanation, LogEvent, Repair};
pub use self::held::Change;
pub use self::history::{ChangeHistory, Replaced};
pub use self::identity::{Server, ServerId};
pub use self::index::{FailureCause, LastFailure, is_recent};
pub use self::locked::LockedStore;
pub use self::other_mcp_pin::OtherMcpPinRecord;
pub use self::pin::Pin;
pub use self::prune::{Pruned, RetainedCalls};
pub use self::rejections::Rejection;
pub use self::repair::RepairStep;
pub use self::similar_pins::{Identity, SimilarPins};
pub use self::snapshot::Snapshot;
pub use self::start::{LogTime, Start};
pub use self::status::ServerStatus;
pub use self::switch::SwitchWatch;
use self::torn::Ending;
pub use self::unwritten::UnwrittenCalls;
pub use self::verify::Verified;
use crate::base::advice::Commands;
use crate::base::paths::in_user_home;

const LOCK_WAIT: Duration = Duration::from_secs(10);
const LOCK_ATTEMPTS: u32 = 6;

#[derive(Clone, Debug)]
pub struct Store {
    home: PathBuf,
    lock_wait: Duration,
}

impl Store {
    pub fn at(home: PathBuf) -> Self {
        Self { home, lock_wait: LOCK_WAIT }
    }

    /// The store in `home`, else in `$MCP_PIN_HOME`, else in the default folder.
    pub fn locate(home: Option<PathBuf>) -> Result<Self> {
        let named = home.or_else(|| path_in("MCP_PIN_HOME")).map(in_user_home);
        #[cfg(windows)]
        let named = Self::outside_app_data(named);
        let home = named.or_else(Self::default_home).ok_or(StoreError::NoHome)?;
        if home.is_file() {
            return Err(StoreError::NotAFolder(home));
        }
        let store = std::path::absolute(&home).map(Self::at).map_err(StoreError::io("find", &home))?;
        if store.is_namesakes() { Err(StoreError::NamesakesStore(store.home)) } else { Ok(store) }
    }

    /// Ignores `XDG_*`: clients strip those, and a terminal would see another store than the proxy.
    pub fn default_home() -> Option<PathBuf> {
        let user_home = std::env::home_dir().filter(|home| home.is_absolute())?;
        Some(user_home.join(".local").join("state").join("mcp-pin"))
    }

    /// An entry may name the default store by its old place.
    #[cfg(windows)]
    fn outside_app_data(named: Option<PathBuf>) -> Option<PathBuf> {
        match leaving_app_data::AppData::here().zip(Self::default_home()) {
            Some((app_data, home))
                if named.as_ref().is_none_or(|it| app_data.is_old_place(it) || *it == home) =>
            {
                Some(app_data.leave_for(&home))
            }
            _ => named,
        }
    }

    /// If this is the default store and has not been able to move there: what would let it.
    #[cfg(windows)]
    pub fn move_waits_for(&self) -> Option<String> {
        let app_data = leaving_app_data::AppData::here().filter(|it| it.is_old_place(&self.home))?;
        let quit = || "quit your clients and run this again in a terminal of your own".into();
        (!Self::default_home()?.exists()).then(|| app_data.obstacle().unwrap_or_else(quit))
    }

    #[cfg(not(windows))]
    pub fn move_waits_for(&self) -> Option<String> {
        None
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    /// False until something is stored. Commands that only read leave it that way.
    pub fn exists(&self) -> bool {
        [self.log_path(), self.pins_folder(), self.index_path()]
            .iter()
            .any(|path| !matches!(path.try_exists(), Ok(false)))
    }

    /// Makes the folder, and fails if nothing could be written in it.
    pub fn prepare(&self) -> Result<()> {
        disk::create_folder(&self.home)?;
        disk::open(&self.lock_path(Chain::Log)).map(drop)
    }

    /// Fails if a session could not add to that chain, as on a full disk. A store that does not exist yet passes.
    pub fn require_writable(&self, chain: Chain) -> Result<()> {
        if !self.exists() {
            return Ok(());
        }
        disk::try_writing_in(&self.home)?;
        [self.lock_path(chain), self.path_of(chain)].iter().try_for_each(|it| disk::try_writing_to(it))?;
        if chain == Chain::Calls { self.require_sound_last_call() } else { Ok(()) }
    }

    fn path_of(&self, chain: Chain) -> PathBuf {
        self.home.join(format!("{}.ndjson", chain.name()))
    }

    pub fn log_path(&self) -> PathBuf {
        self.path_of(Chain::Log)
    }

    /// Changes with every entry, and costs one `stat`.
    fn log_stamp(&self) -> Option<Stamp> {
        self.stamp_of(Chain::Log)
    }

    fn stamp_of(&self, chain: Chain) -> Option<Stamp> {
        Stamp::of(&self.path_of(chain))
    }

    fn index_path(&self) -> PathBuf {
        self.home.join("index.json")
    }

    fn pins_folder(&self) -> PathBuf {
        self.home.join("pins.d")
    }

    pub fn policy_path(&self) -> PathBuf {
        self.home.join("policy.toml")
    }

    /// Has what the checks in the background have found and told.
    pub fn watch_folder(&self) -> PathBuf {
        self.home.join("watch")
    }

    /// Commands that reach this store from a terminal, which may lack the variable that a client has set.
    pub fn commands(&self) -> Commands {
        Commands::for_home(Some(self.home()).filter(|home| Some(*home) != Self::default_home().as_deref()))
    }

    pub fn backups_folder(&self) -> PathBuf {
        self.home.join("backups")
    }

    pub fn pin_path(&self, id: &ServerId) -> PathBuf {
        self.pins_folder().join(format!("{id}.json"))
    }

    fn lock_path(&self, chain: Chain) -> PathBuf {
        self.home.join(["lock", "calls.lock"][chain as usize])
    }

    fn take_lock_within(&self, chain: Chain, patience: Duration) -> Result<File> {
        disk::create_folder(&self.home)?;
        disk::lock(&self.lock_path(chain), patience)
    }

    fn take_lock(&self, patience: Duration) -> Result<File> {
        self.take_lock_watching(patience, || self.log_stamp())
    }

    fn take_lock_watching<T: PartialEq>(
        &self,
        patience: Duration,
        mut log_stamp: impl FnMut() -> T,
    ) -> Result<File> {
        let attempt = || self.take_lock_within(Chain::Log, patience);
        let mut stamp = log_stamp();
        for _ in 1..LOCK_ATTEMPTS {
            let outcome = attempt();
            // While the log grows, others are getting their turns and nobody is stuck.
            if !matches!(outcome, Err(StoreError::Busy { .. }))
                || std::mem::replace(&mut stamp, log_stamp()) == stamp
            {
                return outcome;
            }
        }
        attempt()
    }

    /// The servers that have a pin file.
    fn pin_ids(&self) -> Result<Vec<ServerId>> {
        let id =
            |file: &PathBuf| file.file_name()?.to_str()?.strip_suffix(".json")?.to_owned().try_into().ok();
        Ok(disk::files_in(&self.pins_folder())?.iter().filter_map(id).collect())
    }

    fn read_pin(&self, id: &ServerId) -> Result<Option<Pin>> {
        disk::read(&self.pin_path(id))?.map(|bytes| self.parse_pin(id, &bytes)).transpose()
    }

    fn parse_pin(&self, id: &ServerId, bytes: &[u8]) -> Result<Pin> {
        let path = self.pin_path(id);
        let pin = Some(Pin::from_file(bytes, &path)?).filter(|pin| pin.server().id == *id);
        pin.ok_or_else(|| StoreError::damaged(&path, None, "the pin is another server's"))
    }

    /// The entry that a pin file names, unchecked. It takes little memory however large the pin.
    fn pin_claim(&self, id: &ServerId) -> Option<Link> {
        #[derive(serde::Deserialize)]
        struct Claim {
            entry: Link,
        }
        let file = BufReader::new(File::open(self.pin_path(id)).ok()?);
        serde_json::from_reader(file).ok().map(|claim: Claim| claim.entry)
    }

    /// A chain's file, at its start, and how it ends at this moment.
    fn open_chain(&self, chain: Chain) -> Result<Option<(File, Ending)>> {
        let path = self.path_of(chain);
        let Some(mut file) = disk::open_to_read(&path)? else { return Ok(None) };
        let ending = Ending::of(chain, &file, &path)?;
        file.rewind().map_err(StoreError::io("read", &path))?;
        Ok(Some((file, ending)))
    }

    /// A chain's entries so far, or only those that have come since `last`.
    pub fn entries(&self, chain: Chain, last: Option<&LogEntry>) -> Result<Entries> {
        self.catch_up(chain);
        let path = self.path_of(chain);
        let reader = match (self.open_chain(chain)?, last) {
            (None, None) => None,
            (Some((file, ending)), None) if chain == Chain::Calls => {
                Some(ChainReader::of_pruned(file.take(ending.readable), &path))
            }
            (Some((file, ending)), None) => {
                Some(ChainReader::new(file.take(ending.readable), &path, ChainPosition::default()))
            }
            // Reading that entry leaves the file at its end.
            (Some((file, ending)), Some(last)) if chain::entry_at(&file, &path, last.place).is_ok() => {
                Some(ChainReader::new(
                    file.take(ending.readable.saturating_sub(last.place.end)),
                    &path,
                    last.place,
                ))
            }
            (_, Some(_)) => return Err(StoreError::Rewritten(path)),
        };
        Ok(Entries(reader))
    }
}

/// Entries, with the chain checked along the way.
pub struct Entries(Option<ChainReader<Take<File>>>);

impl Iterator for Entries {
    type Item = Result<WholeEntry>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.as_mut()?.next_entry().transpose()
    }
}

fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

#[cfg(test)]
mod tests;
