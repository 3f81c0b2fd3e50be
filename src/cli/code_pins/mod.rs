//! What `wrap` and `upgrade` share: the entries that run under `pin-code`, and the person who is asked about them.

mod asker;
mod entries;

pub use self::asker::Asker;
pub use self::entries::{Configured, Launched, Start, find};
