//! What a registry has said of an approved tree since its approval. None of it approves anything, so losing it costs
//! one more check and one more notice.

mod check;

use std::collections::BTreeSet;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

pub use self::check::TreeCheck;
use crate::base::audience::Audience;
use crate::base::text::readable_json;
use crate::core::surface::{Digest, PackageTree};
use crate::packages::installed::BETWEEN_TRIES;
use crate::packages::{Advisory, TreeFile};
use crate::store::disk::{self, Keep};
use crate::store::{Server, Store, StoreError, require_known_version};

const VERSION: u64 = 1;
pub const WEEK: SignedDuration = SignedDuration::from_hours(7 * 24);
pub const MONTH: SignedDuration = SignedDuration::from_hours(30 * 24);
/// A server can have a tree in its pin, one to go back to, and one in each of several locks.
const TREES_KEPT: usize = 8;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TreeNews {
    version: u64,
    /// The lock that the tree is in, unless it is a pin's.
    pub lock: Option<PathBuf>,
    /// When the registry last answered everything.
    pub checked: Option<Timestamp>,
    tried: Option<Timestamp>,
    /// Why the last try did not.
    pub failure: Option<String>,
    /// The advisories that the tree had when it was approved, each as its package and its id.
    known: BTreeSet<(String, String)>,
    /// Those that have come since.
    pub advisories: Vec<Advisory>,
    pub offers_no_advisories: bool,
    pub is_withdrawn: bool,
    /// The version that an upgrade would take.
    pub newer: Option<String>,
    /// What has had its notice.
    told: BTreeSet<(String, String)>,
    withdrawal_told: bool,
}

/// One server's tree, and where its news are kept.
#[derive(Clone, Copy)]
pub struct NewsFile<'a> {
    pub store: &'a Store,
    pub server: &'a Server,
    pub tree: Digest,
}

impl<'a> NewsFile<'a> {
    pub fn of(store: &'a Store, server: &'a Server, package: &PackageTree) -> Self {
        Self { store, server, tree: package.tree }
    }

    fn path(self) -> PathBuf {
        folder_of(self.store, self.server).join(format!("{}.json", self.tree))
    }

    /// Damaged ones count as none.
    pub fn read(self) -> Result<TreeNews, StoreError> {
        let bytes = disk::read(&self.path())?.unwrap_or_default();
        require_known_version(&bytes, VERSION, &self.path())?;
        Ok(serde_json::from_slice(&bytes).unwrap_or_default())
    }

    fn save(self, news: &TreeNews) -> Result<(), StoreError> {
        let (folder, text) = (
            folder_of(self.store, self.server),
            readable_json(&TreeNews { version: VERSION, ..news.clone() }),
        );
        disk::create_folder(&folder)?;
        disk::replace(&self.path(), text.as_bytes(), Keep::AsCache)?;
        disk::keep_newest(&folder, TREES_KEPT);
        Ok(())
    }

    /// These were shown with the tree, so they are no news. What only an agent has read still is.
    pub fn note_known<'b>(
        self,
        advisories: impl IntoIterator<Item = &'b Advisory>,
        offers_no_advisories: bool,
    ) {
        let is_a_person = Audience::of_this_shell() == Audience::Person;
        let known = BTreeSet::from_iter(advisories.into_iter().filter(|_| is_a_person).map(key_of));
        if !known.is_empty() || offers_no_advisories {
            let _ = self.save(&TreeNews { known, offers_no_advisories, ..TreeNews::default() });
        }
    }

    /// `upgrade` has found this version, or none, so `list` need not wait for the weekly check.
    pub fn note_newer(self, newer: Option<&str>) {
        if let Some(news) = self.read().ok().filter(|it| it.newer.as_deref() != newer) {
            let _ = self.save(&TreeNews { newer: newer.map(Into::into), ..news });
        }
    }

    pub fn note_told(self, news: &TreeNews) -> Result<(), StoreError> {
        let told = news.told.iter().cloned().chain(news.advisories.iter().map(key_of)).collect();
        self.save(&TreeNews {
            told,
            withdrawal_told: news.withdrawal_told || news.is_withdrawn,
            ..news.clone()
        })
    }

    /// Those of every tree of this server that has any.
    pub fn all(store: &'a Store, server: &'a Server) -> impl Iterator<Item = Self> {
        let files = disk::files_in(&folder_of(store, server)).unwrap_or_default().into_iter();
        files
            .filter_map(move |it| Some(Self { store, server, tree: it.file_stem()?.to_str()?.parse().ok()? }))
    }
}

fn folder_of(store: &Store, server: &Server) -> PathBuf {
    store.watch_folder().join(server.id.as_str())
}

fn key_of(advisory: &Advisory) -> (String, String) {
    (advisory.package.clone(), advisory.id.clone())
}

/// A time in the future is from a wrong clock, and must not put a check off.
pub fn is_older_than(time: Option<Timestamp>, limit: SignedDuration) -> bool {
    time.is_none_or(|time| Timestamp::now().duration_since(time).abs() >= limit)
}

impl TreeNews {
    /// The last check, or else the time at which the tree came to this machine.
    pub fn as_of(&self, tree: &TreeFile) -> Option<Timestamp> {
        self.checked.or_else(|| tree.written())
    }

    pub fn is_due(&self, tree: &TreeFile) -> bool {
        is_older_than(self.as_of(tree), WEEK)
            && is_older_than(self.tried, BETWEEN_TRIES.try_into().unwrap_or(WEEK))
    }

    pub fn untold_advisories(&self) -> Vec<&Advisory> {
        self.advisories.iter().filter(|it| !self.told.contains(&key_of(it))).collect()
    }

    pub fn has_untold_withdrawal(&self) -> bool {
        self.is_withdrawn && !self.withdrawal_told
    }
}
