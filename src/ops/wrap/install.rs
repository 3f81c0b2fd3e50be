//! Installs the trees of servers under `pin-code` ahead of time, so that no client's start-up limit is met.

use crate::clients::Config;
use crate::ops::{Context, Error, InstallAsker, PinnedServer, find};
use crate::trust::code_pin::{ChosenTree, PinnedPackages};

pub fn servers_to_install(context: &Context, only: &[String], configs: &[Config]) -> Vec<PinnedServer> {
    // The plan reports what cannot be read.
    let (mut servers, _) = find(context, configs);
    servers.retain(|server| server.starts.iter().any(|it| it.entry.is_among(only)));
    servers
}

/// `None` for a server that is left to its runner.
pub fn install(
    context: &Context,
    configured: &PinnedServer,
    asker: InstallAsker,
) -> Result<Option<ChosenTree>, Error> {
    let pinned_code = PinnedPackages { store: &context.store, server: &configured.server };
    let mut pin = context.store.read(|now| now.pin(&configured.server.id))?;
    let start =
        configured.leading(|launch| pin.as_ref().is_none_or(|pin| pin.trust().launches.contains(launch)));
    let Some(chosen) = pinned_code.tree_for(&start.wanted()?, &mut pin, &asker)? else { return Ok(None) };
    let ChosenTree { request, code, .. } = &chosen;
    if let Some(tree) = &pinned_code.install(request, code, &asker)?.code {
        pinned_code.data(&code.package).bring_ahead(tree, request.cached().ok().flatten(), &asker)?;
    }
    pinned_code.clean_up()?;
    Ok(Some(chosen))
}
