//! The administrator's setting under which a client starts the locked entries and no others.

use serde_json::json;
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, value};

use super::configured::ConfigEntry;
use super::{ConfiguredLaunch, Project};
use crate::base::text::readable_json;
use crate::base::variables::has_variable;
use crate::clients::Transport;
use crate::clients::secrets::secrets_of;
use crate::ops::{Approver, Error};
use crate::trust::lock::LOCK_AGAIN;

#[derive(clap::ValueEnum, Clone, Copy, PartialEq, Eq)]
pub enum AllowlistClient {
    ClaudeCode,
    Codex,
    Vscode,
}

/// An entry's name in its config, and its whole command.
type AllowedCommand<'a> = (&'a str, &'a [String]);

impl AllowlistClient {
    fn reads(self, place: &ConfigEntry) -> bool {
        let is_shared = place.config.rsplit('/').next() == Some(".mcp.json");
        match (self, place.location.client) {
            (Self::ClaudeCode, Some("Claude Code")) | (Self::Codex, Some("Codex")) | (_, None) => true,
            (Self::Vscode, Some(client)) => is_shared || ["VS Code", "Copilot CLI"].contains(&client),
            _ => false,
        }
    }
}

/// As the text of that client's file.
pub fn allowlist(
    client: AllowlistClient,
    project: &Project,
    servers: &[ConfiguredLaunch],
    approver: &dyn Approver,
) -> Result<String, Error> {
    let mut admitted = Vec::<AllowedCommand>::new();
    for server in servers {
        for place in server.places.iter().filter(|place| client.reads(place)) {
            let one = allowed_command(server, place, project)?;
            if client == AllowlistClient::Vscode && one.1.iter().any(|word| has_variable(word)) {
                let warning = "VS Code compares the words as they stand here, and may refuse them once it has filled a variable in";
                approver.tell(&format!("{}: {warning}", server.name));
            }
            admitted.extend(Some(one).filter(|one| !admitted.contains(one)));
        }
    }
    if admitted.is_empty() {
        approver.tell("no locked config is this client's, so the list admits no server");
    }
    match client {
        AllowlistClient::Codex => for_codex(&admitted),
        _ => {
            let mut rules: Vec<_> =
                admitted.iter().map(|(_, words)| json!({ "serverCommand": words })).collect();
            rules.dedup();
            let mut settings = json!({ "allowedMcpServers": rules });
            if client == AllowlistClient::ClaudeCode {
                // Without it, a person's own settings add to the list.
                settings["allowManagedMcpServersOnly"] = true.into();
            }
            Ok(readable_json(&settings))
        }
    }
}

fn allowed_command<'a>(
    server: &ConfiguredLaunch,
    place: &'a ConfigEntry,
    project: &Project,
) -> Result<AllowedCommand<'a>, Error> {
    let refuse = |cause: &str, next: &str| {
        Err(Error::new(format!("{}, in {}: {cause}", server.name, place.config), next))
    };
    let in_command = |it: &String| it.starts_with("argument") || it == "the command";
    match &place.entry.transport {
        Transport::Command(words) if place.is_under(&project.lock) => {
            if !project.old.launches().any(|(name, locked)| name == server.name && server.is_as_in(locked)) {
                return refuse("its entry is not the one in the lock", LOCK_AGAIN);
            }
            if let Some(secret) = secrets_of(&place.entry).into_iter().find(|it| in_command(&it.place)) {
                let cause = format!("{} holds a secret, which the list would have to repeat", secret.place);
                return refuse(&cause, "move it to a variable of the server's, and run `mcp-pin lock`");
            }
            Ok((&place.entry.name, words))
        }
        _ => refuse("its client starts it without this lock", &format!("run `{}`", project.wrap_command)),
    }
}

fn for_codex(admitted: &[AllowedCommand]) -> Result<String, Error> {
    let mut servers = Table::new();
    for (name, words) in admitted {
        let Some((program, arguments)) = words.split_first() else { continue };
        let exactly = |word: &String| InlineTable::from_iter([("match", "exact"), ("value", word)]);
        let mut command = Table::from_iter([("executable", program)]);
        let mut arguments = Array::from_iter(arguments.iter().map(exactly));
        arguments.iter_mut().for_each(|it| it.decor_mut().set_prefix("\n  "));
        arguments.set_trailing("\n");
        command["args"] = value(arguments);
        if servers.insert(name, within("identity", within("command", Item::Table(command)))).is_some() {
            let cause = format!("{name} has two commands, and Codex admits one for each name");
            return Err(Error::new(cause, "rename one, or name a config with --config"));
        }
    }
    servers.set_implicit(!admitted.is_empty());
    let mut document = DocumentMut::new();
    document["mcp_servers"] = Item::Table(servers);
    Ok(document.to_string())
}

/// A table that has only `item`, and no heading of its own.
fn within(key: &str, item: Item) -> Item {
    let mut table = Table::new();
    table.set_implicit(true);
    table[key] = item;
    Item::Table(table)
}
