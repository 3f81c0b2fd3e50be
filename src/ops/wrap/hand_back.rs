//! Gives the runner the data of each server that leaves its pinned tree.

use crate::ops::Approver;
use std::path::PathBuf;

use crate::base::advice::Problem;
use crate::clients::{Edited, Entry, Location, Step, require_visible_settings};
use crate::launch::upstream::CommandSpec;
use crate::ops::{Context, Error, InstallAsker, usual_folder};
use crate::options::Options;
use crate::packages::PackageRequest;
use crate::packages::data::{HandedBack, ServerData};
use crate::packages::installed::TreeOwner;
use crate::store::{Server, Store};
use crate::trust::code_pin::PinnedPackages;
use crate::trust::{resolve_entry, server_of, store_of};

/// A server with data in a tree, whose entry is started by its runner once the plan is carried out.
pub struct HandBack {
    store: Store,
    pub server: Server,
    was_under_lock: bool,
    pub(super) location: Location,
    entry: Entry,
    /// The folder that its client works in.
    project: PathBuf,
    request: PackageRequest,
    package: String,
}

/// With `includes_unchanged`, an entry counts that the plan leaves as it is. So `unwrap` can be run again after a failure.
pub fn hand_backs(
    context: &Context,
    only: &[String],
    plan: &[Edited],
    includes_unchanged: bool,
) -> Vec<HandBack> {
    let mut hand_backs = Vec::<HandBack>::new();
    for Edited { config, entries, steps, .. } in plan {
        for (before, step) in entries.iter().zip(steps) {
            let is_changed =
                matches!(step, Step::Wrap(_) | Step::Update { .. } | Step::Unwrap | Step::Remove);
            let after =
                config.entries().iter().find(|it| (&it.name, &it.project) == (&before.name, &before.project));
            let has_a_tree = |it: &Options| it.pin_code || it.lock.is_some() || it.sandbox;
            let options = after.and_then(|it| options_of(context, &config.location, it));
            let stays =
                after.is_some_and(|it| it.wrapper().is_some()) && options.as_ref().is_none_or(has_a_tree);
            if before.is_among(only) && (is_changed || includes_unchanged) && !stays {
                let hand_back =
                    HandBack::of(context, &config.location, before, options.and_then(|it| it.kept_env()));
                hand_backs.extend(
                    hand_back.filter(|new| !hand_backs.iter().any(|it| it.server.id == new.server.id)),
                );
            }
        }
    }
    hand_backs
}

fn options_of(context: &Context, location: &Location, entry: &Entry) -> Option<Options> {
    resolve_entry(&context.store, location, entry).ok().map(|it| it.in_force.options)
}

impl HandBack {
    /// `kept_env` is as its runner will be started with.
    fn of(
        context: &Context,
        location: &Location,
        entry: &Entry,
        kept_env: Option<Vec<String>>,
    ) -> Option<Self> {
        let store = store_of(entry, &context.store);
        let server = if entry.wrapper().is_some() { server_of(entry) } else { Server::named(&entry.name) };
        let was_under_lock = options_of(context, location, entry).is_some_and(|it| it.lock.is_some());
        let project = usual_folder(PinnedPackages { store: &store, server: &server }, location, entry);
        let spec = entry.filled(location, &project)?.spec.command()?.clone();
        let request = PackageRequest::of(&CommandSpec { kept_env, ..spec }).ok()??;
        let (location, entry) = (location.clone(), entry.clone());
        let owner = TreeOwner { store: &store, server: &server, is_under_lock: was_under_lock };
        let package = owner.may_have_data().then(|| owner.package_with_data(&request))?;
        let hand_back = Self { store, server, was_under_lock, location, entry, project, request, package };
        // If that cannot be told, the try says why.
        hand_back.data().has_to_be_handed_back().unwrap_or(true).then_some(hand_back)
    }

    fn data(&self) -> ServerData<'_> {
        let owner =
            TreeOwner { store: &self.store, server: &self.server, is_under_lock: self.was_under_lock };
        ServerData { owner, package: &self.package }
    }

    pub(super) fn carry_out(
        &self,
        context: &Context,
        approver: &dyn Approver,
    ) -> Result<HandedBack, Problem> {
        self.hand_back(approver).map_err(|error| {
            let Problem { cause, next } = Problem::of(&error, &context.commands);
            Problem::new(
                format!("{} will not see its data yet, which is safe in the store: {cause}", self.server),
                format!("{next}; then run this again"),
            )
        })
    }

    fn hand_back(&self, approver: &dyn Approver) -> Result<HandedBack, Error> {
        let Self { server, request, .. } = self;
        require_visible_settings(&self.entry, &self.project)?;
        PinnedPackages { store: &self.store, server }.denied()?.check(&request.target, None)?;
        Ok(self.data().hand_back(request, &InstallAsker::about(approver, server.handle()))?)
    }
}
