//! The four things that a team tells its reviewer, and whether each holds for each server.

use serde::{Deserialize, Serialize};

use super::checks;
use super::facts::{Facts, ServerFacts};
use crate::base::text::shell_word;
use crate::ops::audit::{Finding, FindingKind};

pub struct Claim {
    pub text: &'static str,
    /// Commands, each with what it shows if the claim holds.
    tests: &'static [(&'static str, &'static str)],
    /// The same for one server, whose name follows it.
    test_of_server: &'static str,
    cannot_show: &'static str,
    /// The kinds of finding that break it, whichever servers there are.
    broken_by: &'static [FindingKind],
    check: fn(&ServerFacts) -> Vec<Check>,
}

/// With these, there may be servers that the report does not have.
const UNSEEN: [FindingKind; 3] =
    [FindingKind::BrokenConfig, FindingKind::UnknownPlace, FindingKind::NoServers];

pub const CLAIMS: [Claim; 4] = [
    Claim {
        text: "Every server in use is in an inventory, with an owner and an exact version, and upgrades go through a pull request after a cooldown.",
        tests: &[
            (
                "mcp-pin lock --check --require-wrapped",
                "In the repository, it exits 0. Add a server to a client's config there, and it exits 42.",
            ),
            ("git log -p -- mcp-pin.lock", "It has every upgrade, with its author and its cooldownHours."),
        ],
        test_of_server: "mcp-pin show",
        cannot_show: "That your code host requires a review and a passing check before a merge. Ask to see that setting.",
        broken_by: &[],
        check: checks::inventory,
    },
    Claim {
        text: "Every definition is fingerprinted and checked at each connection, and a change waits for review.",
        tests: &[
            (
                "mcp-pin lock --check",
                "In the repository, it starts each local server and exits 0. Reword a tool of one, and it exits 42.",
            ),
            ("mcp-pin demo", "A bundled server changes a tool, and is paused until that is approved."),
            (
                "mcp-pin verify",
                "It exits 0, and prints the head of the log. Each connection has an entry there, which `mcp-pin log` prints.",
            ),
        ],
        test_of_server: "mcp-pin log --server",
        cannot_show: "That the approved definitions are safe. Tool results are not fingerprinted. A server is in the log only once a client has started it on this machine.",
        broken_by: &[FindingKind::StoreDamaged, FindingKind::StoreUnusable],
        check: checks::definitions,
    },
    Claim {
        text: "Each server has its own narrow credential, and no secret is in a config.",
        tests: &[(
            "mcp-pin doctor",
            "It has no `plaintext-secret` and no `shared-secret`. Put a token into a config, and it has one.",
        )],
        test_of_server: "mcp-pin show",
        cannot_show: "What a credential is allowed to do: ask its issuer. Nor whether two variables or keychain items hold the same value, since values are never read. A secret is told by its name or its form, so an unusual one can be missed.",
        broken_by: &[],
        check: checks::credentials,
    },
    Claim {
        text: "Local servers are sandboxed with no network by default, and definitions and calls reach the team's monitoring.",
        tests: &[
            (
                "sleep 2 | mcp-pin --home \"$(mktemp -d)\" --sandbox -- bash -c 'ls \"$0\"; : >/dev/tcp/127.0.0.1/9' \"$HOME\"",
                "With a shell in a server's place, it says that the sandbox kept it from reading the home folder and from reaching that port.",
            ),
            (
                "mcp-pin show SERVER",
                "It prints that server's sandbox and grants as they are in force, each with its source.",
            ),
            ("mcp-pin log --calls --json", "After a call, the monitoring has the `hash` of the last entry."),
        ],
        test_of_server: "mcp-pin log --calls --server",
        cannot_show: "That the record arrives: only the last test does. Nor what a server does within its grants, where it can change code that a person later runs.",
        broken_by: &[FindingKind::StoreUnusable],
        check: checks::containment,
    },
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CheckResult {
    /// mcp-pin has seen it.
    Met,
    /// A person has said so, and nothing has checked it.
    Declared,
    /// It cannot hold for this sort of server, or mcp-pin cannot tell.
    Exception,
    NotMet,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Check {
    pub what: String,
    pub result: CheckResult,
    pub evidence: String,
    pub fix: Option<String>,
}

/// One server, in all the places where it comes to the same.
#[derive(Clone, Serialize)]
pub struct Row {
    pub server: String,
    pub met: bool,
    /// Configs or, in a merged report, machines.
    #[serde(rename = "in")]
    pub places: Vec<String>,
    pub checks: Vec<Check>,
    test: String,
}

/// What breaks a statement, and is no one server's.
#[derive(Clone, Serialize)]
pub struct Obstacle {
    pub message: String,
    pub fix: String,
    #[serde(rename = "in")]
    pub places: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Statement {
    number: usize,
    text: &'static str,
    pub met: bool,
    pub obstacles: Vec<Obstacle>,
    pub servers: Vec<Row>,
    tests: Vec<serde_json::Value>,
    cannot_show: &'static str,
}

impl Row {
    pub fn new(server: &str, checks: Vec<Check>, place: String) -> Self {
        let met = checks.iter().all(|check| check.result != CheckResult::NotMet);
        Self { server: server.into(), met, places: vec![place], checks, test: String::new() }
    }
}

impl Statement {
    /// Rows and obstacles that differ only in their places become one.
    pub fn new(index: usize, mut servers: Vec<Row>, mut obstacles: Vec<Obstacle>) -> Self {
        let claim = &CLAIMS[index];
        servers.sort_by(|a, b| (a.met, &a.server, &a.checks).cmp(&(b.met, &b.server, &b.checks)));
        servers.dedup_by(|next, first| {
            (&next.server, &next.checks) == (&first.server, &first.checks)
                && join(&mut first.places, &mut next.places)
        });
        for row in &mut servers {
            row.test = format!("{} {}", claim.test_of_server, shell_word(&row.server));
        }
        obstacles.sort_by(|a, b| a.message.cmp(&b.message));
        obstacles.dedup_by(|next, first| {
            next.message == first.message && join(&mut first.places, &mut next.places)
        });
        let test = |(command, expected): &(&str, &str)| serde_json::json!({ "command": command, "expected": expected });
        Self {
            number: index + 1,
            text: claim.text,
            met: obstacles.is_empty() && servers.iter().all(|row| row.met),
            obstacles,
            servers,
            tests: claim.tests.iter().map(test).collect(),
            cannot_show: claim.cannot_show,
        }
    }
}

/// Always true, so that it can end a test for sameness.
fn join(places: &mut Vec<String>, more: &mut Vec<String>) -> bool {
    more.retain(|it| places.last() != Some(it));
    places.append(more);
    true
}

pub fn of_machine(facts: &Facts, gaps: &[Finding]) -> Vec<Statement> {
    let statement = |(index, claim): (usize, &Claim)| {
        let row = |it: &ServerFacts| Row::new(&it.name, (claim.check)(it), it.place.clone());
        let breaks_it = |gap: &&Finding| UNSEEN.contains(&gap.kind) || claim.broken_by.contains(&gap.kind);
        let obstacle = |gap: &Finding| Obstacle {
            message: gap.message.clone(),
            fix: gap.fix.clone(),
            places: Vec::new(),
        };
        Statement::new(
            index,
            facts.in_use().map(row).collect(),
            gaps.iter().filter(breaks_it).map(obstacle).collect(),
        )
    };
    CLAIMS.iter().enumerate().map(statement).collect()
}

pub fn without_facts() -> Vec<Statement> {
    let obstacle = Obstacle {
        message: "the report has no facts to work this out from, as one by mcp-pin 0.2.0 or earlier has not"
            .into(),
        fix: "upgrade mcp-pin there, and make the report again".into(),
        places: Vec::new(),
    };
    (0..CLAIMS.len()).map(|index| Statement::new(index, Vec::new(), vec![obstacle.clone()])).collect()
}
