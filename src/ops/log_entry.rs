//! A log entry in a few words, for `log` and the report.

use crate::base::text::count;
use crate::core::surface::{Client, Digest};
use crate::store::{Call, Drift, LogEntry, LogEvent, Pin, Repair, WholeEntry};

pub fn server_of(entry: &LogEntry) -> Option<String> {
    entry.server.as_ref().map(ToString::to_string)
}

/// Two of the stored names are not the words that the rest of the output uses.
pub fn event_in_words(stored_name: &str) -> &str {
    match stored_name {
        "pin" => "approve",
        "drift" => "change",
        other => other,
    }
}

pub fn details(entry: &WholeEntry) -> Vec<String> {
    let named = |change: &Digest| format!("change {}", change.short());
    let mut details = match &entry.event {
        LogEvent::Approve { change, keep, .. } => {
            [named(change)].into_iter().chain(keep.then(|| "beside what was approved".into())).collect()
        }
        LogEvent::Match { client, .. } => observation(Some("as approved".into()), &[], Some(client)),
        LogEvent::Drift(Drift::Held { change, client, finding, .. }) => {
            observation(Some(named(change)), &finding.labels, client.as_ref())
        }
        LogEvent::Drift(Drift::Latest { latest, client, finding }) => observation(
            Some(format!("{}, whose text is not in the log", named(latest))),
            &finding.labels,
            client.as_ref(),
        ),
        LogEvent::Drift(Drift::UnderLock { client, labels, .. }) => observation(None, labels, Some(client)),
        LogEvent::Start { start } => {
            vec![
                if start.trial { "run by `lock` or `upgrade` to list it" } else { "it was never listed" }
                    .into(),
            ]
        }
        LogEvent::Reject { change } => vec![named(change)],
        LogEvent::Refuse { reason, tool, .. } => [reason].into_iter().chain(tool).cloned().collect(),
        LogEvent::Disable { tool } | LogEvent::Enable { tool } => Vec::from_iter(tool.clone()),
        LogEvent::Login { issuer } | LogEvent::Logout { issuer } => Vec::from_iter(issuer.clone()),
        LogEvent::Egress { host, allowed } => {
            vec![if *allowed { "first use" } else { "denied" }.into(), host.clone()]
        }
        LogEvent::SandboxDenied(denial) => vec![denial.to_string()],
        LogEvent::ListChanged { kind } => vec![kind.member().into()],
        LogEvent::PutBack { files } => {
            vec![format!("{} of its code that it had changed", count(*files as usize, "file"))]
        }
        LogEvent::Repair(repair @ (Repair::SetAside { file, .. } | Repair::TornLine { file, .. })) => {
            vec![repair.action().into(), file.clone()]
        }
        LogEvent::Repair(repair) => vec![repair.action().into()],
        LogEvent::Omitted { what, count: number } => {
            vec![format!("{} over the limit", count(*number as usize, &format!("{what} event")))]
        }
        LogEvent::Call(call) => call_details(call),
        LogEvent::Pin(_) => vec!["with no review".into()],
        LogEvent::Forget | LogEvent::Prune { .. } | LogEvent::Unknown => Vec::new(),
    };
    let pin = Pin::from_entry(entry);
    details.extend(pin.iter().map(|pin| pin.approved().newest().summary()));
    match pin.as_ref().and_then(|pin| pin.trust().code.as_ref()) {
        Some(code) => details.push(code.package.to_string()),
        None => {
            drop(details.splice(..0, entry.event.start().and_then(|it| Some(it.code.as_ref()?.to_string()))))
        }
    }
    details
}

fn observation(what: Option<String>, labels: &[String], client: Option<&Client>) -> Vec<String> {
    let labels = (!labels.is_empty()).then(|| labels.join(", "));
    [what, labels, client.map(|client| format!("seen by {}", client.name))].into_iter().flatten().collect()
}

fn call_details(call: &Call) -> Vec<String> {
    let arguments: Vec<_> = call.arguments.iter().map(|(name, kind)| format!("{name}: {kind}")).collect();
    let what = format!("{}({})", call.tool, arguments.join(", "));
    let outcome = format!("{} in {:.1} ms", call.outcome, call.micros as f64 / 1000.0);
    [what, outcome].into_iter().chain(call.client.as_ref().map(|client| format!("by {client}"))).collect()
}
