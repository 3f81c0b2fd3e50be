//! A report as a page: the four statements, and then the evidence behind them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::markup::{cell, escaped, list, page, places, prose, table};
use crate::surface::Kind;
use crate::text::{count, shown_name};
use crate::wire::strict::items;

const MARKS: &str = "<p><span class='mark met'>met</span>: mcp-pin has read it in the configs, the lock or the store; no server was run for this. <span class='mark declared'>declared</span>: a person \
                     wrote it into a policy, and nothing has checked it. <span class='mark exception'>exception</span>: the statement \
                     does not reach this, so name it when you sign. <span class='mark not-met'>not met</span>: it has a fix.</p>\n";

const SCOPE: &str = "<p>It covers only the config files that were read, is made on the machines that it describes, and is not \
                     signed. Each statement has commands with which you can test it.</p>\n";

const LISTINGS: &str = "<p>A server stands here more than once if it shows other definitions to clients with other capabilities.</p>\n";

const STATUSES: &str = "<p><em>pinned</em>, <em>locked</em>: only approved definitions pass. <em>held</em>: the same, and a change \
                        waits for review. <em>wrapped</em>: it will be pinned at its first start. <em>unwrapped</em>: nothing is checked.</p>\n";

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

fn held_code(pin: &Value) -> Value {
    let (code, by) = match (&pin["lockedCode"], &pin["pinnedCode"]) {
        (Value::Null, Value::Null) => (&Value::Null, false.into()),
        (Value::Null, code) => (code, json!("this person's pin")),
        (code, _) => (code, json!("the lock")),
    };
    json!({ "server": pin["server"], "packages": pin["packages"], "code": code, "by": by })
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

fn mark(result: &Value) -> String {
    let name = match result {
        Value::Bool(met) => ["not-met", "met"][usize::from(*met)],
        other => ["met", "declared", "exception"].into_iter().find(|name| other == name).unwrap_or("not-met"),
    };
    format!("<span class='mark {name}'>{}</span>", name.replace('-', " "))
}

/// Of a statement or of one server, with what keeps "met" from being the whole truth.
fn verdict(met: &Value, rows: &[Value]) -> String {
    let has =
        |result: &str| rows.iter().flat_map(|row| items(&row["checks"])).any(|it| it["result"] == result);
    let reserves = [("declared", "partly as declared"), ("exception", "with exceptions")];
    let reserves = reserves.into_iter().filter(|(result, _)| *met == true && has(result));
    mark(met)
        + &String::from_iter(
            reserves.map(|(class, words)| format!(" <span class='mark {class}'>{words}</span>")),
        )
}

/// What a statement's verdict rests on, in a line.
fn standing(statement: &Value) -> String {
    let rows = items(&statement["servers"]);
    let with = |result: &'static str| {
        let checks = rows.iter().flat_map(|row| items(&row["checks"]).iter().map(move |check| (row, check)));
        checks.filter(move |(_, check)| check["result"] == result)
    };
    let joined = |names: BTreeSet<String>| (!names.is_empty()).then(|| Vec::from_iter(names).join(", "));
    let named = |row: &Value| {
        let has_namesakes = rows.iter().filter(|it| it["server"] == row["server"]).count() > 1;
        let place = match items(&row["in"]) {
            _ if !has_namesakes => String::new(),
            [one] => format!(" in {}", escaped(one)),
            all => format!(" in {}", count(all.len(), "place")),
        };
        format!("<code>{}</code>{place}", escaped(&row["server"]))
    };
    let having = |result| joined(with(result).map(|(row, _)| named(row)).collect());
    let declared =
        joined(with("declared").map(|(_, check)| escaped(&check["what"]).to_lowercase()).collect());
    let obstacles = items(&statement["obstacles"]).len();
    let parts = [
        having("not-met").map(|names| format!("Not met for {names}")),
        (obstacles > 0).then(|| format!("{} beside the servers", count(obstacles, "obstacle"))),
        declared.map(|what| format!("Only declared: {what}")),
        having("exception").map(|names| format!("With exceptions for {names}")),
    ];
    parts.into_iter().flatten().map(|part| format!("<div><small>{part}</small></div>")).collect()
}

fn by_server(row: &Value) -> String {
    let check = |it: &Value| {
        let fix = it["fix"].as_str().map(|_| format!("<br><strong>Fix:</strong> {}", prose(&it["fix"])));
        let fix = fix.unwrap_or_default();
        format!(
            "{}<div><strong>{}:</strong> {}{fix}</div>",
            mark(&it["result"]),
            escaped(&it["what"]),
            prose(&it["evidence"])
        )
    };
    format!(
        "<tr><td><strong>{}</strong> {}<div><small>{}</small></div><code>{}</code><td><div class=checks>{}</div>\n",
        escaped(&row["server"]),
        verdict(&row["met"], std::slice::from_ref(row)),
        places(&row["in"]),
        escaped(&row["test"]),
        items(&row["checks"]).iter().map(check).collect::<String>()
    )
}

