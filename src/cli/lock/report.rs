//! The result of `lock`, for a terminal, a program, a pull request or a code scanner.

use std::path::Path;

use serde_json::{Value, json};

use super::Args;
use super::verdict::{Status, Verdict};
use crate::cli::console;
use crate::cli::error::Error;
use crate::text::{Look, Page, Style, count};

#[derive(clap::ValueEnum, Clone, Copy)]
pub enum Format {
    Text,
    Json,
    Markdown,
    Sarif,
}

pub fn print(format: Format, verdicts: &[Verdict], args: &Args) -> Result<(), Error> {
    let unwrapped = unwrapped(verdicts, args);
    match format {
        Format::Text => console::print(|page| {
            verdicts.iter().for_each(|verdict| verdict.write(page));
            page.say(summary(verdicts));
            unwrapped.iter().for_each(|it| it.write(page));
        }),
        Format::Json => {
            let matches = notable(verdicts).next().is_none();
            console::print_json(
                &json!({ "matches": matches, "servers": verdicts.iter().map(Verdict::to_json).collect::<Value>() }),
            )
        }
        Format::Markdown => {
            let warning = unwrapped.map(|it| format!("\n{}\n", it.warning)).unwrap_or_default();
            console::write(markdown(verdicts) + &warning)
        }
        Format::Sarif => console::print_json(&sarif(verdicts, &args.lock)),
    }
}

/// A warning that the lock holds no client to anything, and the command that mends that.
pub struct Unwrapped {
    warning: String,
    command: String,
}

pub fn unwrapped(verdicts: &[Verdict], args: &Args) -> Option<Unwrapped> {
    let servers = verdicts.iter().filter(|verdict| verdict.new.is_some() && !verdict.wrapped).count();
    let warning =
        format!("Clients start {} without this lock, which then protects nothing.", count(servers, "server"));
    (servers > 0).then(|| Unwrapped { warning, command: args.wrap_command() })
}

impl Unwrapped {
    pub fn write(&self, page: &mut Page) {
        page.wrapped("", "", &[Style::Warning.of(&self.warning), Style::Plain.of(" To mend that:")]);
        page.command(&self.command);
    }
}

fn notable(verdicts: &[Verdict]) -> impl Iterator<Item = &Verdict> {
    verdicts.iter().filter(|verdict| verdict.differs() || verdict.failed())
}

fn summary(verdicts: &[Verdict]) -> String {
    match notable(verdicts).count() {
        0 => "Every server is as locked.".into(),
        notable => format!("{} not as locked.", count(notable, "server")),
    }
}

fn plain(verdict: &Verdict) -> String {
    let mut page = Page::new(Look { colour: false, width: Some(110) });
    verdict.write(&mut page);
    page.to_string().trim_end().into()
}

/// All that a server or a config wrote stands in a fence that is longer than any it holds.
fn markdown(verdicts: &[Verdict]) -> String {
    let block = |verdict: &Verdict| {
        let text = plain(verdict);
        let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
        format!("\n{fence}text\n{text}\n{fence}\n")
    };
    format!("### mcp-pin\n\n{}\n{}", summary(verdicts), notable(verdicts).map(block).collect::<String>())
}

fn sarif(verdicts: &[Verdict], lock: &Path) -> Value {
    let rules = [
        (Status::Added, "A server is in the config and not in the lock"),
        (Status::Removed, "A server is in the lock and not in the config"),
        (Status::Changed, "A server's definitions, command or code differ from the lock"),
        (Status::Unwrapped, "The config starts a server without the lock"),
        (Status::Unreadable, "A server could not be read"),
    ];
    let encode = |byte: u8| {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            char::from(byte).into()
        } else {
            format!("%{byte:02X}")
        }
    };
    let uri: String = lock.to_string_lossy().replace('\\', "/").bytes().map(encode).collect();
    let text = std::fs::read_to_string(lock).unwrap_or_default();
    let result = |verdict: &Verdict| {
        let line = text
            .lines()
            .position(|line| line.starts_with(&format!("    {}: {{", json!(verdict.name))))
            .unwrap_or(0)
            + 1;
        // SARIF reads brackets as links and braces as placeholders.
        let message = plain(verdict)
            .replace('\\', r"\\")
            .replace('[', r"\[")
            .replace(']', r"\]")
            .replace('{', "{{")
            .replace('}', "}}");
        json!({
            "ruleId": verdict.status.name(),
            "level": "error",
            "message": { "text": message },
            "locations": [{ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": { "startLine": line } } }],
        })
    };
    let rules =
        rules.map(|(status, text)| json!({ "id": status.name(), "shortDescription": { "text": text } }));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "mcp-pin", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "results": notable(verdicts).map(result).collect::<Value>(),
        }],
    })
}
