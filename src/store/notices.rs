//! Which changes a person has had a desktop notice of. Losing this costs one more notice.

use std::fs::File;

use super::{ServerId, Store, disk};
use crate::core::surface::Digest;

/// How many of a server's changes are remembered.
const MEMORY: usize = 16;

impl Store {
    /// True for only one of the sessions that see a change, however many ask at once.
    pub fn claim_notice(&self, id: &ServerId, change: Digest) -> bool {
        let folder = self.home.join("notices").join(id.to_string());
        let is_first =
            disk::create_folder(&folder).is_ok() && File::create_new(folder.join(change.short())).is_ok();
        if is_first {
            disk::keep_newest(&folder, MEMORY);
        }
        is_first
    }
}
