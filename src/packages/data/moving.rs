//! Brings a server's data into the tree that it is about to run from.

use std::path::Path;

use jiff::Timestamp;

use super::ServerData;
use super::folder::{DataFolder, Snapshot};
use super::plan::{Step, catch_up, mirror};
use super::record::{DataLocation, DataPlace, OtherCopy};
use super::transfer::Transfer;
use crate::launch::upstream::session_mark;
use crate::packages::installed::{self, Tree, home_of_tree, is_in_use, is_installed, marks_in};
use crate::packages::person::Nobody;
use crate::packages::{CachedRelease, Person, Result};

impl ServerData<'_> {
    /// For a start. `runners` gives the runner's copy. It is slow, and is called only if that may have newer data.
    pub fn bring_to(
        &self,
        tree: &Path,
        runners: impl FnOnce() -> Option<CachedRelease>,
        person: &dyn Person,
    ) -> Result<()> {
        let known = self.noted_location()?;
        let comes_from_runner = known.as_ref().is_none_or(|it| it.is_with_runner);
        let is_settled = |it: DataLocation| {
            it.tree == self.noted_path(tree) && !it.others.iter().any(OtherCopy::may_have_news)
        };
        if comes_from_runner || !known.is_some_and(is_settled) {
            self.travel(tree, comes_from_runner.then(runners).flatten(), false, person)?;
        }
        self.tell_of_conflicts(person);
        Ok(())
    }

    /// Has the first start take in another server's data. Their runner would have given both the same.
    pub fn start_from(&self, other: ServerData) -> Result<()> {
        let _lock = self.lock()?;
        let (None, Some(theirs)) = (self.noted_location()?, other.location(None)?) else { return Ok(()) };
        let others = vec![OtherCopy::unseen(DataPlace::Tree(theirs.tree))];
        // It has no tree yet, and one that does not exist gives way to the first.
        self.save(&DataLocation {
            tree: "none".into(),
            is_with_runner: theirs.is_with_runner,
            others,
            taken_until: None,
        })
    }

    /// Takes the runner's data in ahead of a start, since the runner wipes its copy when it installs a new release.
    pub fn bring_ahead(
        &self,
        tree: &Path,
        runners: Option<CachedRelease>,
        person: &dyn Person,
    ) -> Result<()> {
        self.travel(tree, runners, true, person)?;
        self.tell_of_conflicts(person);
        Ok(())
    }

    fn travel(
        &self,
        tree: &Path,
        runners: Option<CachedRelease>,
        may_runner_still_write: bool,
        person: &dyn Person,
    ) -> Result<()> {
        let (_lock, current, here) = (self.lock()?, Tree::at(tree), self.noted_path(tree));
        let fresh = || DataLocation { tree: here.clone(), ..DataLocation::default() };
        let mut location = self.location(current.as_ref())?.unwrap_or_else(fresh);
        if !self.whole_path(&location.tree).exists() {
            location.tree.clone_from(&here);
        }
        location.others.retain(|it| it.place != DataPlace::Tree(location.tree.clone()));
        runners.into_iter().for_each(|cached| location.watch_runner(cached));
        let is_a_move = location.tree != here;
        if is_a_move {
            location.watch_tree(&here);
            self.settle_code(&self.whole_path(&location.tree), tree);
        }
        let data_move = DataMove { data: *self, current: current.as_ref(), person };
        let (time, left) = (Timestamp::now(), data_move.gather(&mut location)?);
        if is_a_move {
            let arrived = data_move.read(&DataPlace::Tree(here.clone()), &Snapshot::new())?;
            data_move.carry_out(&left, &arrived, &mirror(&left, &arrived))?;
            location.others.retain(|it| it.place != DataPlace::Tree(here.clone()));
            location.others.push(self.as_seen(DataPlace::Tree(location.tree.clone()), &left, time)?);
        }
        for other in location.others.iter_mut().filter(|it| matches!(it.place, DataPlace::Runner(_))) {
            other.is_watched = may_runner_still_write;
        }
        location.others.retain(|other| other.is_watched || self.may_be_used_again(other));
        self.save(&DataLocation { tree: here, is_with_runner: false, ..location })
    }

    /// So that the files of a release that the server has installed for itself are not taken for its data.
    fn settle_code(&self, left: &Path, next: &Path) {
        let home = home_of_tree(left);
        if home != home_of_tree(next) && is_installed(home) && !is_in_use(home) {
            // Whatever is wrong with it stops only a start from there.
            let _ = installed::check(self.owner, home);
        }
    }

    fn may_be_used_again(&self, other: &OtherCopy) -> bool {
        match &other.place {
            DataPlace::Tree(tree) => {
                let tree = self.whole_path(tree);
                Tree::in_home(home_of_tree(&tree)).is_ok_and(|it| it.is_some_and(|it| it.folder == tree))
            }
            DataPlace::Runner(cached) => !other.seen.is_empty() && cached.root.exists(),
        }
    }

    /// Runs code that is only being listed, and takes away the data that it leaves in a tree that had none.
    pub fn leaving_no_data<T>(&self, tree: &Path, trial: impl FnOnce() -> T) -> Result<T> {
        let (here, read) = (self.noted_path(tree), || DataFolder::of_tree(tree, None, false));
        // If the server has run from it, a session may be writing there too.
        let has_been_used = || -> Result<bool> {
            let has_it = |it: DataLocation| it.tree == here || it.others.iter().any(|it| it.is_tree(&here));
            Ok(self.noted_location()?.is_some_and(has_it))
        };
        let is_fresh = !has_been_used()? && read()?.files.is_empty();
        let outcome = trial();
        if is_fresh {
            let _lock = self.lock()?;
            let data = read()?;
            let steps: Vec<_> = data.files.keys().cloned().map(Step::Revert).collect();
            if !has_been_used()? {
                DataMove { data: *self, current: None, person: &Nobody }.carry_out(&data, &data, &steps)?;
            }
        }
        Ok(outcome)
    }
}

