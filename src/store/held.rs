//! The change that waits for a person, and how much of the log a server's changes may take.
//!
//! A change is logged in full the first time. A server whose text differs at every listing would fill the
//! disk that way, so between two decisions it has a share. Beyond that only its latest change is kept, in a
//! file in `held/` that the next one replaces. So is one that comes while another process keeps the write lock.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::disk::{self, Keep};
use super::entry::UnchainedEntry;
use super::error::Result;
use super::event::{Bulk, ChangeDetails};
use super::index::Waiting;
use super::{
    ChangeOutcome, Drift, LogEvent, Pin, Server, ServerId, Snapshot, Store, StoreError, require_known_version,
};
use crate::core::change::Comparison;
use crate::core::surface::{Client, CodePin, Digest, Launch, Observation, Surface};

const VERSION: u64 = 2;
/// A server's share of the log. Its first change is logged whatever its size, and an alarming one has twice the room,
/// so that a flood of harmless ones cannot keep its text out.
const MAX_CHANGES: usize = 8;
const MAX_CHANGE_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Change {
    pub server: Server,
    /// Covers the pin that it was compared with, so it goes stale when a person decides on that.
    pub digest: Digest,
    pub pin: Option<Pin>,
    pub launch: Launch,
    /// `None` if the server was held before it ran, or only its code waits.
    pub seen: Option<Observation>,
    /// The tree that it ran from, if the pin has none. Approving the change pins that too.
    pub code: Option<CodePin>,
    pub time: Timestamp,
    pub approved_before: bool,
}

impl Change {
    pub fn comparison(&self) -> Option<Comparison> {
        self.seen.as_ref().map(|seen| Comparison::new(self.pin.as_ref().map(Pin::approved), &seen.surface))
    }

    pub fn is_of_pinned_launch(&self) -> bool {
        self.pin.as_ref().is_some_and(|pin| pin.trust().launches.contains(&self.launch))
    }

    /// Whether the server only added to this surface, during a session. It will start with that one again, and
    /// keeping it approves no other text than this change does.
    pub fn only_adds_to(&self, approved: &Surface) -> bool {
        self.seen.as_ref().is_some_and(|seen| seen.mid_session && approved.is_part_of(&seen.surface))
    }

    fn digest_against(&self, pin: Option<Digest>) -> Digest {
        let surface = self.surface().map(Surface::unordered_digest);
        let mut all =
            json!({ "id": self.server.id, "trust": pin, "launch": self.launch, "surface": surface });
        if let Some(code) = &self.code {
            all["code"] = json!(code);
        }
        Digest::of_json(&all)
    }

    fn client(&self) -> Option<Client> {
        self.seen.as_ref().map(|seen| seen.client.clone())
    }

    fn surface(&self) -> Option<&Surface> {
        self.seen.as_ref().map(|seen| &seen.surface)
    }

    fn in_full(&self) -> ChangeDetails {
        let Observation { mid_session, about, .. } = self.seen.clone().unwrap_or_default();
        ChangeDetails {
            launch: self.launch.clone(),
            mid_session,
            code: self.code.clone().map(Box::new),
            about,
        }
    }
}

/// All that is kept of a change, in the log or in `held/`.
#[derive(Serialize, Deserialize)]
struct StoredChange {
    change: Digest,
    time: Timestamp,
    client: Option<Client>,
    details: ChangeDetails,
    seen: Option<Surface>,
}

#[derive(Serialize, Deserialize)]
struct LatestFile {
    version: u64,
    latest: StoredChange,
    /// What waited in the log at the time. If that has moved since, the log has the later word.
    replaces: Option<Waiting>,
}

impl Store {
    /// Makes a change wait for review. Returns the event and, as [`Store::note`] does, its entry's text. There is
    /// none if the pin has been replaced meanwhile, for then the change means nothing.
    pub fn hold(
        &self,
        change: &Change,
        finding: ChangeOutcome,
        mut patience: Duration,
    ) -> Result<Option<(LogEvent, String)>> {
        if let Some((event, draft)) = self.within_share(change, &finding)? {
            match self.lock_within(patience) {
                Err(StoreError::Busy { .. }) => patience = Duration::ZERO,
                Ok(locked)
                    if locked.index.trust(&change.server.id) != change.pin.as_ref().map(Pin::digest) =>
                {
                    return Ok(None);
                }
                locked => return Ok(Some((event, locked?.record(&draft)?))),
            }
        }
        self.keep_latest(change)?;
        let event =
            LogEvent::Drift(Drift::Latest { latest: change.digest, client: change.client(), finding });
        self.note(&change.server, &event, patience).map(|entry| Some((event, entry)))
    }

    /// The entry by which the log itself holds a change, if the server's share has room for it.
    fn within_share(
        &self,
        change: &Change,
        finding: &ChangeOutcome,
    ) -> Result<Option<(LogEvent, UnchainedEntry)>> {
        let server = &change.server;
        let logged = self
            .read(|now| Ok(now.known(&server.id).map(|known| known.changes.clone()).unwrap_or_default()))?;
        let held = |in_full| {
            LogEvent::Drift(Drift::Held {
                change: change.digest,
                client: change.client(),
                finding: finding.clone(),
                in_full,
            })
        };
        if logged.iter().any(|(digest, _)| *digest == change.digest) {
            return Ok(Some((held(None), UnchainedEntry::new(Some(server), &held(None)))));
        }
        let shares = 1 + u8::from(finding.is_alarming());
        if logged.len() >= MAX_CHANGES * usize::from(shares) {
            return Ok(None);
        }
        let event = held(Some(change.in_full()));
        let draft = UnchainedEntry::with_seen(server, &event, change.surface());
        let used: u64 = logged.iter().map(|(_, place)| place.end - place.start).sum();
        Ok((logged.is_empty() || used + draft.text().len() as u64 <= MAX_CHANGE_BYTES * u64::from(shares))
            .then_some((event, draft)))
    }

