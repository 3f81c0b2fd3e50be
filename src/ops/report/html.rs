//! A report as a page: its [opening](super::opening), the four statements, and then the evidence behind them.

use std::collections::{BTreeSet, HashMap};

use maud::{Markup, html};
use serde::Deserialize;
use serde_json::{Value, json};

use super::markup::{cell, joined, list, page, places, prose, rows, table, text};
pub use super::opening::headlines;
use super::opening::{denied_on_machine, denied_on_many, history, trust};
use crate::base::text::{count, shown_name};
use crate::core::surface::Kind;
use crate::core::wire::strict::items;
use crate::ops::audit::FindingKind;
use crate::ops::log_entry::event_in_words;

const MARKS: [(&str, &str); 4] = [
    ("met", "mcp-pin has read it in the configs, the lock or the store; no server was run for this."),
    ("declared", "a person wrote it into a policy, and nothing has checked it."),
    ("exception", "the statement does not reach this, so name it when you sign."),
    ("not-met", "it has a fix."),
];

const SCOPE: &str =
    "It covers only the config files that were read, and is made on the machines that it describes.";

const LISTINGS: &str =
    "A server stands here more than once if it shows other definitions to clients with other capabilities.";

fn inventory(pack: &Value, columns: &[(&str, &str)]) -> Markup {
    let mut rows = pack["inventory"].clone();
    rows.as_array_mut().into_iter().flatten().filter_map(|row| row.get_mut("status")).for_each(put_in_words);
    html! {
        (table(&rows, &[&[("server", "Server"), ("status", "State"), ("launch", "Runs")], columns].concat()))
        p {
            em { "protected" } ": only approved definitions pass. "
            em { "needs approval" } ": the same, and something waits for a person. "
            em { "not started" } ": its definitions will be approved at its first start. "
            em { "unprotected" } ": nothing is checked."
        }
    }
}

/// A status, or each of a merged report's, as `list` has it. A report does not say whether a server is paused.
fn put_in_words(status: &mut Value) {
    let words = match status.as_str() {
        Some("pinned") => "protected",
        Some("locked") => "protected, by a lock",
        Some("held") => "needs approval",
        Some("wrapped") => "not started",
        Some("unwrapped") => "unprotected",
        _ => return status.as_array_mut().into_iter().flatten().for_each(put_in_words),
    };
    *status = words.into();
}

/// One row for each gap, with all the servers that have it.
fn by_gap(gaps: &Value) -> Value {
    let row = |same: &[Value]| {
        let servers: Vec<_> = same.iter().filter_map(|gap| gap["server"].as_str()).collect();
        let kind = FindingKind::deserialize(&same[0]["kind"])
            .map_or(same[0]["kind"].clone(), |it| it.heading().into());
        json!({ "kind": kind, "message": same[0]["message"], "fix": same[0]["fix"], "servers": servers.join(", ") })
    };
    items(gaps).chunk_by(|a, b| (&a["message"], &a["fix"]) == (&b["message"], &b["fix"])).map(row).collect()
}

/// An empty list must not read as "nothing" for a server that no sandbox holds.
fn reach(sandbox: &Value) -> Value {
    let row = |row: &Value| match row["sandboxed"].as_bool() {
        Some(false) => {
            json!({ "server": row["server"], "sandboxed": false, "read": "all that the user can", "write": "all that the user can", "hosts": "any host" })
        }
        _ => row.clone(),
    };
    items(sandbox).iter().map(row).collect()
}

fn held_code(pin: &Value) -> Value {
    let (code, by) = match (&pin["lockedCode"], &pin["pinnedCode"]) {
        (Value::Null, Value::Null) => (&Value::Null, false.into()),
        (Value::Null, code) => (code, json!("this person's pin")),
        (code, _) => (code, json!("the lock")),
    };
    json!({ "server": pin["server"], "packages": pin["packages"], "code": code, "by": by })
}

fn definitions(surface: &Value) -> Markup {
    let of_kind = |kind: Kind| {
        items(&surface[kind.member()]["items"])
            .iter()
            .map(move |it| json!({ "kind": kind.noun(), "name": it["name"].as_str().map(shown_name), "hash": it["hash"] }))
    };
    let instructions =
        surface["instructions"].get("hash").map(|hash| json!({ "kind": "instructions", "hash": hash }));
    let rows = instructions.into_iter().chain(Kind::ALL.into_iter().flat_map(of_kind)).collect();
    let [server, source, digest] = ["server", "source", "surface"].map(|member| cell(&surface[member]));
    html! {
        h3 { (server) ", from its " (source) }
        p { "All together: " (digest) }
        (table(&rows, &[("kind", "Kind"), ("name", "Name"), ("hash", "SHA-256")]))
    }
}

fn mark(result: &Value) -> Markup {
    let name = match result {
        Value::Bool(true) => "met",
        other => MARKS.into_iter().map(|(name, _)| name).find(|name| other == name).unwrap_or("not-met"),
    };
    html! { span.mark.(name) { (name.replace('-', " ")) } }
}

