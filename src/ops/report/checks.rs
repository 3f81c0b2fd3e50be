//! The evidence for one server, statement by statement.
//!
//! It names no path of this machine, so that machines which agree come to the same words.

use super::facts::{LockFacts, SandboxFacts, ServerFacts};
use super::gaps::controls_off;
use super::statements::{Check, CheckResult};
use crate::base::text::{shell_word, span_of_hours};
use crate::clients::repository::Committed;
use crate::ops::audit::{EntryStatus, FindingKind};

const INTO_THE_LOCK: &str = "put its entry into a config in the repository, and run `mcp-pin wrap --lock mcp-pin.lock` and `mcp-pin lock`";

fn check(what: &str, result: CheckResult, evidence: impl Into<String>) -> Check {
    Check { what: what.into(), result, evidence: evidence.into(), fix: None }
}

fn not_met(what: &str, evidence: impl Into<String>, fix: impl Into<String>) -> Check {
    Check { fix: Some(fix.into()), ..check(what, CheckResult::NotMet, evidence) }
}

fn listed(names: impl IntoIterator<Item = impl ToString>) -> String {
    names.into_iter().map(|name| name.to_string()).collect::<Vec<_>>().join(", ")
}

/// How a line of policy comes to apply to this server.
fn setting(it: &ServerFacts, line: &str) -> String {
    let table = format!("[servers.{}]", toml_edit::Key::new(&it.name));
    match it.is_wrapped {
        _ if it.lock.is_some() => format!("add {line} under {table} in mcp-pin.toml, and run `mcp-pin lock`"),
        false if it.is_in_project => {
            format!("add {line} under {table} in mcp-pin.toml, and put it under the lock")
        }
        false => format!("wrap it, and add {line} under {table} in policy.toml in mcp-pin's store"),
        true => format!("add {line} under {table} in policy.toml in mcp-pin's store"),
    }
}

fn declared(it: &ServerFacts, what: &str, key: &str, example: &str) -> Check {
    match it.notes.get(key).filter(|text| !text.trim().is_empty()) {
        Some(text) => check(what, CheckResult::Declared, text),
        None => not_met(what, "nobody has declared it", setting(it, &format!("{key} = \"{example}\""))),
    }
}

/// Fails the check if the entry has a finding of one of these kinds, or such a control is off.
fn finding(it: &ServerFacts, what: &str, kinds: &[FindingKind]) -> Option<Check> {
    let mut findings = it.findings.iter().cloned().chain(controls_off(it));
    findings.find(|found| kinds.contains(&found.kind)).map(|found| not_met(what, found.message, found.fix))
}

/// The same for a control, which this line of a policy turns on.
fn control(it: &ServerFacts, what: &str, kind: FindingKind, line: &str) -> Option<Check> {
    finding(it, what, &[kind]).map(|check| Check { fix: Some(setting(it, line)), ..check })
}

pub fn inventory(it: &ServerFacts) -> Vec<Check> {
    const UPGRADES: &str = "Upgrades";
    let upgrades = match (
        finding(it, UPGRADES, &[FindingKind::NotAsLocked, FindingKind::OtherBinary, FindingKind::Denied]),
        &it.lock,
    ) {
        (Some(differs), _) => differs,
        (None, Some(lock)) => match &lock.committed {
            Some(Committed::In(commit)) => check(
                UPGRADES,
                CheckResult::Met,
                format!("it runs under the repository's lock, as of commit {commit}"),
            ),
            Some(Committed::Not) => not_met(
                UPGRADES,
                "its lock here is not the committed one",
                "commit the lock with the folder of trees beside it, or restore them",
            ),
            None => check(
                UPGRADES,
                CheckResult::Exception,
                "it runs under a lock, and git cannot tell whether that is committed",
            ),
        },
        (None, None) if it.pinned_tree.is_some() => {
            not_met(UPGRADES, "one person moves its code, with `mcp-pin upgrade`", INTO_THE_LOCK)
        }
        (None, None) => not_met(UPGRADES, "it is under no lock", INTO_THE_LOCK),
    };
    let cooldown = it.lock.as_ref().filter(|_| it.is_local).and_then(|lock| cooldown(it, lock));
    let review = it.lock.as_ref().map(|_| review(it));
    let always = [declared(it, "Owner", "owner", "TEAM"), version(it), upgrades];
    always.into_iter().chain(review).chain(cooldown).collect()
}