    /// Makes a change the one that waits, with no entry in the log.
    pub fn keep_latest(&self, change: &Change) -> Result<()> {
        let (client, details, seen) = (change.client(), change.in_full(), change.surface().cloned());
        let latest = StoredChange { change: change.digest, time: change.time, client, details, seen };
        let replaces = self.read(|now| Ok(now.waiting_in_log(&change.server.id).cloned()))?;
        let file = LatestFile { version: VERSION, latest, replaces };
        let path = self.latest_path(&change.server.id);
        disk::create_folder(disk::folder_of(&path))?;
        disk::replace(&path, &serde_json::to_vec(&file).expect("keys are strings"), Keep::AsCache)
    }

    /// If this fails, an older change may be shown for review, and nothing is approved by that.
    pub(super) fn drop_latest(&self, id: &ServerId) {
        if self.has_latest(id) {
            let _ = disk::remove(&self.latest_path(id));
        }
    }

    pub(super) fn has_latest(&self, id: &ServerId) -> bool {
        self.latest_path(id).exists()
    }

    fn latest_path(&self, id: &ServerId) -> PathBuf {
        self.home.join("held").join(format!("{id}.json"))
    }
}

impl Snapshot<'_> {
    /// Whether [`Self::waiting`] would have one, at less cost.
    pub fn has_waiting(&self, server: &Server) -> Result<bool> {
        Ok(self.waiting_in_log(&server.id).is_some()
            || self.latest(server, self.pin(&server.id)?.as_ref())?.is_some())
    }

    /// The change that waits for this server.
    pub fn waiting(&self, server: &Server) -> Result<Option<Change>> {
        let pin = self.pin(&server.id)?;
        if let Some(latest) = self.latest(server, pin.as_ref())? {
            return Ok(Some(latest));
        }
        let Some(waiting) = self.waiting_in_log(&server.id).cloned() else {
            return Ok(None);
        };
        let entry = self.whole_entry_at(waiting.at)?;
        let LogEvent::Drift(Drift::Held { in_full: Some(details), .. }) = entry.event.clone() else {
            return Ok(None);
        };
        let (change, time, client, seen) =
            (waiting.change, waiting.time, waiting.client, entry.bulk(Bulk::Seen));
        let kept = StoredChange { change, time, client, details, seen };
        self.restored(server, pin, kept).map(Some).ok_or_else(|| {
            StoreError::damaged(
                &self.store.log_path(),
                Some(waiting.at.seq),
                "the change does not match its digest",
            )
        })
    }

    /// The change in `held/`. One that is unreadable or outdated gives way to the log's.
    pub(super) fn latest(&self, server: &Server, pin: Option<&Pin>) -> Result<Option<Change>> {
        let path = self.store.latest_path(&server.id);
        let Some(bytes) = disk::read(&path)? else { return Ok(None) };
        require_known_version(&bytes, VERSION, &path)?;
        let file = serde_json::from_slice::<LatestFile>(&bytes).ok();
        let file = file.filter(|file| file.replaces.as_ref() == self.waiting_in_log(&server.id));
        Ok(file.and_then(|file| self.restored(server, pin.cloned(), file.latest)))
    }

    fn waiting_in_log(&self, id: &ServerId) -> Option<&Waiting> {
        self.known(id)?.waiting.as_ref()
    }

    /// `None` unless it comes to the digest that was kept.
    fn restored(&self, server: &Server, pin: Option<Pin>, kept: StoredChange) -> Option<Change> {
        let ChangeDetails { launch, mid_session, code, about } = kept.details;
        let client = kept.client.unwrap_or_default();
        let seen = kept.seen.map(|surface| Observation { surface, client, mid_session, about });
        let mut change = self.change(server, pin, launch, seen, code.map(|it| *it));
        if change.digest != kept.change {
            let earlier = &self.known(&server.id)?.earlier_pins;
            earlier.iter().find(|&&base| change.digest_against(Some(base)) == kept.change)?;
            // The pin has gained a body or a tree since, which approving this must not take away.
            let pin = change.pin.as_ref()?;
            change.code.take_if(|_| pin.trust().code.is_some());
            if let Some(seen) = &mut change.seen {
                seen.surface = pin.approved().with_content(std::mem::take(&mut seen.surface));
            }
        }
        Some(Change { digest: kept.change, time: kept.time, ..change })
    }

    pub fn change(
        &self,
        server: &Server,
        pin: Option<Pin>,
        launch: Launch,
        seen: Option<Observation>,
        code: Option<CodePin>,
    ) -> Change {
        let surface = seen.as_ref().map(|seen| seen.surface.unordered_digest());
        let approved_before = self
            .known(&server.id)
            .zip(surface)
            .is_some_and(|(known, surface)| known.approved_before.contains(&surface));
        let (server, digest, time) = (server.clone(), Digest::default(), Timestamp::now());
        let change = Change { server, digest, pin, launch, seen, code, time, approved_before };
        Change { digest: change.digest_against(change.pin.as_ref().map(Pin::digest)), ..change }
    }
}
