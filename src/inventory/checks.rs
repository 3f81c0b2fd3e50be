//! What is wrong with each entry, and how to fix it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::standing::{check_lock, check_pin};
use super::{Finding, ServerEntry, Status};
use crate::advice::{Commands, Problem};
use crate::clients::secrets::secrets_of;
use crate::clients::variables::has_variable;
use crate::clients::{Entry, Location, Transport, Wrapper};
use crate::runner::{storable_name, without_prefix};
use crate::store::Store;
use crate::text::shell_word;

pub struct Inspector<'a> {
    pub store: &'a Store,
    pub commands: &'a Commands,
    pub findings: Vec<Finding>,
}

impl Inspector<'_> {
    pub fn inspect(&mut self, location: &Location, entry: &Entry) -> ServerEntry {
        let wrapper = entry.wrapper();
        let mut it = ServerEntry {
            location: location.clone(),
            entry: entry.clone(),
            options: wrapper.as_ref().map(|wrapper| wrapper.options.clone()),
            target: entry.target(),
            status: Status::Unwrapped,
            locked: None,
        };
        let by_file = format!("wrap --config {}", shell_word(&location.path.to_string_lossy()));
        let wrap = self.commands.run(if location.users_client().is_some() { "wrap" } else { &by_file });
        match (&wrapper, &entry.transport) {
            (Some(wrapper), _) => {
                it.status = self.check_wrapped(&mut it, wrapper);
                if is_missing(wrapper.program, entry) {
                    self.note(&it, "missing-binary", "mcp-pin is no longer where the entry says", &wrap);
                } else if location.users_client().is_none() && !wrapper.is_genuine(&location.project_folder())
                {
                    it.status = Status::Unknown;
                    self.note(
                        &it,
                        "other-binary",
                        "it is started through a program that is called mcp-pin and is not this one",
                        &wrap,
                    );
                }
            }
            (None, Transport::Command(_) | Transport::Remote { obstacle: None, .. }) => {
                self.note(&it, "unwrapped", "it runs without mcp-pin", &wrap)
            }
            (None, Transport::Unknown(reason) | Transport::Remote { obstacle: Some(reason), .. }) => {
                let fix = "start it through a command that mcp-pin can wrap, or remove it";
                self.note(&it, "unwrapped", &format!("it runs without mcp-pin: {reason}"), fix);
            }
        }
        if it.is_local() {
            self.check_command(&it);
        }
        for secret in secrets_of(entry) {
            let fix = "move it to the keychain with `mcp-pin secret set` and --secret, and rotate it if the file was ever shared";
            self.note(
                &it,
                "plaintext-secret",
                &format!("{} holds a secret in plain text", secret.place),
                fix,
            );
        }
        it
    }

    fn note(&mut self, it: &ServerEntry, kind: &'static str, message: &str, fix: &str) {
        self.findings.push(Finding::about(it, kind, Problem::new(message, fix)));
    }

    fn check_wrapped(&mut self, it: &mut ServerEntry, wrapper: &Wrapper) -> Status {
        if !it.has("--name") {
            let message = "it has no --name, so edited arguments are a first use and no change";
            self.note(it, "unnamed", message, "add --name NAME to its arguments");
        }
        for path in wrapper.options.missing_grants() {
            self.note(
                it,
                "missing-path",
                &format!("its sandbox is granted {path}, which does not exist"),
                "create it, or correct that option",
            );
        }
        let own_store =
            wrapper.options.value("--home").and_then(|home| Store::locate(Some(home.into())).ok());
        let (store, commands) = match &own_store {
            Some(store) if store.home() != self.store.home() => {
                (store, Commands::for_home(Some(store.home())))
            }
            _ => (self.store, self.commands.clone()),
        };
        let project = it.entry.project.as_ref().map_or_else(|| it.location.project_folder(), Into::into);
        let checked = match wrapper.lock_path(&project, it.entry.cwd.as_deref()) {
            Some(Ok(path)) => check_lock(it, &path, &project, store, &commands),
            Some(Err(variable)) => {
                let cause = format!("its lock cannot be found, because {variable} has no value here");
                Err((
                    Status::Unknown,
                    "not-as-locked",
                    Problem::new(cause, "set that variable, and run this again"),
                ))
            }
            None => check_pin(it, store, &commands),
        };
        checked.unwrap_or_else(|(status, kind, problem)| {
            self.findings.push(Finding::about(it, kind, problem));
            status
        })
    }

    fn check_command(&mut self, it: &ServerEntry) {
        if let Some(program) =
            without_prefix(it.command()).first().filter(|program| is_missing(program, &it.entry))
        {
            let message = format!("`{}` is not found", storable_name(program));
            self.note(it, "missing-binary", &message, "install it, or give its full path");
        }
        for package in it.packages().iter().filter(|package| package.floats() && !it.has_locked_code()) {
            let message = format!("{} has no exact version, so any start can run new code", package.name);
            self.note(it, "floating-version", &message, &format!("write it as {}", package.exact_form()));
        }
    }

    pub fn find_shared_secrets(&mut self, servers: &[ServerEntry]) {
        let mut holders: BTreeMap<String, Vec<&ServerEntry>> = BTreeMap::new();
        for server in servers {
            for secret in secrets_of(&server.entry) {
                // One server in several clients is still one server.
                let holders = holders.entry(secret.value).or_default();
                if !holders
                    .iter()
                    .any(|other| other.entry.name == server.entry.name && other.launch() == server.launch())
                {
                    holders.push(server);
                }
            }
        }
        let names =
            |holders: Vec<&ServerEntry>| holders.iter().map(|it| it.name()).collect::<Vec<_>>().join(", ");
        let mut shared: Vec<_> =
            holders.into_values().filter(|holders| holders.len() > 1).map(names).collect();
        shared.sort();
        for names in shared {
            let fix = "give each server a secret of its own, so that one can be revoked alone";
            let message = format!("one secret is given to several servers: {names}");
            self.findings.push(Finding::new("shared-secret", Problem::new(message, fix)));
        }
    }
}

/// False where only the client can tell: a variable, or a path relative to its working directory.
fn is_missing(program: &str, entry: &Entry) -> bool {
    let is_relative = program.contains(['/', '\\']) && !Path::new(program).is_absolute();
    let own_path = entry.env.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH")).map(|(_, path)| path);
    if is_relative || has_variable(program) || own_path.is_some_and(|path| path.contains('$')) {
        return false;
    }
    let path = own_path.map(OsString::from).or_else(|| std::env::var_os("PATH"));
    which::which_in(program, path, PathBuf::new()).is_err()
}
