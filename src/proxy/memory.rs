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
    /// Notes that this many bytes are in use, and will be freed.
    pub fn using(&mut self, bytes: usize) {
        if bytes > LARGE {
            self.release_at = Some(Instant::now() + QUIET);
        }
    }

    /// The arguments, the pin and the first listing take most of the memory that a session ever needs.
    pub fn on_open_and_idle(&mut self) {
        if !std::mem::replace(&mut self.has_opened, true) {
            release();
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.release_at
    }

    pub fn on_timer(&mut self, now: Instant) {
        if self.release_at.take_if(|at| *at <= now).is_some() {
            release();
        }
    }
}

fn release() {
    #[cfg(unix)]
    crate::sys::release_freed_memory();
}