fn statement(it: &Value) -> String {
    let obstacle = |it: &Value| {
        let (message, fix) = (prose(&it["message"]), prose(&it["fix"]));
        format!(
            "<div>{} {message} <small>{}</small> <strong>Fix:</strong> {fix}</div>\n",
            mark(&false.into()),
            places(&it["in"])
        )
    };
    let test = |it: &Value| format!("<pre>{}</pre>{}\n", escaped(&it["command"]), prose(&it["expected"]));
    let each = |member: &str, write: &dyn Fn(&Value) -> String| {
        items(&it[member]).iter().map(write).collect::<String>()
    };
    format!(
        "<h3>{}. {} {}</h3>\n{}<table class=by-server><tr><th>Server and its test<th>Evidence\n{}</table>\n\
         <p><strong>Test it.</strong></p>{}<p><strong>This cannot show:</strong> {}</p>\n",
        escaped(&it["number"]),
        escaped(&it["text"]),
        verdict(&it["met"], items(&it["servers"])),
        each("obstacles", &obstacle),
        each("servers", &by_server),
        each("tests", &test),
        prose(&it["cannotShow"]),
    )
}

fn statements(pack: &Value) -> (&'static str, String) {
    let all = items(&pack["statements"]);
    let summary = |it: &Value| {
        format!(
            "<tr><td>{}<td>{}{}<td>{}\n",
            escaped(&it["number"]),
            escaped(&it["text"]),
            standing(it),
            verdict(&it["met"], items(&it["servers"]))
        )
    };
    let (verdicts, details): (String, String) = all.iter().map(|it| (summary(it), statement(it))).unzip();
    ("The four statements", format!("<table>{verdicts}</table>\n{MARKS}{details}"))
}

fn made(pack: &Value, subject: &str) -> String {
    format!("<p>{subject}. Made by {} at {}.</p>\n{SCOPE}", cell(&pack["tool"]), cell(&pack["time"]))
}

pub fn of_many(pack: &Value) -> String {
    let disagreement = |it: &Value| {
        let side = |side: &Value| {
            format!(
                "<div><strong>{}</strong> <small>{}</small></div>",
                escaped(&side["value"]),
                places(&side["in"])
            )
        };
        let sides: String = items(&it["sides"]).iter().map(side).collect();
        format!("<tr><td>{}<td>{}<td>{sides}\n", escaped(&it["server"]), escaped(&it["what"]))
    };
    let disagreements = match items(&pack["disagreements"]) {
        [] => "<p>Nowhere.</p>\n".into(),
        all => format!(
            "<table><tr><th>Server<th>In<th>Values, and their machines\n{}</table>\n",
            String::from_iter(all.iter().map(disagreement))
        ),
    };
    let machines = "machine=Machine,notMet=Statements not met,time=Reported,tool=By,verified=Log verified,head=Head of the log";
    let sections = [
        statements(pack),
        ("Where the machines disagree", disagreements),
        (
            "Inventory",
            table(
                &pack["inventory"],
                "server=Server,status=Status,launch=Runs,code=Code,owner=Owner (declared),in=Machines",
            ) + STATUSES,
        ),
        ("Gaps", table(&pack["gaps"], "kind=Gap,message=What it means,server=Server,in=Machines,fix=Fix")),
        ("What this report does not show", list(&pack["limits"])),
        ("Machines", table(&pack["machines"], machines)),
    ];
    let [machines, servers, disagreements] =
        [("machines", "machine"), ("inventory", "server"), ("disagreements", "disagreement")]
            .map(|(member, noun)| count(items(&pack[member]).len(), noun));
    page(&made(pack, &format!("{machines}, with {servers} and {disagreements} between them")), &sections)
}

pub fn of_machine(pack: &Value) -> String {
    let (record, servers) = (&pack["record"], items(&pack["inventory"]));
    let protected = servers
        .iter()
        .filter(|it| ["pinned", "locked", "held"].iter().any(|status| it["status"] == *status))
        .count();
    let sections = [
        statements(pack),
        ("Gaps", table(&by_gap(&pack["gaps"]), "kind=Gap,message=What it means,servers=Servers,fix=Fix")),
        ("What this report does not show", list(&pack["limits"])),
        (
            "Inventory",
            table(
                &pack["inventory"],
                "server=Server,status=Status,launch=Runs,client=Client,onDrift=On a change,onlyTools=Limited to,callLog=Calls recorded,file=Config",
            ) + STATUSES,
        ),
        ("Files that were read", list(&pack["files"])),
        (
            "Version pins",
            table(
                &items(&pack["versionPins"]).iter().map(held_code).collect(),
                "server=Server,packages=The config asks for,code=It runs exactly,by=Held by",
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
        (
            "Approved definitions",
            items(&pack["manifest"])
                .iter()
                .map(definitions)
                .fold(LISTINGS.into(), |all: String, it| all + &it),
        ),
        (
            "Change record",
            table(&json!([record]), "verified=Verified,entries=Entries,head=Head of the log")
                + &table(&json!([record]), "calls=Calls recorded,callsHead=Head of the calls")
                + "<p>The log, leaving out the starts at which nothing had changed:</p>\n"
                + &table(&record["changes"], "seq=Entry,time=Time,event=Event,server=Server,details=Details"),
        ),
    ];
    let subject = format!(
        "The machine {}: {} configured, {protected} of them limited to approved definitions",
        escaped(&pack["machine"]),
        count(servers.len(), "server entry"),
    );
    page(&made(pack, &subject), &sections)
}
