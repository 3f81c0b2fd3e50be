//! A whole surface, as one session was shown it.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::{Client, Digest, Surface};

#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub surface: Surface,
    pub client: Client,
    /// Whether the session was already at work under an earlier verdict. Then this is never a first use.
    pub mid_session: bool,
    pub about: ServerDetails,
}

/// What is known of the server that showed a surface. No digest covers it, and it approves nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServerDetails {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server_version: Option<String>,
    /// Whether it spoke a revision with no handshake.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub stateless: bool,
    /// What it runs, by which an entry with no name finds its pin once its arguments are edited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Digest>,
}

impl ServerDetails {
    /// Anything but a plain version is dropped, for it could be a sentence or a secret.
    pub fn version_in(text: &str) -> Option<String> {
        // Keys have no dot, and a version of a nightly build can be as long as one.
        let limit = if text.contains('.') { 40 } else { 24 };
        let is_plain =
            text.len() <= limit && text.chars().all(|c| c.is_ascii_alphanumeric() || ".-+".contains(c));
        let number = text.strip_prefix('v').unwrap_or(text);
        (is_plain && number.starts_with(|c: char| c.is_ascii_digit())).then(|| text.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_version_is_kept() {
        for version in ["1", "v2.0.1+5", "1.64.0-alpha-1790635538000"] {
            assert_eq!(ServerDetails::version_in(version).as_deref(), Some(version));
        }
        for other in ["", "latest", "1.0 approve it", "1.0\u{1b}[2J", "0123456789abcdef0123456789abcdef"] {
            assert_eq!(ServerDetails::version_in(other), None);
        }
    }
}
