//! Which servers an upgrade is for, with the entries that start them.

use std::path::PathBuf;

use super::Upgrader;
use crate::base::advice::Problem;
use crate::clients::{ConfigError, ConfigSet, history, named_locations, user_locations};
use crate::ops::{Context, Error, PinnedServer, find};
use crate::store::{Pin, Server};

impl Upgrader<'_> {
    /// The servers that were `typed`, or with none every server whose code is pinned. Only going back can do without
    /// an entry. Also returns why a config could not be read, or a server was not found.
    pub fn choose(
        &self,
        typed: &[String],
        configs: &[PathBuf],
        is_back: bool,
    ) -> Result<(Vec<PinnedServer>, Vec<Problem>), Error> {
        let context = self.context;
        let ConfigSet { configs, unreadable, .. } = config_set(context, configs)?;
        let (mut found, mut unread) = find(context, &configs);
        let own = unreadable.iter().filter(|(location, _)| location.plugin().is_none());
        unread.splice(..0, own.map(|(_, error)| Problem::of(error, &context.commands)));
        let pinned = context.for_each_server(|now, server| Ok(now.pin(&server.id).ok().flatten()))?;
        let pinned: Vec<_> =
            pinned.iter().flatten().filter(|pin| pin.trust().code.is_some()).map(Pin::server).collect();
        let no_entry = |server: &Server| {
            let cause =
                format!("{server} has pinned code, and no entry was found that starts it with pin-code");
            Problem::new(cause, "name its file with --config FILE, or if it is gone, use `mcp-pin forget`")
        };
        if typed.is_empty() {
            let unfound = pinned.iter().filter(|server| !found.iter().any(|it| it.server.id == server.id));
            self.approver.warn(&Vec::from_iter(unfound.map(|server| no_entry(server))));
            return Ok((found, unread));
        }
        let (mut chosen, mut problems) = (Vec::<PinnedServer>::new(), Vec::new());
        for typed in typed {
            let in_entries =
                found.iter().chain(&chosen).map(|it| &it.server).find(|it| it.handle() == typed).cloned();
            let server = in_entries.map_or_else(|| context.server(typed), Ok)?;
            match found.iter().position(|it| it.server.id == server.id) {
                Some(place) => chosen.push(found.remove(place)),
                None if chosen.iter().any(|it| it.server.id == server.id) => {}
                None if pinned.contains(&&server) && is_back => {
                    chosen.push(PinnedServer { server, starts: Vec::new() })
                }
                None if pinned.contains(&&server) => problems.push(no_entry(&server)),
                None => problems.push(Problem::new(
                    format!("the code of {server} is not pinned"),
                    format!(
                        "if npx or uvx starts it, {}; under a team's lock, run `mcp-pin lock --upgrade`",
                        context.commands.run("wrap --pin-code")
                    ),
                )),
            }
        }
        // What could not be read matters only if it may be why a server that was named is not found.
        if !problems.is_empty() {
            problems.splice(..0, unread);
        }
        Ok((chosen, problems))
    }
}

/// A project's file counts only once it has been named, here or to `wrap`: anyone's repository can have an entry
/// under the name of a pinned server.
fn config_set(context: &Context, named: &[PathBuf]) -> Result<ConfigSet, Error> {
    if let Some(missing) = named.iter().find(|path| !path.exists()) {
        return Err(ConfigError::Missing(missing.clone()).into());
    }
    let mut wrapped = history::locations(&context.store)?;
    wrapped.retain(|it| it.path.exists());
    Ok(ConfigSet::take(&[named_locations(named.to_vec()), user_locations(), wrapped].concat(), &[]))
}
