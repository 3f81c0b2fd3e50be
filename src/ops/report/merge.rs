//! One report of many machines' `report.json`, with where they disagree.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::pack::{LIMITS, TOOL, VERSION};
use super::statements::{CLAIMS, Obstacle, Row, Statement};
use crate::base::advice::CHECK_PATH;
use crate::base::text::{decode, position, rfc3339};
use crate::core::surface::{Digest, Launch};
use crate::ops::Error;

const AS_WRITTEN: &str = "give the report.json that `mcp-pin report` wrote on that machine";

/// What a merge needs of one report. Its log, which is most of it, is skipped.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    time: String,
    tool: String,
    machine: Option<String>,
    #[serde(default)]
    statements: Vec<Claimed>,
    gaps: Vec<Gap>,
    inventory: Vec<Entry>,
    version_pins: Vec<VersionPin>,
    manifest: Vec<Approved>,
    record: Record,
}

/// Enough to say why a file cannot be merged.
#[derive(Deserialize)]
struct Heading {
    version: u64,
    machines: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct Claimed {
    servers: Vec<Row>,
    obstacles: Vec<Obstacle>,
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Gap {
    kind: String,
    message: String,
    fix: String,
    server: Option<String>,
}

#[derive(Deserialize)]
struct Entry {
    server: String,
    status: String,
    launch: Option<Launch>,
    owner: Option<String>,
    /// Its options, in words that hold on every machine.
    settings: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct VersionPin {
    packages: Vec<String>,
    locked_code: Option<String>,
    pinned_code: Option<String>,
}

#[derive(Deserialize)]
struct Approved {
    server: String,
    source: String,
    surface: Digest,
}

#[derive(Deserialize)]
struct Record {
    verified: bool,
    head: Option<String>,
}

/// For each value, the machines that have it.
type Spread = BTreeMap<String, Vec<String>>;

#[derive(Default)]
struct Merged {
    machines: Vec<Value>,
    claims: [(Vec<Row>, Vec<Obstacle>); CLAIMS.len()],
    gaps: BTreeMap<Gap, Vec<String>>,
    /// By server, and by what is compared.
    servers: BTreeMap<String, BTreeMap<String, Spread>>,
}

/// Also returns the files that were left out, because they repeat an earlier one.
pub fn merge(files: &[PathBuf]) -> Result<(Value, Vec<&PathBuf>), Error> {
    let mut repeated = Vec::new();
    let (mut merged, mut seen, mut names) = (Merged::default(), HashSet::new(), Vec::<String>::new());
    for path in files {
        let next = if path.is_dir() { AS_WRITTEN } else { CHECK_PATH };
        let cannot_read = |error| Error::new(format!("cannot read {}: {error}", path.display()), next);
        let bytes = std::fs::read(path).map_err(cannot_read)?;
        if !seen.insert(Digest::of(&bytes)) {
            repeated.push(path);
            continue;
        }
        let (report, file) = (parse(&bytes, path)?, path.display().to_string());
        let name = match report.machine.clone() {
            Some(name) if names.contains(&name) => format!("{name} ({file})"),
            name => name.unwrap_or(file.clone()),
        };
        merged.take(report, &name, &file);
        names.push(name);
    }
    Ok((merged.into_json(&names), repeated))
}

fn parse(bytes: &[u8], path: &Path) -> Result<Report, Error> {
    let flaw = |line: Option<usize>, cause: &str, next| {
        Error::new(format!("{}: {cause}", position(path, line)), next)
    };
    let text = decode(bytes).map_err(|error| flaw(Some(error.line), &error.to_string(), AS_WRITTEN))?;
    let unreadable = |error: serde_json::Error| {
        let cause = match () {
            () if error.is_eof() => "the report is cut off",
            () if error.is_data() => "this is not what a report has here",
            () => "this is not JSON",
        };
        flaw(Some(error.line()), cause, AS_WRITTEN)
    };
    match serde_json::from_str(&text).map_err(unreadable)? {
        Heading { version, .. } if version > VERSION => {
            Err(flaw(None, "the report has a newer format than this mcp-pin knows", "upgrade mcp-pin"))
        }
        Heading { machines: Some(_), .. } => Err(flaw(None, "this report is a merged one", AS_WRITTEN)),
        _ => serde_json::from_str(&text).map_err(unreadable),
    }
}

impl Report {
    /// For each server, the values of all that machines can disagree on.
    fn aspects(&self) -> BTreeMap<&str, BTreeMap<String, BTreeSet<String>>> {
        let mut servers = BTreeMap::<_, BTreeMap<_, BTreeSet<_>>>::new();
        for (entry, pin) in self.inventory.iter().zip(&self.version_pins).filter(|(it, _)| it.status != "off")
        {
            let mut note = |aspect: &str, value: String| {
                servers
                    .entry(entry.server.as_str())
                    .or_default()
                    .entry(aspect.into())
                    .or_default()
                    .insert(value);
            };
            let unpinned = || {
                ["not pinned".into()].into_iter().chain(pin.packages.clone()).collect::<Vec<_>>().join(": ")
            };
            note("status", entry.status.clone());
            note("launch", entry.launch.as_ref().map_or("unknown".into(), Launch::to_string));
            note("code", pin.locked_code.clone().or(pin.pinned_code.clone()).unwrap_or_else(unpinned));
            note("owner", entry.owner.clone().unwrap_or("none".into()));
            let source = if pin.locked_code.is_some() { "lock" } else { "pin" };
            for approved in self.manifest.iter().filter(|it| it.server == entry.server && it.source == source)
            {
                note("definitions", approved.surface.short());
            }
            for (option, value) in entry.settings.iter().flatten() {
                note(&format!("--{option}"), value.clone());
            }
        }
        servers
    }
}

impl Merged {
    fn take(&mut self, report: Report, name: &str, file: &str) {
        for (server, aspects) in report.aspects() {
            let known = self.servers.entry(server.into()).or_default();
            for (aspect, values) in aspects {
                let value = Vec::from_iter(values).join("; ");
                known.entry(aspect).or_default().entry(value).or_default().push(name.into());
            }
        }
        let (mut claimed, mut unmet) = (report.statements.into_iter(), Vec::new());
        for (index, (rows, obstacles)) in self.claims.iter_mut().enumerate() {
            let its = claimed.next().filter(|it| !it.servers.is_empty() || !it.obstacles.is_empty());
            let Claimed { servers, obstacles: more } = its.unwrap_or_else(Claimed::nothing);
            let servers: Vec<_> =
                servers.into_iter().map(|it| Row::new(&it.server, it.checks, name.into())).collect();
            unmet.extend((!more.is_empty() || servers.iter().any(|row| !row.met)).then_some(index + 1));
            rows.extend(servers);
            obstacles.extend(more.into_iter().map(|it| Obstacle { places: vec![name.into()], ..it }));
        }
        for gap in BTreeSet::from_iter(report.gaps) {
            self.gaps.entry(gap).or_default().push(name.into());
        }
        let Report { time, tool, record: Record { verified, head }, .. } = report;
        self.machines.push(json!({
            "machine": name, "file": file, "time": time, "tool": tool, "verified": verified, "head": head, "notMet": unmet,
        }));
    }

    fn into_json(self, names: &[String]) -> Value {
        let (mut inventory, mut disagreements) = (Vec::new(), Vec::new());
        for (server, mut aspects) in self.servers {
            let having: BTreeSet<_> = aspects["status"].values().flatten().cloned().collect();
            let values = |aspect: &str| Vec::from_iter(aspects[aspect].keys().cloned());
            inventory.push(json!({
                "server": server, "status": values("status"), "launch": values("launch"), "code": values("code"), "owner": values("owner"), "in": having,
            }));
            // A person's own server is expected on one machine, and the team's on all.
            if aspects["status"].keys().any(|status| status.contains("locked")) {
                let side = |name: &String| if having.contains(name) { "yes" } else { "no" };
                let spread = aspects.entry("configured".into()).or_default();
                names.iter().for_each(|name| spread.entry(side(name).into()).or_default().push(name.clone()));
            }
            for (aspect, spread) in aspects.into_iter().filter(|(_, spread)| spread.len() > 1) {
                let mut sides = Vec::from_iter(spread);
                sides.sort_by_key(|(_, machines)| std::cmp::Reverse(machines.len()));
                let sides: Value =
                    sides.iter().map(|(value, machines)| json!({ "value": value, "in": machines })).collect();
                disagreements.push(json!({ "server": server, "what": aspect, "sides": sides }));
            }
        }
        let statement = |(index, (rows, obstacles))| Statement::new(index, rows, obstacles);
        let gap = |(Gap { kind, message, fix, server }, machines)| json!({ "kind": kind, "message": message, "fix": fix, "server": server, "in": Vec::<String>::as_slice(&machines) });
        let limits = LIMITS.iter().chain(&["A machine whose report was not given is not covered."]);
        json!({
            "version": VERSION,
            "time": rfc3339(Timestamp::now()),
            "tool": TOOL,
            "machines": self.machines,
            "statements": Vec::from_iter(self.claims.into_iter().enumerate().map(statement)),
            "disagreements": disagreements,
            "gaps": Value::from_iter(self.gaps.into_iter().map(gap)),
            "limits": Vec::from_iter(limits),
            "inventory": inventory,
        })
    }
}

impl Claimed {
    fn nothing() -> Self {
        let message = "the report has no evidence for this, as one by mcp-pin 0.1.0 has not".into();
        let fix = "upgrade mcp-pin there, and make the report again".into();
        Self { servers: Vec::new(), obstacles: vec![Obstacle { message, fix, places: Vec::new() }] }
    }
}
