//! A log entry in a few words, for `log` and the report.

use std::collections::BTreeMap;

use crate::store::{Entry, Pin};
use crate::surface::{Client, Digest};

pub fn server_of(entry: &Entry) -> Option<&str> {
    entry.text("name").or(entry.text("server"))
}

pub fn details(entry: &Entry) -> Vec<String> {
    let mut details: Vec<String> = Vec::new();
    if let Some(tool) = entry.text("gen_ai.tool.name") {
        let arguments: BTreeMap<String, String> = entry.get("arguments").unwrap_or_default();
        let arguments: Vec<_> = arguments.iter().map(|(name, kind)| format!("{name}: {kind}")).collect();
        let milliseconds = entry.get::<f64>("durationMicros").unwrap_or_default() / 1000.0;
        details.push(format!("{tool}({})", arguments.join(", ")));
        details.push(format!("{} in {milliseconds:.1} ms", entry.text("outcome").unwrap_or_default()));
        details.extend(entry.get("client").map(|client: String| format!("by {client}")));
    }
    details.extend(entry.get("allowed").map(|allowed| if allowed { "first use" } else { "denied" }.into()));
    details.extend(
        ["action", "reason", "tool", "file", "host", "kind", "issuer"]
            .iter()
            .filter_map(|member| entry.get(member)),
    );
    details.extend(entry.get("change").map(|change: Digest| format!("change {}", change.short())));
    details
        .extend(entry.get("labels").map(|labels: Vec<String>| labels.join(", ")).filter(|it| !it.is_empty()));
    details.extend(entry.get("keep").and_then(|keep: bool| keep.then(|| "kept beside the pin".into())));
    details.extend(Pin::from_entry(entry).map(|pin| pin.approved().newest().summary()));
    details.extend(entry.get("client").map(|client: Client| format!("seen by {client}")));
    details
}
