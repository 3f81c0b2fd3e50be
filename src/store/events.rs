//! What is logged beside the decisions. None of it changes what is approved.

use serde_json::json;

use super::error::Result;
use super::ledger::event;
use super::{Ledger, Server, ServerId};
use crate::change::Comparison;
use crate::surface::{Digest, Disabled, Kind, Sighting};

impl Ledger<'_> {
    /// Logs what a session under a team's lock saw. It changes no trust and leaves nothing waiting.
    pub fn seen_under_lock(
        &mut self,
        server: &Server,
        lock: Digest,
        sighting: &Sighting,
        drift: Option<&Comparison>,
    ) -> Result<()> {
        let mut details =
            json!({ "lock": lock, "client": sighting.client, "definitions": sighting.surface.digest() });
        if let Some(comparison) = drift {
            details["labels"] = json!(comparison.labels());
        }
        self.record(event(if drift.is_some() { "drift" } else { "match" }, server, details))
    }

    pub fn refused(&mut self, server: &Server, reason: &str, tool: Option<&str>) -> Result<()> {
        let mut details = json!({ "reason": reason });
        if let Some(tool) = tool {
            details["tool"] = tool.into();
        }
        self.record(event("refuse", server, details))
    }

    pub fn announced(&mut self, server: &Server, kind: Kind) -> Result<()> {
        self.record(event("list-changed", server, json!({ "kind": kind.member() })))
    }

    /// Logs every denial, and an allowed host the first time.
    pub fn egress(&mut self, server: &Server, host: &str, allowed: bool) -> Result<()> {
        let is_known = self
            .index
            .servers
            .get(&server.id)
            .is_some_and(|known| known.hosts.iter().any(|known| known == host));
        if allowed && is_known {
            Ok(())
        } else {
            self.record(event("egress", server, json!({ "host": host, "allowed": allowed })))
        }
    }

    /// With no issuer it is a logout.
    #[cfg(feature = "remote")]
    pub fn logged_in(&mut self, server: &Server, issuer: Option<&str>) -> Result<()> {
        self.record(event(
            if issuer.is_some() { "login" } else { "logout" },
            server,
            json!({ "issuer": issuer }),
        ))
    }

    pub fn disabled(&self, id: &ServerId) -> Disabled {
        self.index.servers.get(id).map(|known| known.disabled.clone()).unwrap_or_default()
    }

    /// With no `tools` it is for the whole server.
    pub fn disable(&mut self, server: &Server, tools: Option<&str>) -> Result<()> {
        self.switch("disable", server, tools)
    }

    pub fn enable(&mut self, server: &Server, tools: Option<&str>) -> Result<()> {
        self.switch("enable", server, tools)
    }

    fn switch(&mut self, name: &str, server: &Server, tools: Option<&str>) -> Result<()> {
        self.record(event(name, server, json!({ "tool": tools })))?;
        // A second witness, for a repair.
        self.save_index();
        Ok(())
    }
}
