//! Returns a server to the tree and the definitions that it had before.

use super::releases::moving;
use super::{Upgraded, Upgrader};
use crate::ops::{Error, PinnedServer, Question};
use crate::packages::installed::Tree;
use crate::packages::{PackageDiff, fits};
use crate::trust::Proposal;
use crate::trust::code_pin::PinnedPackages;

impl Upgrader<'_> {
    pub(super) fn back(&self, configured: &PinnedServer) -> Result<Upgraded, Error> {
        let pinned_code @ PinnedPackages { store, server } = self.pinned_code(configured);
        let no_earlier = || {
            let next = format!(
                "to take an older release, write its version in the entry and {}",
                self.context.commands.run("upgrade")
            );
            Error::new("it has had no other code under this pin", next)
        };
        let pin = store.read(|now| now.pin(&server.id))?.ok_or_else(no_earlier)?;
        let step = store.move_back(&pin)?.ok_or_else(no_earlier)?;
        let (from, to) = pin.trust().code.clone().zip(step.trust().code.clone()).ok_or_else(no_earlier)?;
        let [before, after] = [&from, &to].map(|code| pinned_code.tree_contents(&code.package));
        let tree = Tree::in_home(&pinned_code.owner().home(&to.package)).ok().flatten();
        let data =
            tree.map(|it| pinned_code.data(&to.package).preview(&it.folder)).transpose()?.unwrap_or_default();
        let packages = before.zip(after).map(|(old, new)| PackageDiff::between(&to.package.name, &old, &new));
        let proposal = Proposal { packages, data, ..moving(server, (&from, None), (&to, None)) };
        let variants = step.trust().variants.clone();
        let surfaces = Vec::from_iter(variants.iter().map(|it| &it.surface));
        if !self.approve(&pin, step, proposal, &surfaces, Question::GoBack)? {
            return Ok(Upgraded::Declined);
        }
        let held =
            configured.starts.iter().filter(|it| it.request().is_some_and(|it| !fits(&it, &to.package)));
        let held = held.map(|start| start.config.clone()).collect();
        Ok(Upgraded::Moved { version: to.package.version, held })
    }
}
