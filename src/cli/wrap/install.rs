//! Installs the trees of servers under `pin-code` ahead of time, so that no client's start-up limit is met.

use super::Files;
use crate::base::advice::Problem;
use crate::base::text::count;
use crate::cli::console;
use crate::cli::terminal::Terminal;
use crate::clients::Config;
use crate::core::surface::CodePin;
use crate::ops::{Context, Error, InstallAsker, PinnedServer, find};
use crate::trust::code_pin::{Certainty, ChosenTree, PinnedPackages};

pub fn chosen(context: &Context, files: &Files, configs: &[Config]) -> Vec<PinnedServer> {
    // The plan reports what cannot be read.
    let (mut servers, _) = find(context, configs);
    let is_named = |it: &PinnedServer| {
        it.starts.iter().flat_map(|it| it.entry.names()).any(|it| files.server.contains(&it))
    };
    servers.retain(|it| files.server.is_empty() || is_named(it));
    servers
}

/// Says whether all went well. One server's failure does not stop the rest.
pub fn ahead(context: &Context, files: &Files, configs: &[Config]) -> Result<bool, Error> {
    let (servers, mut all_well) = (chosen(context, files, configs), true);
    if !servers.is_empty() {
        console::say(format!("Pinning the code of {}:", count(servers.len(), "server")))?;
    }
    for (place, configured) in servers.iter().enumerate() {
        let (name, progress) = (configured.server.handle(), format!("[{}/{}]", place + 1, servers.len()));
        match install(
            context,
            configured,
            InstallAsker::about(&Terminal { yes: files.yes }, name).asking(files.yes),
        ) {
            Ok(Some(ChosenTree { code: CodePin { package, .. }, certainty, .. })) => {
                let until = match certainty {
                    Certainty::Certain => String::new(),
                    Certainty::Likely => ", which is pinned once it has shown what you approved".into(),
                    Certainty::Unknown => format!(
                        ", which may not be what you approved. To pin it, start it and {}",
                        context.commands.run_review(name)
                    ),
                };
                console::say(format!("{progress} {name} runs {} {}{until}", package.name, package.version))?
            }
            Ok(None) => console::say(format!("{progress} {name} is left to its runner"))?,
            Err(error) => {
                let Problem { cause, next } = Problem::of(&error, &context.commands.about(name));
                console::report_problems(&[Problem::new(
                    format!("{name} is wrapped, and is not installed: {cause}"),
                    next,
                )]);
                all_well = false;
            }
        }
    }
    Ok(all_well)
}

fn install(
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
