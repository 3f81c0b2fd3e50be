//! Follows the kill switch for a running session.
//!
//! A switch goes off with any store that says so. It goes on again only by an `enable` in the history that
//! turned it off, so deleting the store or putting an older one back lifts nothing.

use std::path::PathBuf;

use super::disk::Stamp;
use super::entry::ChainPosition;
use super::error::Result;
use super::{ServerId, Store};
use crate::core::surface::Disabled;

#[derive(Default)]
pub struct SwitchWatch {
    /// Kept, since a look comes before every call.
    log: Option<PathBuf>,
    /// How the log was at the last look, and what it said.
    stamp: Option<Stamp>,
    head: ChainPosition,
    stored: Disabled,
    in_force: Disabled,
}

impl SwitchWatch {
    /// What is disabled, if the log has moved. It costs one `stat` if not.
    pub fn look(&mut self, store: &Store, id: &ServerId) -> Result<Option<Disabled>> {
        let stamp = Stamp::of(self.log.get_or_insert_with(|| store.log_path()));
        if stamp == self.stamp {
            return Ok(None);
        }
        let (head, stored, is_same_history) =
            store.read(|now| Ok((now.index.head, now.disabled(id), now.continues(self.head))))?;
        let was_enabled =
            |switch: &Option<String>| is_same_history && self.stored.has(switch) && !stored.has(switch);
        let kept = self.in_force.iter().filter(|switch| !was_enabled(switch));
        let in_force = kept.chain(stored.iter()).cloned().collect();
        *self = Self { log: self.log.take(), in_force, stamp, head, stored };
        Ok(Some(self.in_force.clone()))
    }
}
