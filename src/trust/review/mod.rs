//! A change that waits, as a person reads it, on the proxy's stderr and in `mcp-pin review`.

mod advice;
mod overview;
mod replaced;

use std::collections::BTreeSet;

use serde_json::{Value, json};

pub use self::advice::Asked;
pub use self::overview::write_overview;
use super::Fact;
use crate::base::audience::Audience;
use crate::base::text::{Page, Style, rfc3339, when};
use crate::core::change::{Comparison, Grade, Label};
use crate::core::surface::Launch;
use crate::store::{Change, ChangeHistory, OTHER_LAUNCH, Server, Store, StoreError};

pub struct Review<'a> {
    pub change: &'a Change,
    comparison: Option<Comparison>,
    pub history: ChangeHistory,
}

impl<'a> Review<'a> {
    pub fn new(change: &'a Change) -> Self {
        Self { change, comparison: change.comparison(), history: ChangeHistory::default() }
    }

    /// With a history that was read earlier.
    pub fn remembering(change: &'a Change, history: ChangeHistory) -> Self {
        Self { history, ..Self::new(change) }
    }

    /// With what the log says around it, which takes a reading that a session has no time for.
    pub fn with_history(change: &'a Change, store: &Store) -> Result<Self, StoreError> {
        let review = Self::new(change);
        let mut history = store.history_of(change, review.comparison.as_ref())?;
        history.replaced.retain(|it| review.beyond_this_change(it).is_none_or(|rest| !rest.is_empty()));
        Ok(Self { history, ..review })
    }

    pub fn labels(&self) -> BTreeSet<Label> {
        self.comparison.as_ref().map(Comparison::labels).unwrap_or_default()
    }

    /// The approved launches, if this one is not among them.
    fn replaced_launches(&self) -> Option<&[Launch]> {
        let launches = self.change.pin.as_ref()?.trust().launches.as_slice();
        (!launches.contains(&self.change.launch)).then_some(launches)
    }

    fn is_only_of_code(&self) -> bool {
        self.change.code.is_some() && self.change.seen.is_none()
    }

    /// It holds no text of the server's, so the client may have it.
    pub fn summary(&self) -> String {
        if let (None, Some(seen), Some(comparison)) = (&self.change.pin, &self.change.seen, &self.comparison)
        {
            return comparison.headline_of_first_use(&seen.surface);
        }
        let launch = self.replaced_launches().map(|_| OTHER_LAUNCH.into());
        let definitions = self.comparison.as_ref().filter(|it| !it.is_empty()).map(Comparison::headline);
        let code = self.is_only_of_code().then(|| "its code is not pinned yet".into());
        launch.into_iter().chain(definitions).chain(code).collect::<Vec<String>>().join(", ")
    }

    pub fn heading(&self) -> String {
        format!("{}: {}", self.change.server, self.summary())
    }

    pub fn is_alarming(&self) -> bool {
        self.has_alarming_signal() || !self.history.replaced.is_empty() || self.history.rejected.is_some()
    }

    pub fn has_signal(&self) -> bool {
        self.labels().iter().any(|label| label.is_signal())
    }

    /// Whether a plain yes, given for several changes at once, is a fitting answer to this one.
    pub fn is_routine(&self) -> bool {
        !self.is_alarming()
            && self.replaced_launches().is_none()
            && !self.suggests_keep()
            && !self.suggests_varying()
            && !self.suggests_live()
    }

    fn new_version(&self) -> Option<&str> {
        self.change.seen.as_ref()?.about.server_version.as_deref()
    }

    /// "1.2.0 -> 1.3.0", as far as either is known.
    fn versions(&self) -> Option<String> {
        match (self.history.approved_version.as_deref(), self.new_version()) {
            (None, None) => None,
            (None, Some(new)) => Some(format!("now {new}")),
            (Some(old), None) => Some(format!("was {old}")),
            (Some(old), Some(new)) if old == new => Some(format!("{old}, unchanged")),
            (Some(old), Some(new)) => Some(format!("{old} -> {new}")),
        }
    }

