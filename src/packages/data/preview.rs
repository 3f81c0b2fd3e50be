//! What a start would do with a server's data, for a person who is about to decide, and for `doctor`.

use std::path::{Path, PathBuf};

use super::ServerData;
use super::folder::Snapshot;
use super::moving::DataMove;
use super::plan::Step;
use super::record::DataPlace;
use super::renamed::converted_files;
use super::transfer::keep_shipped_file;
use crate::packages::Result;
use crate::packages::installed::Tree;
use crate::packages::person::Nobody;

#[derive(Default)]
pub struct Preview {
    /// Pairs such as `notes.json` and `notes.db`, which a release leaves when it converts its data.
    pub converted: Vec<[PathBuf; 2]>,
    pub overlaps: Vec<Overlap>,
}

/// A file that the server has written to, and that the next tree comes with too.
pub struct Overlap {
    pub own: PathBuf,
    /// Where the release's copy is kept.
    pub shipped: PathBuf,
}

impl ServerData<'_> {
    /// Of a move to the tree in `next`.
    pub fn preview(&self, next: &Path) -> Result<Preview> {
        let tree = Tree::at(next);
        let Some(location) = self.location(tree.as_ref())? else { return Ok(Preview::default()) };
        let data_move = DataMove { data: *self, current: tree.as_ref(), person: &Nobody };
        let read = |tree: PathBuf| data_move.read(&DataPlace::Tree(tree), &Snapshot::new());
        let (from, to) = (read(location.tree)?, read(self.noted_path(next))?);
        let mut overlaps = Vec::new();
        for name in from.files.keys().filter(|it| from.is_written(it) && !to.holds(it, from.content(it))) {
            let both = from.path(name).zip(keep_shipped_file(&to, name)?);
            overlaps.extend(both.map(|(own, shipped)| Overlap { own, shipped }));
        }
        let paths = |[own, theirs]: [String; 2]| Some([to.path(&own)?, from.path(&theirs)?]);
        Ok(Preview {
            converted: converted_files(&from, &to).into_iter().filter_map(paths).collect(),
            overlaps,
        })
    }

    /// The files elsewhere that the next start will not be able to join with the server's own.
    pub fn coming_conflicts(&self) -> Result<Vec<PathBuf>> {
        let Some(mut location) = self.noted_location()? else { return Ok(Vec::new()) };
        location.others.retain(|it| it.may_have_news());
        if location.others.is_empty() {
            return Ok(Vec::new());
        }
        let (tree, mut files) = (Tree::at(&self.whole_path(&location.tree)), Vec::new());
        let data_move = DataMove { data: *self, current: tree.as_ref(), person: &Nobody };
        let current = data_move.read(&DataPlace::Tree(location.tree), &Snapshot::new())?;
        for other in &mut location.others {
            let (theirs, steps) = data_move.news_in(other, &current)?;
            let path = |step: &Step| if let Step::KeepBoth(name) = step { theirs.path(name) } else { None };
            files.extend(steps.iter().filter_map(path));
        }
        Ok(files)
    }
}
