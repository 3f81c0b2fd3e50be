//! Puts a launch in the place of an approved one that stood for the same server, with no review.

use super::error::Result;
use super::{LockedStore, Server};
use crate::core::surface::Launch;

impl LockedStore<'_> {
    /// It does nothing unless the pin has `old`.
    pub fn replace_launch(&mut self, server: &Server, old: &Launch, new: &Launch) -> Result<()> {
        let Some(pin) = self.pin(&server.id)?.filter(|pin| pin.trust().launches.contains(old)) else {
            return Ok(());
        };
        let mut trust = pin.trust().clone();
        trust.launches.retain(|launch| launch != old && launch != new);
        trust.launches.push(new.clone());
        trust.code.take_if(|code| !trust.launches.iter().any(|launch| code.is_for(launch)));
        self.add_to_pin(server, &trust).map(drop)
    }
}