    /// A pinned tree's version is its registry's. Any other is only what the server says.
    fn is_version_claimed(&self) -> bool {
        let Change { pin, code, .. } = self.change;
        code.is_none() && pin.as_ref().is_none_or(|it| it.trust().code.is_none())
    }

    pub fn write_diff(&self, page: &mut Page) {
        let Change { server, launch, seen, time, pin, code, .. } = self.change;
        page.wrapped(
            "",
            "  ",
            &[Style::Warning.of(server.to_string()), Style::Strong.of(format!(": {}", self.summary()))],
        );
        let observation = match seen {
            Some(seen) => {
                let source = if self.is_version_claimed() { "Claimed version" } else { "Version" };
                let version = self.versions().map(|it| format!(" {source}: {it}.")).unwrap_or_default();
                // Other capabilities can be why a server shows other definitions.
                let mut earlier = pin.iter().flat_map(|it| &it.trust().variants);
                let differs = earlier.any(|it| it.client.capabilities != seen.client.capabilities);
                let client = if differs { seen.client.to_string() } else { seen.client.name.clone() };
                format!("Seen by {client} at {}.{version}", when(*time))
            }
            None if self.is_only_of_code() => format!("Seen at {}.", when(*time)),
            None => format!("Paused before it ran, at {}.", when(*time)),
        };
        page.wrapped("", "  ", &[Style::Faint.of(observation)]);
        if let Some(time) = self.history.rejected {
            page.wrapped(
                "",
                "  ",
                &[Style::Warning.of(format!("You rejected this same change at {}.", when(time)))],
            );
        }
        page.blank();
        if pin.is_none() || self.replaced_launches().is_some() {
            let old = self.replaced_launches().unwrap_or_default().iter().map(Launch::to_string).collect();
            Fact { name: "launch", old, new: vec![launch.to_string()] }.write(page);
        }
        if let Some(code) = code {
            Fact { name: "code", old: Vec::new(), new: vec![code.package.to_string()] }.write(page);
        }
        if let Some(comparison) = &self.comparison {
            comparison.write(page);
        }
        self.write_replaced(page);
    }

    /// The same members as [`Self::to_json`], for a server with no change.
    pub fn nothing_to_json(server: &Server) -> Value {
        json!({
            "id": server.id,
            "name": server.name,
            "change": null,
            "summary": null,
            "grade": Grade::Identical,
            "labels": [],
            "time": null,
            "rejectedAt": null,
            "client": null,
            "launch": null,
            "launchChanged": false,
            "suggestKeep": false,
            "suggestVarying": false,
            "suggestLive": false,
            "code": null,
            "replaced": [],
            "version": { "from": null, "to": null },
            "withheld": [],
            "changes": [],
        })
    }

    pub fn to_json(&self, audience: Audience) -> Value {
        let Change { server, digest, launch, seen, time, .. } = self.change;
        json!({
            "id": server.id,
            "name": server.name,
            "change": digest.short(),
            "summary": self.summary(),
            "grade": self.comparison.as_ref().filter(|_| self.change.is_of_pinned_launch()).map_or(Grade::Hold, Comparison::grade),
            "labels": self.labels(),
            "time": rfc3339(*time),
            "rejectedAt": self.history.rejected.map(rfc3339),
            "client": seen.as_ref().map(|seen| &seen.client),
            "launch": launch,
            "launchChanged": self.replaced_launches().is_some(),
            "suggestKeep": self.reason_to_keep().is_some(),
            "suggestVarying": self.suggests_varying(),
            "suggestLive": self.suggests_live(),
            "code": audience.may_read(&self.change.code),
            "replaced": self.replaced_to_json(),
            "version": { "from": self.history.approved_version, "to": audience.may_read(self.new_version()) },
            "withheld": Value::from_iter(self.withheld().map(|(kind, name)| json!({ "kind": kind.noun(), "name": audience.may_read(name) }))),
            "changes": self.comparison.as_ref().map(|it| it.to_json(audience)).unwrap_or_default(),
        })
    }
}