impl OtherCopy {
    fn is_tree(&self, tree: &Path) -> bool {
        matches!(&self.place, DataPlace::Tree(it) if it == tree)
    }
}

impl DataLocation {
    fn watch_tree(&mut self, tree: &Path) {
        match self.others.iter_mut().find(|it| it.is_tree(tree)) {
            Some(known) => known.is_watched = true,
            None => self.others.push(OtherCopy::unseen(DataPlace::Tree(tree.into()))),
        }
    }

    pub(super) fn watch_runner(&mut self, cached: CachedRelease) {
        let same = self
            .others
            .iter_mut()
            .find(|it| matches!(&it.place, DataPlace::Runner(it) if it.root == cached.root));
        match same {
            Some(OtherCopy { place: DataPlace::Runner(known), is_watched, .. }) if known.is_still_there() => {
                *is_watched = true
            }
            Some(reinstalled) => *reinstalled = OtherCopy::unseen(DataPlace::Runner(cached)),
            None => self.others.push(OtherCopy::unseen(DataPlace::Runner(cached))),
        }
    }
}

/// One move of a server's data.
pub(super) struct DataMove<'a> {
    pub data: ServerData<'a>,
    /// The tree that this process has a claim on.
    pub current: Option<&'a Tree>,
    pub person: &'a dyn Person,
}

impl DataMove<'_> {
    pub fn read(&self, place: &DataPlace, known: &Snapshot) -> Result<DataFolder> {
        match place {
            DataPlace::Runner(cached) => {
                DataFolder::of_runner(cached, self.data.package, self.current, known)
            }
            DataPlace::Tree(tree) => {
                let tree = self.data.whole_path(tree);
                let home = home_of_tree(&tree);
                let has_a_session =
                    || session_mark::all_in(&marks_in(home)).iter().any(|it| it.ended.is_none());
                let is_ours = self.current.is_some_and(|it| it.home() == home);
                DataFolder::of_tree(&tree, self.current, is_in_use(home) && (!is_ours || has_a_session()))
            }
        }
    }

    /// The other copy's data, and what it would change in `into`.
    pub fn news_in(&self, other: &mut OtherCopy, into: &DataFolder) -> Result<(DataFolder, Vec<Step>)> {
        // The runner wipes its copy for a new release. What is gone from there was then not deleted by the server.
        if let DataPlace::Runner(cached) = &other.place
            && !cached.is_still_there()
        {
            *other = OtherCopy::unseen(DataPlace::Runner(cached.as_it_is_now()));
        }
        let theirs = self.read(&other.place, &other.seen)?;
        if matches!(&other.place, DataPlace::Tree(tree) if !self.data.whole_path(tree).exists()) {
            other.seen.clear();
        }
        let steps = catch_up(&theirs, &other.seen, into, &self.data.bases());
        Ok((theirs, steps))
    }

    /// Takes what the other copies have gained into the tree with the current data, and returns that.
    pub fn gather(&self, location: &mut DataLocation) -> Result<DataFolder> {
        let read_current = || self.read(&DataPlace::Tree(location.tree.clone()), &Snapshot::new());
        let mut current = read_current()?;
        for other in location.others.iter_mut().filter(|it| it.may_have_news()) {
            let time = Timestamp::now();
            if let (DataPlace::Runner(_), Some(until)) = (&other.place, location.taken_until)
                && other.seen.is_empty()
            {
                other.seen = self.read(&other.place, &other.seen)?.written_until(until);
            }
            let (theirs, steps) = self.news_in(other, &current)?;
            if !steps.is_empty() {
                self.carry_out(&theirs, &current, &steps)?;
                current = read_current()?;
            }
            *other = self.data.as_seen(other.place.clone(), &theirs, time)?;
        }
        Ok(current)
    }

    pub fn carry_out(&self, from: &DataFolder, to: &DataFolder, steps: &[Step]) -> Result<()> {
        Transfer { from, to, folder: &self.data.folder(), person: self.person }.carry_out(steps)
    }
}
