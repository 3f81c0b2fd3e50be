//! A held change as a person reads it, on the proxy's stderr and in `mcp-pin review`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::advice::Commands;
use crate::change::{Comparison, Grade, Label};
use crate::store::{Change, OTHER_LAUNCH, Server};
use crate::surface::{Kind, Launch, Surface};
use crate::text::{Page, Style, count, rfc3339, when};

pub struct Review<'a> {
    change: &'a Change,
    comparison: Option<Comparison>,
}

impl<'a> Review<'a> {
    pub fn new(change: &'a Change) -> Self {
        Self { change, comparison: change.comparison() }
    }

    pub fn labels(&self) -> BTreeSet<Label> {
        self.comparison.as_ref().map(Comparison::labels).unwrap_or_default()
    }

    /// The approved launches, if this one is not among them.
    fn replaced_launches(&self) -> Option<&[Launch]> {
        let launches = self.change.pin.as_ref()?.trust().launches.as_slice();
        (!launches.contains(&self.change.launch)).then_some(launches)
    }

    /// It holds no text of the server's, so the client may have it.
    pub fn summary(&self) -> String {
        if let (None, Some(seen), Some(comparison)) = (&self.change.pin, &self.change.seen, &self.comparison)
        {
            return comparison.headline_of_first_use(&seen.surface);
        }
        let launch = self.replaced_launches().map(|_| OTHER_LAUNCH.into());
        let definitions = self.comparison.as_ref().filter(|it| !it.is_empty()).map(Comparison::headline);
        launch.into_iter().chain(definitions).collect::<Vec<String>>().join(", ")
    }

    /// Why this may be a second honest face of the server, and not its successor.
    pub fn reason_to_keep(&self) -> Option<String> {
        let (pin, seen) = (self.change.pin.as_ref()?, self.change.seen.as_ref()?);
        let variants = &pin.trust().variants;
        if self.change.approved_before {
            Some("These definitions were approved once before.".into())
        } else if variants.iter().all(|variant| variant.client != seen.client) {
            let pinned_by: Vec<_> = variants.iter().map(|variant| variant.client.to_string()).collect();
            Some(format!(
                "The pin was made with {}, and servers can show each client other tools.",
                pinned_by.join(" and ")
            ))
        } else if seen.mid_session && variants.iter().all(|old| !has_same_names(&old.surface, &seen.surface))
        {
            Some(
                "The server changed what it offers during a session, and is likely to start as before."
                    .into(),
            )
        } else if variants.iter().any(|old| seen.surface.is_part_of(&old.surface)) {
            Some("It only offers less than before, and some servers add the rest later in a session.".into())
        } else if variants.len() > 1 && variants.iter().any(|old| !has_names_of(&seen.surface, &old.surface))
        {
            Some(
                "The pin has definitions that this session was not shown, and that a later one may be."
                    .into(),
            )
        } else {
            None
        }
    }

    pub fn write_diff(&self, page: &mut Page) {
        let Change { server, launch, seen, time, pin, .. } = self.change;
        page.wrapped(
            "",
            "  ",
            &[Style::Warning.of(server.to_string()), Style::Strong.of(format!(": {}", self.summary()))],
        );
        let sighting = match seen {
            Some(seen) => format!("Seen by {} at {}.", seen.client, when(*time)),
            None => format!("Held before it ran, at {}.", when(*time)),
        };
        page.wrapped("", "  ", &[Style::Faint.of(sighting)]);
        page.blank();
        if pin.is_none() || self.replaced_launches().is_some() {
            page.line(&[Style::Strong.of("launch")]);
            for old in self.replaced_launches().unwrap_or_default() {
                page.wrapped("  - ", "  - ", &[Style::Removed.of(old.to_string())]);
            }
            page.wrapped("  + ", "  + ", &[Style::Added.of(launch.to_string())]);
        }
        if let Some(comparison) = &self.comparison {
            comparison.write(page);
        }
    }

    /// Whether approving does the same with `--keep` and without.
    fn replaces_nothing(&self) -> bool {
        let variants = self.change.pin.as_ref().map(|pin| &pin.trust().variants);
        variants.is_some_and(|variants| variants.iter().all(|old| self.change.only_adds_to(&old.surface)))
    }

    /// What approving does beyond the diff.
    pub fn write_advice(&self, page: &mut Page) {
        if self.replaces_nothing() {
            return page
                .say("The server added this during a session. What it starts with stays approved too.");
        }
        let variants = self.change.pin.as_ref().map_or(0, |pin| pin.trust().variants.len());
        if variants > 1 && self.change.seen.is_some() {
            page.say(format!(
                "Without --keep, approving replaces all {}.",
                count(variants, "approved variant")
            ));
        }
        if let Some(reason) = self.reason_to_keep() {
            page.say(format!("{reason} With --keep, both stay approved."));
        }
    }

    /// The diff, ending with the command that approves this very change.
    pub fn write(&self, page: &mut Page, commands: &Commands) {
        self.write_diff(page);
        page.blank();
        self.write_advice(page);
        let approve = format!("approve {} {}", self.change.server.handle(), self.change.digest.short());
        let suggests_keep = self.reason_to_keep().is_some() && !self.replaces_nothing();
        page.say(if suggests_keep {
            "To approve it in place of the pin:"
        } else {
            "To approve this change:"
        });
        page.command(&commands.spell(&approve));
        if suggests_keep {
            page.say("To approve it beside the pin:");
            page.command(&commands.spell(&format!("{approve} --keep")));
        }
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
            "client": null,
            "launch": null,
            "launchChanged": false,
            "suggestKeep": false,
            "changes": [],
        })
    }

    pub fn to_json(&self) -> Value {
        let Change { server, digest, launch, seen, time, .. } = self.change;
        json!({
            "id": server.id,
            "name": server.name,
            "change": digest.short(),
            "summary": self.summary(),
            "grade": self.comparison.as_ref().filter(|_| self.change.is_of_pinned_launch()).map_or(Grade::Hold, Comparison::grade),
            "labels": self.labels(),
            "time": rfc3339(*time),
            "client": seen.as_ref().map(|seen| &seen.client),
            "launch": launch,
            "launchChanged": self.replaced_launches().is_some(),
            "suggestKeep": self.reason_to_keep().is_some(),
            "changes": self.comparison.as_ref().map(Comparison::to_json).unwrap_or_default(),
        })
    }
}

fn has_names_of(surface: &Surface, other: &Surface) -> bool {
    Kind::ALL.into_iter().all(|kind| other[kind].iter().all(|item| surface[kind].has_name(item.name())))
}

fn has_same_names(one: &Surface, other: &Surface) -> bool {
    has_names_of(one, other) && has_names_of(other, one)
}
