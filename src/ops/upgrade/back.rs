//! Returns a server to the tree and the definitions that it had before.

use super::exact::VersionEdit;
use super::{Upgraded, Upgrader};
use crate::base::text::Style;
use crate::ops::{Error, PinnedServer, Question};
use crate::packages::installed::Tree;
use crate::packages::{PackageDiff, fits};
use crate::trust::Proposal;
use crate::trust::code_pin::PinnedPackages;

impl Upgrader<'_> {
    pub fn back(&self, configured: &PinnedServer) -> Result<Upgraded, Error> {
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
        let packages = before.zip(after).map(|(old, new)| PackageDiff::between(&to.package, &old, &new));
        let (old, new) = (&from.package.version, &to.package.version);
        let versions = if old == new { format!("still {new}") } else { format!("{old} -> {new}") };
        let heading = vec![
            Style::Warning.of(server.to_string()),
            Style::Strong.of(format!(": {} {versions}", to.package.name)),
        ];
        // Only a yes at the prompt edits a config.
        let edit =
            VersionEdit::of(configured, &from, new).filter(|_| old != new && !self.approver.has_answers());
        let configs = edit.iter().flat_map(|it| &it.configs);
        let notes = configs
            .map(|it| format!("A yes writes {new} into {}, and keeps a backup.", it.display()))
            .collect();
        let mut proposal = Proposal { heading, notes, packages, data, ..Proposal::default() };
        self.add_definitions(&mut proposal, &pin, step.trust().variants.iter().map(|it| &it.surface))?;
        self.approver.review(&[&proposal])?;
        if !self.approver.agrees(Question::GoBack)? {
            return Ok(Upgraded::Declined);
        }
        let mut outcome = self.move_with(edit.as_ref(), new, || self.approve(&pin, step))?;
        if let Upgraded::Moved { held, .. } = &mut outcome {
            let starts = edit.as_ref().map_or(configured, |it| &it.server).starts.iter();
            let unfit = starts.filter(|it| it.request().is_some_and(|it| !fits(&it, &to.package)));
            held.extend(unfit.flat_map(|start| &start.locations).map(|it| it.path.clone()));
        }
        Ok(outcome)
    }
}
