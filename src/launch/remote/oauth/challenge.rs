//! What a server says in `WWW-Authenticate` when it wants a login.
//!
//! A server that guards only its calls says nothing of this to `mcp-pin login`, which calls no tool. So a
//! session leaves the challenge that it met for the next login. It goes in the keychain, since its addresses
//! can repeat the URL's path.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use reqwest::Response;
use reqwest::header::WWW_AUTHENTICATE;
use serde::{Deserialize, Serialize};

use crate::launch::keychain;
use crate::launch::remote::Result;
use crate::store::Server;

/// No variable can have this name, so `--secret` cannot hand it to a server.
const ITEM: &str = "=challenge";
const VERSION: u64 = 1;
const MAX_SCOPES: usize = 64;

/// A scheme, or a parameter. Servers leave out commas and the quotes around a URL, and a parser of RFC 9110's grammar,
/// such as http-auth's, refuses the whole header then.
static PART: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?<name>[A-Za-z0-9_-]+)(?: *= *(?:"(?<quoted>(?:[^"\\]|\\.)*)"|(?<bare>[^ ,]*)))?"#)
        .expect("the pattern is valid")
});

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Challenge {
    pub scopes: BTreeSet<String>,
    pub resource_metadata: Option<String>,
    #[serde(skip)]
    pub error: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Item {
    version: u64,
    /// The server's URL, without its query.
    url: String,
    challenge: Challenge,
}

impl Challenge {
    pub fn of(response: &Response) -> Self {
        Self::read(
            response.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok()),
        )
    }

    fn read<'a>(headers: impl IntoIterator<Item = &'a str>) -> Self {
        let (mut parameters, mut is_bearer) = (Vec::new(), false);
        for part in headers.into_iter().flat_map(|header| PART.captures_iter(header)) {
            match (&part["name"], part.name("quoted").or(part.name("bare"))) {
                (scheme, None) => is_bearer = scheme.eq_ignore_ascii_case("Bearer"),
                (name, Some(value)) if is_bearer => {
                    parameters.push((name.to_ascii_lowercase(), value.as_str()))
                }
                _ => {}
            }
        }
        // None of the values that we read can hold a backslash of its own.
        let value = |wanted: &str| {
            parameters.iter().find(|(name, _)| name == wanted).map(|(_, it)| it.replace('\\', ""))
        };
        Self {
            scopes: value("scope")
                .unwrap_or_default()
                .split_whitespace()
                .take(MAX_SCOPES)
                .map(Into::into)
                .collect(),
            resource_metadata: value("resource_metadata"),
            error: value("error"),
        }
    }

    /// Both at once. Where they name different metadata, this one's counts.
    pub fn and(mut self, older: Self) -> Self {
        let room = MAX_SCOPES.saturating_sub(self.scopes.len());
        self.scopes.extend(older.scopes.into_iter().take(room));
        Self { resource_metadata: self.resource_metadata.or(older.resource_metadata), ..self }
    }

    /// What sessions have met at this URL since the last login.
    pub fn left_for(server: &Server, url: &str) -> Result<Self> {
        Ok(keychain::read_long(server, ITEM)?.and_then(|text| Self::in_item(&text, url)).unwrap_or_default())
    }

    fn in_item(text: &str, url: &str) -> Option<Self> {
        let item: Item = serde_json::from_str(text).ok()?;
        (item.version == VERSION && item.url == url).then_some(item.challenge)
    }

    /// The caller holds the login's lock.
    pub fn leave_for(self, server: &Server, url: &str) -> Result<()> {
        let older = Self::left_for(server, url)?;
        let challenge = Self { error: None, ..self }.and(older.clone());
        if challenge != older {
            let item = Item { version: VERSION, url: url.into(), challenge };
            keychain::write_long(server, ITEM, &serde_json::to_string(&item).expect("keys are strings"))?;
        }
        Ok(())
    }

    pub fn remove(server: &Server) -> Result<()> {
        Ok(keychain::write_long(server, ITEM, "")?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_released_keychain_item_is_found_and_read() {
        let items: serde_json::Value =
            serde_json::from_str(include_str!("../../../../fixtures/v2/keychain.json")).unwrap();
        let item = items[keychain::account(&Server::named("docs"), &format!("{ITEM}/0"))].as_str().unwrap();
        let challenge = Challenge::in_item(item, "http://127.0.0.1:8080/mcp").unwrap();
        assert!(challenge.scopes.contains("read") && challenge.resource_metadata.is_some());
        assert_eq!(Challenge::in_item(item, "http://127.0.0.1:8080/other"), None);
    }

    #[test]
    fn parameters_are_found_however_the_header_is_spelled() {
        for headers in [
            &[r#"Bearer scope="a:read b", resource_metadata="https://h/m""#][..],
            &[r#"bearer Resource_Metadata = "https://h/m",SCOPE="b a:read""#],
            &[
                r#"Basic scope="no", Bearer error_description="say \"x\", scope=no", scope="a:read b", resource_metadata="https://h/m""#,
            ],
            &[r#"DPoP scope="no""#, r#"Bearer scope="a:read b", resource_metadata="https://h/m""#],
            // Outside the grammar, and sent all the same.
            &[r#"Bearer resource_metadata=https://h/m, scope="a:read b""#],
            &[r#"Bearer scope="a:read b" resource_metadata="https://h/m""#],
        ] {
            let challenge = Challenge::read(headers.iter().copied());
            assert_eq!(Vec::from_iter(challenge.scopes), ["a:read", "b"], "{headers:?}");
            assert_eq!(challenge.resource_metadata.as_deref(), Some("https://h/m"), "{headers:?}");
        }
    }
}
