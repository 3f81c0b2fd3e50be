//! Puts a server's data where its runner will find it. The tree keeps its copy.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::folder::Snapshot;
use super::moving::DataMove;
use super::plan::mirror;
use super::record::{DataLocation, DataPlace, OtherCopy};
use super::{ServerData, folder_of};
use crate::launch::runner::Source;
use crate::packages::installed::{Tree, TreeOwner, home_of_tree, is_in_use, wait_until_unused};
use crate::packages::person::Nobody;
use crate::packages::{CachedRelease, JobOwner, PackageRequest, Person, Result, background};

/// The first argument by which mcp-pin knows that it is to wait for a session, and hand its last writes back.
pub const HAND_BACK_LATER: &str = "__hand-back";

pub enum HandedBack {
    Nothing,
    Done,
    /// The runner keeps no copy that lasts, so the data is only in this tree.
    NoPlace(PathBuf),
}

impl HandedBack {
    pub fn no_place(tree: &Path) -> String {
        format!(
            "its runner keeps no copy that could hold its data, so that stays with its pinned code, in {}",
            tree.display()
        )
    }
}

#[derive(Serialize, Deserialize)]
struct LaterJob {
    addressee: JobOwner,
    package: String,
}

impl TreeOwner<'_> {
    /// Whether the server may have run from a tree. It costs one `stat`.
    pub fn may_have_data(&self) -> bool {
        self.is_under_lock || folder_of(self.store, self.server).exists()
    }

    /// That package of the command's which the server has run from a tree. A git source can be any that it has.
    pub fn package_with_data(&self, request: &PackageRequest) -> String {
        let is_asked_for = |name: &str| request.packages().iter().any(|it| it.installed_name() == name);
        let mut noted = ServerData { owner: *self, package: "" }.noted_locations().unwrap_or_default();
        noted.retain(|name, _| is_asked_for(name) || request.main().source() == Source::Git);
        let best = noted.into_iter().min_by_key(|(_, location)| location.is_with_runner);
        best.map_or(request.main().installed_name().into(), |(name, _)| name)
    }
}

impl ServerData<'_> {
    /// Whether a tree has data that the runner has not been given.
    pub fn has_to_be_handed_back(&self) -> Result<bool> {
        let Some(location) = self.location(None)?.filter(|it| !it.is_with_runner) else { return Ok(false) };
        let tree = self.whole_path(&location.tree);
        let data_move = DataMove { data: *self, current: None, person: &Nobody };
        let has_data = !data_move.read(&DataPlace::Tree(location.tree), &Snapshot::new())?.files.is_empty();
        let had_data = location.others.iter().any(|it| !it.seen.is_empty());
        Ok(tree.exists()
            && (has_data || had_data || location.others.iter().any(|it| self.is_running(&it.place))))
    }

    fn is_running(&self, place: &DataPlace) -> bool {
        matches!(place, DataPlace::Tree(tree) if is_in_use(home_of_tree(&self.whole_path(tree))))
    }

    /// The runner installs what it would at its next start, since that would wipe an older copy with the data in it.
    pub fn hand_back(&self, request: &PackageRequest, person: &dyn Person) -> Result<HandedBack> {
        let Some(location) = self.location(None)? else { return Ok(HandedBack::Nothing) };
        if location.is_with_runner {
            let has_news = location.others.iter().any(OtherCopy::may_have_news);
            return if has_news { self.copy_from_runner(person) } else { Ok(()) }
                .map(|()| HandedBack::Nothing);
        }
        let is_running = self.is_running(&DataPlace::Tree(location.tree.clone()));
        let request = request.with_main(self.package);
        let outcome = match self.has_to_be_handed_back()? {
            false => self.give_to(None, person).map(|()| HandedBack::Nothing)?,
            true => match request.cached_afresh(person)?.filter(|it| it.package == self.package) {
                Some(cached) => self.give_to(Some(cached), person).map(|()| HandedBack::Done)?,
                None => HandedBack::NoPlace(self.whole_path(&location.tree)),
            },
        };
        if is_running || location.others.iter().any(|it| self.is_running(&it.place)) {
            let runners = request.cached().ok().flatten();
            let job =
                (LaterJob { addressee: JobOwner::of(self.owner), package: self.package.into() }, runners);
            person.tell("a session of it still runs; what that writes is handed over when it ends");
            background::leave(HAND_BACK_LATER, &job);
        }
        self.tell_of_conflicts(person);
        Ok(outcome)
    }

    /// The runner may be about to wipe its copy for a new release, so the store's is brought up to date.
    pub(super) fn copy_from_runner(&self, person: &dyn Person) -> Result<()> {
        let _lock = self.lock()?;
        let Some(mut location) = self.noted_location()? else { return Ok(()) };
        let Some(tree) = Tree::at(&self.whole_path(&location.tree)) else { return Ok(()) };
        DataMove { data: *self, current: Some(&tree), person }.gather(&mut location)?;
        self.save(&location)
    }

    pub(super) fn give_to(&self, runners: Option<CachedRelease>, person: &dyn Person) -> Result<()> {
        let _lock = self.lock()?;
        let Some(mut location) = self.location(None)? else { return Ok(()) };
        if let Some(cached) = runners {
            let tree = Tree::at(&self.whole_path(&location.tree));
            let data_move = DataMove { data: *self, current: tree.as_ref(), person };
            location.watch_runner(cached.clone());
            let current = data_move.gather(&mut location)?;
            let is_runners =
                |place: &DataPlace| matches!(place, DataPlace::Runner(it) if it.root == cached.root);
            if let Some(other) = location.others.iter_mut().find(|it| is_runners(&it.place)) {
                let (theirs, time) = (data_move.read(&other.place, &other.seen)?, Timestamp::now());
                data_move.carry_out(&current, &theirs, &mirror(&current, &theirs))?;
                let known = other.seen.clone().into_iter().chain(current.files).collect();
                *other = self.as_seen(other.place.clone(), &data_move.read(&other.place, &known)?, time)?;
            }
        }
        self.save(&DataLocation { is_with_runner: true, ..location })
    }
}

/// The helper's `main`. A session that runs during `unwrap` goes on writing to its tree until its client is restarted.
pub fn hand_back_later(arguments: &[OsString]) -> i32 {
    background::serve(
        HAND_BACK_LATER,
        arguments,
        |(job, runners): (LaterJob, Option<CachedRelease>)| -> Result<()> {
            let (store, server) = job.addressee.open();
            let data = ServerData { owner: job.addressee.owner(&store, &server), package: &job.package };
            let Some(location) = data.noted_location()? else { return Ok(()) };
            let trees = location
                .others
                .iter()
                .filter_map(|it| if let DataPlace::Tree(it) = &it.place { Some(it) } else { None });
            trees
                .chain([&location.tree])
                .for_each(|tree| wait_until_unused(home_of_tree(&data.whole_path(tree))));
            match data.noted_location()? {
                Some(location) if location.is_with_runner => {
                    data.give_to(runners.map(|it| it.as_it_is_now()), &Nobody)
                }
                _ => Ok(()),
            }
        },
    )
}
