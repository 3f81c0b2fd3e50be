//! What `list` shows: a row for each server, and what a person has to do.

use std::collections::{BTreeMap, BTreeSet};

use super::wait::{Step, Wait};
use super::{
    CodeStatus, EntryStatus, FindingKind, PinnedCode, ServerEntry, State, Survey, by_server, locations_here,
};
use crate::base::text::count;
use crate::clients::history;
use crate::core::surface::Disabled;
use crate::ops::{Context, Error};
use crate::store::{Server, ServerId, ServerStatus, Store};

pub struct Overview {
    pub rows: Vec<Row>,
    /// The findings about a config or a policy as a whole.
    pub other_problems: usize,
}

pub struct Row {
    pub name: String,
    pub state: State,
    pub version: String,
    pub disabled: Disabled,
    pub waits: BTreeSet<Wait>,
    /// Empty if the store knows it, and no config does.
    pub clients: BTreeSet<&'static str>,
    /// Whether only its definitions are checked, though it runs on this machine.
    pub has_unpinned_code: bool,
    /// Only of a protected server whose own pin has its code.
    pub code: Option<PinnedCode>,
    pub lacks_advisories: bool,
}

impl Overview {
    pub fn take(context: &Context) -> Result<Self, Error> {
        let Context { store, commands, .. } = context;
        let stored = context.for_each_server(|now, server| now.status(server))?;
        let failed = store.read(|now| Ok(now.troubles()))?.into_iter().filter(|(_, it)| it.is_news());
        let failed = BTreeSet::from_iter(failed.map(|(server, _)| server.id));
        let locations = [locations_here(), history::locations(store)?].concat();
        let Survey { servers, findings, .. } = Survey::take(&locations, store, commands);
        let upgraded = upgraded_since_last_start(store, &stored);
        let plain_wrap = commands.run("wrap");
        let row = |entries: &Vec<&ServerEntry>| {
            let mut row = Row::of_entries(entries, &failed, &plain_wrap);
            if row.code.is_some() && upgraded.contains(&entries[0].server().id) {
                row.waits.insert(Wait::Restart);
            }
            row
        };
        let mut rows = Vec::from_iter(by_server(&servers).iter().map(row));
        // An entry that has been unwrapped speaks for the pin that it has left behind.
        let configured: BTreeSet<_> =
            servers.iter().flat_map(|it| [it.server().id, Server::named(it.name()).id]).collect();
        let elsewhere = stored.iter().filter(|it| !configured.contains(&it.server.id));
        rows.extend(elsewhere.map(|status| Row::of_stored(context, status)));
        Ok(Self { rows, other_problems: findings.iter().filter(|it| it.server.is_none()).count() })
    }

    /// The servers that each step is for.
    pub fn steps(&self) -> BTreeMap<Step, BTreeSet<&str>> {
        let mut steps = BTreeMap::<_, BTreeSet<_>>::new();
        for row in &self.rows {
            row.waits.iter().for_each(|it| _ = steps.entry(it.step()).or_default().insert(&*row.name));
        }
        steps
    }
}

fn upgraded_since_last_start<'a>(store: &Store, servers: &'a [ServerStatus]) -> BTreeSet<&'a ServerId> {
    let approved_since_seen = servers.iter().filter_map(|it| {
        let pin = it.pin.as_ref().filter(|pin| it.last_seen < Some(pin.approval().time))?;
        Some((&it.server.id, pin.trust().code.as_ref()?.package.tree))
    });
    let mut trees = BTreeMap::from_iter(approved_since_seen);
    // This reads the whole log, which most runs can do without. Damage far back in it is for `doctor` to tell.
    if !trees.is_empty() {
        let started = store.last_started_trees().unwrap_or_default();
        trees.retain(|id, tree| started.get(id) != Some(&Some(*tree)));
    }
    trees.into_keys().collect()
}

impl Row {
    /// `failed` are the servers whose last start was refused lately.
    fn of_entries(entries: &[&ServerEntry], failed: &BTreeSet<ServerId>, plain_wrap: &str) -> Self {
        let (first, server) = (entries[0], entries[0].server());
        let is_wrapped = first.status != EntryStatus::Unwrapped;
        let mut waits = BTreeSet::new();
        for entry in entries {
            // Wrapping mends most of the others.
            let findings = entry
                .findings
                .iter()
                .filter(|it| is_wrapped || matches!(it.kind, FindingKind::Unwrapped | FindingKind::Denied));
            waits.extend(findings.map(|finding| Wait::of_finding(entry, finding, plain_wrap)));
            waits.extend(entry.newer_release.iter().map(|version| Wait::for_release(entry, version)));
        }
        if waits.iter().all(|it| it.step() > Step::ApproveCode) && is_wrapped && failed.contains(&server.id) {
            waits.insert(Wait::FailedStart);
        }
        let is_known_by_id = is_wrapped && server.name.is_none() && first.status != EntryStatus::Off;
        Self {
            name: if is_known_by_id { format!("{} ({server})", first.name()) } else { first.name().into() },
            state: first.state(),
            version: first.version(),
            disabled: first.disabled.clone(),
            waits,
            clients: entries.iter().map(|it| it.location.client.unwrap_or("your client")).collect(),
            lacks_advisories: first.lacks_advisories,
            code: first.code.pinned().filter(|_| first.state() == State::Protected).cloned(),
            has_unpinned_code: matches!(first.state(), State::Protected | State::NotStarted)
                && first.is_local()
                && !matches!(first.code, CodeStatus::Pending)
                && !first.has_pinned_code(),
        }
    }

    /// With no entry to go by, it cannot be called protected.
    fn of_stored(context: &Context, status: &ServerStatus) -> Self {
        let goes_on = || context.store.read(|now| now.waiting(&status.server)).ok().flatten();
        let state = match status {
            _ if status.disabled.covers_server() => State::Disabled,
            _ if context.store.rejected_at(status).is_some() => State::Rejected,
            ServerStatus { held: true, .. }
                if !goes_on().is_some_and(|it| context.store.runs_beside(&it)) =>
            {
                State::Paused
            }
            _ => State::Unknown,
        };
        let code = status.pin.as_ref().and_then(|pin| PinnedCode::in_pin(&context.store, pin));
        let waits = if status.waits {
            Some(Wait::Change)
        } else {
            (state == State::Paused).then_some(Wait::FailedStart)
        };
        Self {
            name: status.server.to_string(),
            state,
            version: code.map_or("-".into(), |it| it.version()),
            disabled: status.disabled.clone(),
            waits: waits.into_iter().collect(),
            clients: BTreeSet::new(),
            has_unpinned_code: false,
            code: None,
            lacks_advisories: false,
        }
    }

    /// The findings that have no words of their own are counted.
    pub fn what_waits(&self) -> String {
        let problems = self.waits.iter().filter(|it| matches!(it, Wait::Problem(_))).count();
        let problems = (problems > 0).then(|| count(problems, "problem"));
        Vec::from_iter(problems.into_iter().chain(self.waits.iter().filter_map(Wait::words))).join(", ")
    }

    /// Whether its client has yet to try it through mcp-pin.
    pub fn waits_for_first_start(&self) -> bool {
        let is_failure = |it: &Wait| matches!(it, Wait::FailedStart | Wait::EarlyExit | Wait::FailedInstall);
        self.state == State::NotStarted && !self.waits.iter().any(is_failure)
    }
}
