//! The pack as one page that loads nothing and runs nothing. All data goes through [`cell`].

use serde::Deserialize;
use serde_json::{Value, json};

use crate::surface::{Kind, Launch};
use crate::text::{Visible, count, shown_name, when};
use crate::wire::strict::items;

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>MCP servers: controls and gaps</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1b1f24; background: #fff; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2rem; border-bottom: 2px solid #1b1f24 }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .3rem .8rem .3rem 0; border-bottom: 1px solid #d5d9de; overflow-wrap: break-word }
code { font-size: 12px; overflow-wrap: anywhere }
.no { color: #a4160e; font-weight: 600 }
</style>
<h1>MCP servers: controls and gaps</h1>
"#;

const STATUSES: &str = "<p><em>pinned</em>, <em>locked</em>: only approved definitions pass. <em>held</em>: the same, and a change \
                        waits for review. <em>wrapped</em>: it will be pinned at its first start. <em>unwrapped</em>: nothing is checked.</p>\n";

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "–".into(),
        Value::Bool(true) => "yes".into(),
        Value::Bool(false) => "<span class=no>no</span>".into(),
        Value::Array(items) if items.is_empty() => "–".into(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join("<br>"),
        Value::Object(_) => cell(&json!(Launch::deserialize(value).ok().map(|launch| launch.to_string()))),
        Value::String(text) if let Ok(time) = text.parse() => when(time),
        _ if value == "unwrapped" => "<span class=no>unwrapped</span>".into(),
        other => {
            let text = Visible(&other.as_str().map_or_else(|| other.to_string(), Into::into)).to_string();
            let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            if text.contains(' ') || text.len() < 32 { escaped } else { format!("<code>{escaped}</code>") }
        }
    }
}

/// `columns` are `member=Heading`, separated by commas.
fn table(rows: &Value, columns: &'static str) -> String {
    let columns: Vec<_> = columns.split(',').filter_map(|column| column.split_once('=')).collect();
    let row = |row: &Value| {
        format!(
            "<tr>{}\n",
            columns.iter().map(|(member, _)| format!("<td>{}", cell(&row[member]))).collect::<String>()
        )
    };
    let headings: String = columns.iter().map(|(_, heading)| format!("<th>{heading}")).collect();
    match rows.as_array().filter(|rows| !rows.is_empty()) {
        Some(rows) => {
            format!("<table><tr>{headings}\n{}</table>\n", rows.iter().map(row).collect::<String>())
        }
        None => "<p>None.</p>\n".into(),
    }
}

/// One row for each gap, with all the servers that have it.
fn by_gap(gaps: &Value) -> Value {
    let row = |same: &[Value]| {
        let servers: Vec<_> = same.iter().filter_map(|gap| gap["server"].as_str()).collect();
        json!({ "kind": same[0]["kind"], "message": same[0]["message"], "fix": same[0]["fix"], "servers": servers.join(", ") })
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

fn definitions(surface: &Value) -> String {
    let of_kind = |kind: Kind| {
        items(&surface[kind.member()]["items"])
            .iter()
            .map(move |it| json!({ "kind": kind.noun(), "name": it["name"].as_str().map(shown_name), "hash": it["hash"] }))
    };
    let instructions =
        surface["instructions"].get("hash").map(|hash| json!({ "kind": "instructions", "hash": hash }));
    let rows = instructions.into_iter().chain(Kind::ALL.into_iter().flat_map(of_kind)).collect();
    let [server, source, digest] = ["server", "source", "surface"].map(|member| cell(&surface[member]));
    format!(
        "<h3>{server}, from its {source}</h3>\n<p>All together: {digest}</p>\n{}",
        table(&rows, "kind=Kind,name=Name,hash=SHA-256")
    )
}

pub fn page(pack: &Value) -> String {
    let (record, servers) = (&pack["record"], items(&pack["inventory"]));
    let protected = servers
        .iter()
        .filter(|it| ["pinned", "locked", "held"].iter().any(|status| it["status"] == *status))
        .count();
    let limits: String =
        items(&pack["limits"]).iter().map(|limit| format!("<li>{}\n", cell(limit))).collect();
    let sections = [
        ("Gaps", table(&by_gap(&pack["gaps"]), "kind=Gap,message=What it means,servers=Servers,fix=Fix")),
        ("What this report does not show", format!("<ul>{limits}</ul>\n")),
        (
            "Inventory",
            table(
                &pack["inventory"],
                "server=Server,status=Status,launch=Runs,client=Client,onDrift=On a change,onlyTools=Limited to,callLog=Calls recorded,file=Config",
            ) + STATUSES,
        ),
        (
            "Version pins",
            table(
                &pack["versionPins"],
                "server=Server,packages=Asked for,exact=Exact version,lockedCode=Locked code,pinnedCode=Pinned code",
            ),
        ),
        (
            "Credentials, by name",
            table(
                &pack["credentials"],
                "server=Server,keychain=From the keychain,variables=Variables,headers=Headers,plainText=In plain text,cleanEnvironment=Other variables withheld",
            ),
        ),
        (
            "Sandbox",
            table(
                &reach(&pack["sandbox"]),
                "server=Server,sandboxed=Sandboxed,read=May read,write=May write,hosts=May reach",
            ),
        ),
        ("Approved definitions", items(&pack["manifest"]).iter().map(definitions).collect()),
        (
            "Change record",
            table(&json!([record]), "verified=Verified,entries=Entries,head=Head of the log")
                + &table(&json!([record]), "calls=Calls recorded,callsHead=Head of the calls")
                + "<p>The log, leaving out the starts at which nothing had changed:</p>\n"
                + &table(&record["changes"], "seq=Entry,time=Time,event=Event,server=Server,details=Details"),
        ),
    ];
    let summary = format!(
        "<p>{} configured, {protected} of them limited to approved definitions; {}. Made by {} at {}.</p>\n",
        count(servers.len(), "server entry"),
        count(items(&pack["gaps"]).len(), "gap"),
        cell(&pack["tool"]),
        cell(&pack["time"]),
    );
    sections
        .iter()
        .fold(HEAD.to_owned() + &summary, |page, (title, body)| format!("{page}<h2>{title}</h2>\n{body}"))
        + "</html>\n"
}
