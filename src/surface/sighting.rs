//! A whole surface, as one session was shown it.

use super::{Client, Kind, Surface};

#[derive(Clone, Debug, Default)]
pub struct Sighting {
    pub surface: Surface,
    pub client: Client,
    /// Whether the session was already at work under an earlier verdict. Then this is never a first use.
    pub mid_session: bool,
    /// The kinds that the server was asked for and did not list. For those, `surface` repeats what was known.
    pub unlisted: Vec<Kind>,
}
