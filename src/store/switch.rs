//! Follows the kill switch for a running session.
//!
//! A switch goes off with any store that says so. It goes on again only by an `enable` in the history that
//! turned it off, so deleting the store or putting an older one back lifts nothing.

use super::disk::Stamp;
use super::entry::ChainPosition;
use super::error::Result;
use super::{ServerId, Store};
use crate::core::surface::Disabled;

#[derive(Default)]
pub struct SwitchWatch {
    /// How the log was at the last look, and what it said.
    stamp: Option<Stamp>,
    head: ChainPosition,
    stored: Disabled,
    in_force: Disabled,
}

impl SwitchWatch {
    /// What is disabled, if the log has moved. It costs one `stat` if not.
    pub fn look(&mut self, store: &Store, id: &ServerId) -> Result<Option<Disabled>> {
        let stamp = store.log_stamp();
        if stamp == self.stamp {
            return Ok(None);
        }
        let (head, stored, is_same_history) =
            store.read(|now| Ok((now.index.head, now.disabled(id), now.continues(self.head))))?;
        let was_enabled =
            |switch: &Option<String>| is_same_history && self.stored.has(switch) && !stored.has(switch);
        let kept = self.in_force.iter().filter(|switch| !was_enabled(switch));
        *self = Self { in_force: kept.chain(stored.iter()).cloned().collect(), stamp, head, stored };
        Ok(Some(self.in_force.clone()))
    }
}
