//! Puts a launch in the place of an approved one that stood for the same server, with no review.

use super::error::Result;
use super::event::LogEvent;
use super::{Ledger, Pin, Server, Snapshot, Store};
use crate::surface::{Launch, READER};

impl Snapshot<'_> {
    /// Whether the pin has this launch as format 1 records it, from a release that did not look behind launchers.
    /// A later release that saw no package there has said so, and a package that appears then is a change.
    pub fn has_only_launcher_of(&self, pin: &Pin, launch: &Launch) -> bool {
        let launches = &pin.trust().launches;
        !launches.contains(launch)
            && launches.contains(&launch.without_behind())
            && self.about(&pin.server().id).reader < READER
    }
}

impl Store {
    /// Has such a pin take in the package behind its launcher. Says whether it did.
    pub fn learn_launch(&self, server: &Server, launch: &Launch) -> Result<bool> {
        let mut ledger = self.lock_for_first_use()?;
        let is_due = ledger.pin(&server.id)?.is_some_and(|pin| ledger.has_only_launcher_of(&pin, launch));
        Ok(is_due && ledger.replace_launch(server, &launch.without_behind(), launch)?)
    }
}

impl Ledger<'_> {
    /// Says whether the pin had `old`.
    pub fn replace_launch(&mut self, server: &Server, old: &Launch, new: &Launch) -> Result<bool> {
        let Some(pin) = self.pin(&server.id)?.filter(|pin| pin.trust().launches.contains(old)) else {
            return Ok(false);
        };
        let mut trust = pin.trust().clone();
        trust.launches.retain(|launch| launch != old && launch != new);
        trust.launches.push(new.clone());
        trust.code.take_if(|code| !trust.launches.iter().any(|launch| code.is_for(launch)));
        let remarks = (self.unlisted(&pin), self.about(&server.id));
        self.trust(server, &trust, remarks, LogEvent::Pin).map(|_| true)
    }
}
