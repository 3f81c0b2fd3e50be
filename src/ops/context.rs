//! The store that a command works on, and the server that a person means.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::Error;
use super::audit::{locations_here, starts_of};
use crate::base::advice::Commands;
use crate::base::audience::Audience;
use crate::base::text::did_you_mean;
use crate::core::surface::PackageTree;
use crate::store::{Chain, Change, LogEvent, Server, ServerId, Snapshot, Start, Store, StoreError};

/// A shorter start of an id could be a slip of the hand.
const MIN_ID_DIGITS: usize = 4;

pub struct Context {
    pub store: Store,
    pub commands: Commands,
    pub audience: Audience,
}

impl Context {
    pub fn new(home: Option<PathBuf>) -> Result<Self, Error> {
        let (commands, audience) = (Commands::for_home(home.as_deref()), Audience::of_this_shell());
        Ok(Self { commands, audience, store: Store::locate(home)? })
    }

    /// Puts on record that `lock` or `upgrade` is about to run this tree. The error is a sentence, and no reason to stop.
    pub fn log_trial(
        &self,
        server: &Server,
        package: &PackageTree,
        tree: Option<String>,
    ) -> Result<(), String> {
        let event = LogEvent::Start { start: Start { trial: true, ..Start::now(Some(package.into())) } };
        let logged = self.store.note(server, &event, Duration::from_secs(1));
        logged
            .and_then(|_| self.store.keep_in_history(package.tree, || tree))
            .map_err(|error| format!("this run of {server} is not on record: {error}"))
    }

    /// Does `work` for every server, as of one moment.
    pub fn for_each_server<T>(
        &self,
        work: impl Fn(&Snapshot, &Server) -> Result<T, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        self.store.read(|now| now.servers()?.iter().map(|server| work(now, server)).collect())
    }

    pub fn server(&self, typed: &str) -> Result<Server, Error> {
        self.choose(self.for_each_server(|_, server| Ok(server.clone()))?, typed)
    }

    /// For what a server needs before its first start, when the store does not know it yet. A name that is close to
    /// a known one comes with a warning.
    pub fn new_or_known(&self, typed: &str) -> (Server, Option<String>) {
        let servers = self.for_each_server(|_, server| Ok(server.clone())).unwrap_or_default();
        let hint = suggestion(&servers, typed);
        let warning = match meant_by(typed, &servers)[..] {
            [known] if known.name.as_deref() == Some(typed) || typed.len() >= 8 => {
                return (known.clone(), None);
            }
            _ => (!hint.is_empty()).then(|| format!("no server called \"{typed}\" has run yet{hint}")),
        };
        let by_id = ServerId::try_from(typed.to_owned());
        (by_id.map_or_else(|_| Server::named(typed), |id| Server { id, name: None }), warning)
    }

    /// Looks in the log and not among the pins, because a forgotten server has a history too.
    pub fn logged_server(&self, typed: &str) -> Result<ServerId, Error> {
        let mut names = BTreeMap::new();
        for entry in self.store.entries(Chain::Log, None)? {
            match entry?.server.clone() {
                Some(server) if server.id == ServerId::of_name(typed) => return Ok(server.id),
                server => names.extend(server.map(|server| (server.id, server.name))),
            }
        }
        Ok(self.choose(names.into_iter().map(|(id, name)| Server { id, name }).collect(), typed)?.id)
    }

    fn choose(&self, servers: Vec<Server>, typed: &str) -> Result<Server, Error> {
        let list = format!("{} to see the servers", self.commands.run("list"));
        match meant_by(typed, &servers).as_slice() {
            &[server] => Ok(server.clone()),
            [] if self.is_wrapped(typed) => Err(Error::new(
                format!("{typed} has not started through mcp-pin yet, so nothing is known of it"),
                "restart your client",
            )),
            [] => {
                let hint = suggestion(&servers, typed);
                Err(Error::new(
                    format!(
                        "no server called \"{typed}\" has run with the store in {}{hint}",
                        self.store.home().display()
                    ),
                    list,
                ))
            }
            several => Err(Error::new(format!("{} ids start with \"{typed}\"", several.len()), list)),
        }
    }

    fn is_wrapped(&self, name: &str) -> bool {
        starts_of(&Server::named(name), &locations_here(), &self.store).iter().any(|it| it.config.is_some())
    }

    /// What waits for a server. If `shown` is given, it must be the start of that change's digest.
    pub fn waiting(&self, typed: &str, shown: Option<&str>) -> Result<Change, Error> {
        let server = self.server(typed)?;
        let Some(change) = self.store.read(|now| now.waiting(&server))? else {
            let next = format!("{} to see all that waits", self.commands.run("review"));
            return Err(Error::new(format!("no change waits for {server}"), next));
        };
        if shown.is_some_and(|shown| !change.digest.to_string().starts_with(shown)) {
            let cause =
                format!("the change that waits for {server} is not the one you named; nothing was changed");
            return Err(Error::new(cause, self.commands.run_review(server.handle())));
        }
        Ok(change)
    }
}

/// The server with this name, or else those whose ids start this way.
fn meant_by<'a>(typed: &str, servers: &'a [Server]) -> Vec<&'a Server> {
    let has_id = |it: &&Server| typed.len() >= MIN_ID_DIGITS && it.id.as_str().starts_with(typed);
    let named = servers.iter().find(|it| it.name.as_deref() == Some(typed));
    named.map_or_else(|| servers.iter().filter(has_id).collect(), |it| vec![it])
}

fn suggestion(servers: &[Server], typed: &str) -> String {
    did_you_mean(typed, &servers.iter().filter_map(|server| server.name.as_deref()).collect::<Vec<_>>())
}
