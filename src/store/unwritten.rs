//! One session's calls on their way to the disk.
//!
//! While the write lock is held by another or the disk is full, they wait here and the session goes on.

use std::time::Duration;

use jiff::Timestamp;

use super::entry::{ChainPosition, UnchainedEntry};
use super::error::Result;
use super::{Call, Chain, LogEvent, Server, Store};

/// About 10,000 calls. Those that come after are only counted.
const MAX_BYTES: usize = 4 << 20;
/// A client gives a server only so long to exit.
const LAST_WAIT: Duration = Duration::from_millis(300);

pub struct UnwrittenCalls {
    store: Store,
    server: Server,
    drafts: Vec<UnchainedEntry>,
    bytes: usize,
    omitted: u64,
    last_written: Option<ChainPosition>,
}

impl UnwrittenCalls {
    pub fn new(store: Store, server: Server) -> Self {
        Self { store, server, drafts: Vec::new(), bytes: 0, omitted: 0, last_written: None }
    }

    pub fn is_empty(&self) -> bool {
        self.drafts.is_empty() && self.omitted == 0
    }

    pub fn push(&mut self, began: Timestamp, call: Call) {
        if self.bytes >= MAX_BYTES {
            self.omitted += 1;
            return;
        }
        let draft = UnchainedEntry::of_call(began, &self.server, &call);
        self.bytes += draft.text().len();
        self.drafts.push(draft);
    }

    /// On an error, what was not written stays for the next time.
    pub fn write(&mut self, patience: Duration) -> Result<()> {
        let mut writer = self.store.lock_calls_after(self.last_written, patience)?;
        let (written, outcome) = writer.append(&self.drafts);
        self.bytes -= self.drafts.drain(..written).map(|draft| draft.text().len()).sum::<usize>();
        outcome?;
        writer.append(&Vec::from_iter(self.omission())).1?;
        (self.omitted, self.last_written) = (0, Some(writer.head));
        Ok(())
    }

    /// At the end of the session. What cannot be written now is left for the next writer.
    pub fn finish(mut self) -> Result<()> {
        if self.is_empty() || self.write(LAST_WAIT).is_ok() {
            return Ok(());
        }
        let omission = self.omission();
        self.store.defer(Chain::Calls, self.drafts.iter().chain(&omission))
    }

    fn omission(&self) -> Option<UnchainedEntry> {
        let event = LogEvent::Omitted { what: "call".into(), count: self.omitted };
        (self.omitted > 0).then(|| UnchainedEntry::new(Some(&self.server), &event))
    }
}
