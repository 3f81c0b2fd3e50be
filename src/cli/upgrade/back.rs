//! Returns a server to the tree and the definitions that it had before.

use super::{Args, approve, shown};
use crate::cli::code_pins::Configured;
use crate::cli::console;
use crate::ops::{Context, Error};
use crate::packages::fits;
use crate::packages::installed::Tree;
use crate::trust::code_pin::OwnCode;

pub fn run(context: &Context, args: &Args, configured: &Configured) -> Result<(), Error> {
    let (store, server) = (&context.store, &configured.server);
    let no_earlier = || {
        let next = format!(
            "to take an older release, write its version in the entry and {}",
            context.commands.run("upgrade")
        );
        Error::new("it has had no other code under this pin", next)
    };
    let pin = store.read(|now| now.pin(&server.id))?.ok_or_else(no_earlier)?;
    let step = store.move_back(&pin)?.ok_or_else(no_earlier)?;
    let (from, to) = pin.trust().code.clone().zip(step.trust().code.clone()).ok_or_else(no_earlier)?;
    let own = OwnCode { store, server };
    let contents =
        [&from, &to].map(|code| own.tree_text(&code.package).map(|text| code.package.contents(&text)));
    let tree = Tree::in_home(&own.owner().home(&to.package)).ok().flatten();
    let data = tree.map(|it| own.data(&to.package).preview(&it.folder)).transpose()?.unwrap_or_default();
    shown::show_with_waiting_change(store, server, |page| {
        shown::write_versions(page, server, (&from, None), (&to, None));
        if let [Some(before), Some(after)] = &contents {
            shown::write_dependencies(page, &to.package.name, before, after);
        }
        shown::write_definitions(page, pin.approved(), step.trust().variants.iter().map(|it| &it.surface));
        shown::write_data(page, &data);
    })?;
    if !approve(context, args, &pin, step, "Go back? [y/N]")? {
        return Ok(());
    }
    console::say(format!("{server} runs {} from its next start.", to.package.version))?;
    for start in configured.starts.iter().filter(|it| it.request().is_some_and(|it| !fits(&it, &to.package)))
    {
        console::say(format!(
            "Its entry in {} asks for another version, and is held until you edit that.",
            start.config.display()
        ))?;
    }
    Ok(())
}