/// Of a statement or of one server, with what keeps "met" from being the whole truth.
fn verdict(met: &Value, rows: &[Value]) -> Markup {
    let has =
        |result: &str| rows.iter().flat_map(|row| items(&row["checks"])).any(|it| it["result"] == result);
    html! {
        (mark(met))
        @for (result, words) in [("declared", "partly as declared"), ("exception", "with exceptions")] {
            @if *met == true && has(result) { " " span.mark.(result) { (words) } }
        }
    }
}

/// What a statement's verdict rests on, in a line.
fn standing(statement: &Value) -> Markup {
    let rows = items(&statement["servers"]);
    let with = |result: &'static str| {
        let checks = rows.iter().flat_map(|row| items(&row["checks"]).iter().map(move |check| (row, check)));
        checks.filter(move |(_, check)| check["result"] == result)
    };
    let mut rows_by_name = HashMap::<_, usize>::new();
    rows.iter().for_each(|row| *rows_by_name.entry(row["server"].as_str()).or_default() += 1);
    let name_and_place = |row: &Value| {
        let place = match items(&row["in"]) {
            _ if rows_by_name[&row["server"].as_str()] == 1 => String::new(),
            few @ ([_] | [_, _]) => format!(" in {}", Vec::from_iter(few.iter().map(text)).join(" and ")),
            all => format!(" in {}", count(all.len(), "place")),
        };
        (text(&row["server"]), place)
    };
    let having = |result| {
        let servers = BTreeSet::from_iter(with(result).map(|(row, _)| name_and_place(row)));
        let named = servers.iter().map(|(name, place)| html! { code { (name) } (place) });
        (!servers.is_empty()).then(|| joined(named, ", "))
    };
    let declared =
        BTreeSet::from_iter(with("declared").map(|(_, check)| text(&check["what"]).to_lowercase()));
    let obstacles = items(&statement["obstacles"]).len();
    html! {
        @if let Some(servers) = having("not-met") { div { small { "Not met for " (servers) } } }
        @if obstacles > 0 { div { small { (count(obstacles, "obstacle")) " beside the servers" } } }
        @if !declared.is_empty() { div { small { "Only declared: " (joined(declared, ", ")) } } }
        @if let Some(servers) = having("exception") { div { small { "With exceptions for " (servers) } } }
    }
}

fn by_server(row: &Value) -> Markup {
    html! {
        tr {
            td {
                strong { (text(&row["server"])) } " " (verdict(&row["met"], std::slice::from_ref(row)))
                div { small { (places(&row["in"])) } }
                code { (text(&row["test"])) }
            }
            td {
                div.checks {
                    @for check in items(&row["checks"]) {
                        (mark(&check["result"]))
                        div {
                            strong { (text(&check["what"])) ":" } " " (prose(&check["evidence"]))
                            @if check["fix"].is_string() { br; strong { "Fix:" } " " (prose(&check["fix"])) }
                        }
                    }
                }
            }
        }
    }
}

fn statement(it: &Value) -> Markup {
    html! {
        h3 { (text(&it["number"])) ". " (text(&it["text"])) " " (verdict(&it["met"], items(&it["servers"]))) }
        @for obstacle in items(&it["obstacles"]) {
            div {
                (mark(&false.into())) " " (prose(&obstacle["message"])) " " small { (places(&obstacle["in"])) }
                " " strong { "Fix:" } " " (prose(&obstacle["fix"]))
            }
        }
        table.by-server {
            tr { th { "Server and its test" } th { "Evidence" } }
            @for row in items(&it["servers"]) { (by_server(row)) }
        }
        p { strong { "Test it." } }
        @for test in items(&it["tests"]) { pre { (text(&test["command"])) } (prose(&test["expected"])) }
        p { strong { "This cannot show:" } " " (prose(&it["cannotShow"])) }
    }
}

fn statements(pack: &Value) -> (&'static str, Markup) {
    let all = items(&pack["statements"]);
    let body = html! {
        table {
            @for it in all {
                tr {
                    td { (text(&it["number"])) }
                    td { (text(&it["text"])) (standing(it)) }
                    td { (verdict(&it["met"], items(&it["servers"]))) }
                }
            }
        }
        p { @for (name, meaning) in MARKS { (mark(&name.into())) ": " (meaning) " " } }
        @for it in all { (statement(it)) }
    };
    ("The four statements", body)
}

fn made(pack: &Value, subject: &str) -> Markup {
    html! {
        p { (subject) ". Made by " (cell(&pack["tool"])) " at " (cell(&pack["time"])) ". " (SCOPE) }
        @for line in headlines(pack) { p.headline { (line) } }
    }
}