fn review(it: &ServerFacts) -> Check {
    let said = declared(it, "Pull requests", "review", "WHAT A MERGE REQUIRES");
    let evidence = "mcp-pin cannot see whether a merge needs a review and a passing check".into();
    if said.result == CheckResult::NotMet {
        Check { result: CheckResult::Exception, evidence, ..said }
    } else {
        said
    }
}

fn version(it: &ServerFacts) -> Check {
    const WHAT: &str = "Exact version";
    let launch = &it.launch;
    match (it.lock.as_ref().map(|lock| &lock.code), &it.pinned_tree) {
        _ if !it.is_local => check(
            WHAT,
            CheckResult::Exception,
            format!("it is remote, and whoever runs {launch} chooses its code"),
        ),
        _ if it.fetches_code() => not_met(
            WHAT,
            "its package is pinned, and not the code that it fetches for itself",
            "ask its maintainers to ship that code, or use a server that does",
        ),
        (Some(code), _) if code.is_only_a_file() => not_met(
            WHAT,
            format!("one {code} is pinned, and not what that imports"),
            setting(it, "files = [\"ITS/FOLDER\"], or that file alone if it is all of its code,"),
        ),
        (Some(code), _) if it.has_pinned_code => check(WHAT, CheckResult::Met, code.to_string()),
        (_, Some(pinned)) if it.has_pinned_code => check(WHAT, CheckResult::Met, pinned.to_string()),
        (Some(_), _) => not_met(
            WHAT,
            format!("the lock does not pin the code of {launch}"),
            format!(
                "start it with npx, uvx or an image's digest, or name its `files` in mcp-pin.toml; then run `mcp-pin lock --upgrade {}`",
                shell_word(&it.name)
            ),
        ),
        (None, _) => {
            not_met(WHAT, format!("nothing pins the code of {launch} with its dependencies"), INTO_THE_LOCK)
        }
    }
}

fn cooldown(it: &ServerFacts, LockFacts { code, cooldown_hours, .. }: &LockFacts) -> Option<Check> {
    const WHAT: &str = "Cooldown";
    let rule = *cooldown_hours;
    let again = format!("run `mcp-pin lock --upgrade {}`", shell_word(&it.name));
    Some(match code.cooldown_hours {
        _ if code.image.is_none() && code.package.is_none() => {
            let evidence = "its code is in the repository, and comes from no registry";
            it.has_pinned_code.then(|| check(WHAT, CheckResult::Met, evidence))?
        }
        _ if code.image.is_some() => {
            check(WHAT, CheckResult::Exception, "mcp-pin cannot tell an image's age, so its reviewer has to")
        }
        _ if rule == Some(0) => not_met(
            WHAT,
            "the policy asks for none",
            "give `cooldown` an age in mcp-pin.toml, and run `mcp-pin lock`",
        ),
        Some(0) => not_met(WHAT, "it was resolved with none", again),
        Some(hours) if code.is_younger_than(rule) => not_met(
            WHAT,
            format!("it was resolved with {}, less than the policy's", span_of_hours(hours)),
            again,
        ),
        Some(hours) => {
            let age = span_of_hours(hours);
            check(
                WHAT,
                CheckResult::Met,
                format!("it was resolved from releases at least {age} old, by the registry's dates"),
            )
        }
        None => not_met(WHAT, "the lock does not say with which it was resolved", again),
    })
}

pub fn definitions(it: &ServerFacts) -> Vec<Check> {
    const WHAT: &str = "Fingerprinted";
    let unprotected = [
        FindingKind::Unwrapped,
        FindingKind::OtherBinary,
        FindingKind::NotAsLocked,
        FindingKind::BadOptions,
        FindingKind::BrokenPolicy,
    ];
    let (Some(options), None) = (&it.options, finding(it, WHAT, &unprotected)) else {
        let unknown = || not_met(WHAT, "how it starts cannot be told", "run `mcp-pin doctor`");
        return vec![finding(it, WHAT, &unprotected).unwrap_or_else(unknown)];
    };
    let pinned = match (it.status, &it.lock) {
        (EntryStatus::Unwrapped, _) => not_met(WHAT, "it runs without mcp-pin", "run `mcp-pin wrap`"),
        (EntryStatus::Wrapped, _) => {
            not_met(WHAT, "it has not been started, so nothing is approved yet", "start it in its client")
        }
        (EntryStatus::Unknown, _) => not_met(WHAT, "its approvals cannot be read", "run `mcp-pin doctor`"),
        (_, Some(lock)) => check(WHAT, CheckResult::Met, format!("in the lock: {}", lock.definitions)),
        (EntryStatus::Held | EntryStatus::Rejected, None) if !it.has_pin => {
            not_met(WHAT, "it is paused, and nothing is approved yet", "run `mcp-pin doctor`")
        }
        (EntryStatus::Held | EntryStatus::Rejected, None) => {
            check(WHAT, CheckResult::Met, "in this person's own pin; a change to it is not approved")
        }
        (_, None) => check(WHAT, CheckResult::Met, "in this person's own pin"),
    };
    let on_change = match options.blocks_any_change {
        true => "any change pauses the server until it is approved",
        false => "a change waits for approval, and meanwhile the client gets only approved text",
    };
    let varying = it
        .lock
        .iter()
        .flat_map(|lock| &lock.varying)
        .map(|field| format!("the counts, dates and times in the {field}"));
    let late = it
        .lock.as_ref()
        .filter(|lock| lock.registers_late)
        .map(|_| "whether all its definitions are there, since it registers them late; each one that it shows is checked".into());
    let left_out = it.not_pinned.iter().cloned().chain(varying).chain(late);
    let left_out = left_out.map(|what| check("Not checked", CheckResult::Exception, what));
    [pinned, check("On a change", CheckResult::Met, on_change)].into_iter().chain(left_out).collect()
}

