//! What a session needs from outside: decisions, and someone to tell.

use std::time::Instant;

use crate::gate::{Event, Note, Refusal, Sighting};
use crate::wire::Message;

/// Whoever decides on a session's behalf and keeps its record.
pub trait Judge {
    /// [`Event::Cleared`] or [`Event::Refused`].
    fn decide(&mut self, sighting: Sighting) -> Event;
    /// [`Event::Pinned`] or [`Event::Refused`].
    fn read_pin(&mut self) -> Event;
    fn stopped(&mut self, refusal: &Refusal);
    /// When [`Judge::poll`] is next due.
    fn deadline(&self) -> Option<Instant> {
        None
    }
    /// News from outside the session. It is also asked for before the client is heard.
    fn poll(&mut self, _now: Instant) -> Vec<Event> {
        Vec::new()
    }
    fn client_sent(&mut self, _message: &Message, _now: Instant) {}
    fn client_gets(&mut self, _message: &Message, _now: Instant) {}
    fn note(&mut self, _note: Note) {}
}