fn disagreements(all: &[Value]) -> Markup {
    let row = |it: &Value| {
        let sides = html! {
            @for side in items(&it["sides"]) {
                div { strong.long { (text(&side["value"])) } " " small { (places(&side["in"])) } }
            }
        };
        vec![cell(&it["server"]), cell(&it["what"]), sides]
    };
    html! {
        @if all.is_empty() { p { "Nowhere." } }
        @else { (rows(&["Server", "In", "Values, and their machines"], all.iter().map(row))) }
    }
}

pub fn of_many(pack: &Value) -> String {
    let gaps = [
        ("kind", "Gap"),
        ("message", "What it means"),
        ("server", "Server"),
        ("in", "Machines"),
        ("fix", "Fix"),
    ];
    let machines = [
        ("machine", "Machine"),
        ("notMet", "Statements not met"),
        ("tool", "By"),
        ("verified", "Log verified"),
        ("head", "Head of the log"),
        ("callsHead", "Head of the calls"),
    ];
    let heads = html! {
        (table(&pack["machines"], &machines))
        p { "Keep the heads. On each machine, " code { "mcp-pin verify --head LOG --head CALLS" } " later fails unless its record up to now is as it was." }
    };
    let sections = [
        denied_on_many(pack),
        trust(pack),
        statements(pack),
        history(&pack["history"], true),
        ("Where the machines disagree", disagreements(items(&pack["disagreements"]))),
        (
            "Inventory",
            inventory(pack, &[("code", "Code"), ("owner", "Owner (declared)"), ("in", "Machines")]),
        ),
        ("Gaps", table(&pack["gaps"], &gaps)),
        ("What this report does not show", list(&pack["limits"])),
        ("Machines", heads),
    ];
    let [machines, servers, disagreements] =
        [("machines", "machine"), ("inventory", "server"), ("disagreements", "disagreement")]
            .map(|(member, noun)| count(items(&pack[member]).len(), noun));
    page(&made(pack, &format!("{machines}, with {servers} and {disagreements} between them")), &sections)
}

fn change_record(record: &Value) -> Markup {
    let changes = [
        ("seq", "Entry"),
        ("time", "Time"),
        ("event", "Event"),
        ("server", "Server"),
        ("details", "Details"),
    ];
    let mut entries = record["changes"].clone();
    for event in entries.as_array_mut().into_iter().flatten().filter_map(|it| it.get_mut("event")) {
        *event = event.as_str().map(event_in_words).into();
    }
    html! {
        (table(&json!([record]), &[("verified", "Verified"), ("entries", "Entries"), ("head", "Head of the log")]))
        (table(&json!([record]), &[("calls", "Calls recorded"), ("callsHead", "Head of the calls")]))
        p { "The log, leaving out the starts at which nothing had changed:" }
        (table(&entries, &changes))
    }
}

pub fn of_machine(pack: &Value) -> String {
    let gaps = [("kind", "Gap"), ("message", "What it means"), ("servers", "Servers"), ("fix", "Fix")];
    let entries = [
        ("client", "Client"),
        ("onDrift", "On a change"),
        ("onlyTools", "Limited to"),
        ("callLog", "Calls recorded"),
        ("file", "Config"),
    ];
    let versions = [
        ("server", "Server"),
        ("packages", "The config asks for"),
        ("code", "It runs exactly"),
        ("by", "Fixed by"),
    ];
    let credentials = [
        ("server", "Server"),
        ("keychain", "From the keychain"),
        ("variables", "Variables"),
        ("headers", "Headers"),
        ("plainText", "In plain text"),
        ("cleanEnvironment", "Other variables withheld"),
    ];
    let grants = [
        ("server", "Server"),
        ("sandboxed", "Sandboxed"),
        ("read", "May read"),
        ("write", "May write"),
        ("hosts", "May reach"),
    ];
    let approved =
        html! { p { (LISTINGS) } @for surface in items(&pack["manifest"]) { (definitions(surface)) } };
    let sections = [
        denied_on_machine(pack),
        statements(pack),
        history(&pack["facts"]["history"], false),
        ("Gaps", table(&by_gap(&pack["gaps"]), &gaps)),
        ("What this report does not show", list(&pack["limits"])),
        ("Inventory", inventory(pack, &entries)),
        ("Files that were read", list(&pack["files"])),
        ("Version pins", table(&items(&pack["versionPins"]).iter().map(held_code).collect(), &versions)),
        ("Credentials, by name", table(&pack["credentials"], &credentials)),
        ("Sandbox", table(&reach(&pack["sandbox"]), &grants)),
        ("Approved definitions", approved),
        ("Change record", change_record(&pack["record"])),
    ];
    let servers = items(&pack["inventory"]);
    let is_protected =
        |it: &&Value| ["pinned", "locked", "held"].iter().any(|status| it["status"] == *status);
    let subject = format!(
        "The machine {}: {} configured, {} of them limited to approved definitions",
        text(&pack["machine"]),
        count(servers.len(), "server entry"),
        servers.iter().filter(is_protected).count(),
    );
    page(&made(pack, &subject), &sections)
}