pub fn credentials(it: &ServerFacts) -> Vec<Check> {
    const PLAIN: &str = "No secret in its config";
    let plain = match listed(&it.credentials.plain_text) {
        places if places.is_empty() => {
            check(PLAIN, CheckResult::Met, "none was found in its command, variables, URL or headers")
        }
        places => {
            let fix = "rotate it, and put a variable in its place, or keep it in the keychain with `mcp-pin secret set` and --secret";
            not_met(PLAIN, format!("{places} holds one"), fix)
        }
    };
    let scope = (!it.credentials.given.is_empty() || !it.is_local)
        .then(|| declared(it, "Scope", "credential-scope", "WHAT IT MAY DO, OR none"));
    [plain, own_credential(it)].into_iter().chain(scope).collect()
}

fn own_credential(it: &ServerFacts) -> Check {
    const WHAT: &str = "Its own credential";
    let (given, sharers) = (&it.credentials.given[..], &it.credentials.shared_with);
    match given {
        _ if !sharers.is_empty() => not_met(
            WHAT,
            format!("it shares one with {}", listed(sharers)),
            "issue one for each server, in a variable of its own",
        ),
        _ if it.is_local && !it.has(|options| options.clean_env) => not_met(
            WHAT,
            "it gets every variable of its client's, other servers' tokens included",
            setting(it, "clean-env = true"),
        ),
        [] if it.is_local => check(WHAT, CheckResult::Met, "it is given no variable and no secret"),
        [] => check(WHAT, CheckResult::Met, "it is sent no header, and any login is its own"),
        _ => {
            check(WHAT, CheckResult::Met, format!("it is given only {}; values are not read", listed(given)))
        }
    }
}

pub fn containment(it: &ServerFacts) -> Vec<Check> {
    const SANDBOX: &str = "Sandbox";
    if it.is_wrapped && it.options.is_none() {
        return vec![not_met(SANDBOX, "its options cannot be told", "run `mcp-pin doctor`")];
    }
    let mut checks = match it.options.as_ref().and_then(|options| options.sandbox.as_ref()) {
        _ if !it.is_local => {
            vec![check(SANDBOX, CheckResult::Exception, "it is remote, and runs nothing on this machine")]
        }
        None => Vec::from_iter(control(it, SANDBOX, FindingKind::NoSandbox, "sandbox = true")),
        Some(SandboxFacts { read, write, hosts }) => {
            let [read, write] =
                [read, write].map(|it| if it.is_empty() { "nothing".into() } else { listed(it) });
            let reach = format!("beyond the system and its own files, it may read {read}, and write {write}");
            let broken = finding(it, SANDBOX, &[FindingKind::NoSandboxHere, FindingKind::SandboxWayOut]);
            let network = match listed(hosts) {
                hosts if hosts.is_empty() => check("Network", CheckResult::Met, "it may reach no host"),
                hosts => check(
                    "Network",
                    CheckResult::Exception,
                    format!("it may reach {hosts}, and no other host"),
                ),
            };
            vec![broken.unwrap_or_else(|| check(SANDBOX, CheckResult::Met, reach)), network]
        }
    };
    let recorded =
        || check("Record", CheckResult::Met, "each connection, change and call is written to the log");
    checks.push(control(it, "Record", FindingKind::NoCallLog, "call-log = true").unwrap_or_else(recorded));
    checks.push(declared(it, "Monitoring", "monitoring", "WHERE THE LOG AND THE CALLS ARE SENT"));
    checks
}
