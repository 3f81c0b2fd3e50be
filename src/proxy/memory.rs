//! Gives memory back to the system after the opening, and once large messages have stopped coming.

use std::time::{Duration, Instant};

const LARGE: usize = 64 << 10;
const QUIET: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Memory {
    release_at: Option<Instant>,
    has_opened: bool,
}

impl Memory {
    /// `buffered` bytes are in use, and will be freed.
    pub fn update(&mut self, now: Instant, buffered: usize, is_cleared: bool) {
        if buffered > LARGE {
            self.release_at = Some(now + QUIET);
        }
        // The arguments, the pin and the first listing take most of the memory and code that a session ever needs.
        let has_just_opened = is_cleared && buffered == 0 && !std::mem::replace(&mut self.has_opened, true);
        #[cfg(unix)]
        if has_just_opened {
            crate::sys::release_used_code();
        }
        if has_just_opened || self.release_at.take_if(|at| *at <= now).is_some() {
            #[cfg(unix)]
            crate::sys::release_freed_memory();
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.release_at
    }
}
