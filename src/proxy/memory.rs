//! Gives memory back to the system after the opening, and once large messages have stopped coming.

use std::time::{Duration, Instant};

const LARGE: usize = 64 << 10;
const QUIET: Duration = Duration::from_millis(200);
/// By this many updates after the first verdict, a client that never pauses has had its listings.
const OPENING: u32 = 64;

#[derive(Default)]
pub struct Memory {
    release_at: Option<Instant>,
    /// Counts from the first verdict.
    updates: u32,
}

impl Memory {
    /// `buffered` bytes are in use, and will be freed.
    pub fn update(&mut self, now: Instant, buffered: usize, is_cleared: bool) {
        self.updates = self.updates.saturating_add((is_cleared || self.updates > 0).into());
        // The arguments, the pin and the first listing take most of the memory and code that a session ever needs.
        if buffered > LARGE || self.updates == 1 {
            self.release_at = Some(now + QUIET);
        }
        if self.release_at.take_if(|at| *at <= now).is_some() || self.updates == OPENING {
            release();
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.release_at
    }
}

pub fn release() {
    #[cfg(unix)]
    crate::base::sys::release_unused_memory();
}
