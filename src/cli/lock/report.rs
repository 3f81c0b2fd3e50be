//! The result of `lock`, for a terminal, a program, a pull request or a code scanner.

use std::path::Path;

use serde_json::{Value, json};

use super::Args;
use super::assessment::{Assessment, Status};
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

pub fn print(format: Format, assessments: &[Assessment], args: &Args) -> Result<(), Error> {
    let unwrapped = unwrapped(assessments, args);
    match format {
        Format::Text => console::print(|page| {
            assessments.iter().for_each(|assessment| assessment.write(page));
            page.say(summary(assessments));
            unwrapped.iter().for_each(|it| it.write(page));
        }),
        Format::Json => {
            let matches = notable(assessments).next().is_none();
            console::print_json(
                &json!({ "matches": matches, "servers": assessments.iter().map(Assessment::to_json).collect::<Value>() }),
            )
        }
        Format::Markdown => {
            let warning = unwrapped.map(|it| format!("\n{}\n", it.warning)).unwrap_or_default();
            console::write(markdown(assessments) + &warning)
        }
        Format::Sarif => console::print_json(&sarif(assessments, &args.lock)),
    }
}

/// A warning that the lock holds no client to anything, and the command that mends that.
pub struct Unwrapped {
    warning: String,
    command: String,
}

pub fn unwrapped(assessments: &[Assessment], args: &Args) -> Option<Unwrapped> {
    let servers =
        assessments.iter().filter(|assessment| assessment.new.is_some() && !assessment.wrapped).count();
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

fn notable(assessments: &[Assessment]) -> impl Iterator<Item = &Assessment> {
    assessments.iter().filter(|assessment| assessment.differs() || assessment.failed())
}

fn summary(assessments: &[Assessment]) -> String {
    match notable(assessments).count() {
        0 => "Every server is as locked.".into(),
        notable => format!("{} not as locked.", count(notable, "server")),
    }
}

fn plain(assessment: &Assessment) -> String {
    let mut page = Page::new(Look { colour: false, width: Some(110) });
    assessment.write(&mut page);
    page.to_string().trim_end().into()
}

/// All that a server or a config wrote stands in a fence that is longer than any it holds.
fn markdown(assessments: &[Assessment]) -> String {
    let block = |assessment: &Assessment| {
        let text = plain(assessment);
        let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
        format!("\n{fence}text\n{text}\n{fence}\n")
    };
    format!(
        "### mcp-pin\n\n{}\n{}",
        summary(assessments),
        notable(assessments).map(block).collect::<String>()
    )
}

fn sarif(assessments: &[Assessment], lock: &Path) -> Value {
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
    let result = |assessment: &Assessment| {
        let line = text
            .lines()
            .position(|line| line.starts_with(&format!("    {}: {{", json!(assessment.name))))
            .unwrap_or(0)
            + 1;
        // SARIF reads brackets as links and braces as placeholders.
        let message = plain(assessment)
            .replace('\\', r"\\")
            .replace('[', r"\[")
            .replace(']', r"\]")
            .replace('{', "{{")
            .replace('}', "}}");
        json!({
            "ruleId": assessment.status.name(),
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
            "results": notable(assessments).map(result).collect::<Value>(),
        }],
    })
}
