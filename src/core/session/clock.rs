//! The time that the two machines see.

use std::time::{Duration, Instant};

/// Stands still while the server is not being read. A server that waits for a slow client is not slow itself,
/// and what it has written meanwhile must be read before any of its time limits runs out.
#[derive(Default)]
pub struct ListeningClock {
    stopped_at: Option<Instant>,
    lost: Duration,
}

impl ListeningClock {
    pub fn read(&self, real: Instant) -> Instant {
        self.stopped_at.unwrap_or(real) - self.lost
    }

    pub fn set_running(&mut self, real: Instant, running: bool) {
        if !running {
            self.stopped_at.get_or_insert(real);
        } else if let Some(stopped_at) = self.stopped_at.take() {
            self.lost += real - stopped_at;
        }
    }

    /// The real time at which this clock will show `due`, unless it stands still.
    pub fn when(&self, due: Instant) -> Option<Instant> {
        self.stopped_at.is_none().then(|| due + self.lost)
    }
}
