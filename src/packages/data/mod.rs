//! Some servers keep their data beside their code. It follows them from tree to tree, and to and from their runner.
//!
//! The tree that a server last started from has its current data. A start from another tree makes that one's data the
//! same. A place that was left may still be written to, by a session that was running or by the runner, so its data is
//! noted as it was left. What has changed there since is taken in. Where both sides have changed, both are kept.

mod folder;
mod lines;
mod moving;
mod plan;
mod preview;
mod record;
mod renamed;
mod runner;
mod transfer;

use std::path::{Path, PathBuf};

pub(super) use self::folder::Layout;
pub use self::preview::{Overlap, Preview};
pub use self::runner::{HAND_BACK_LATER, HandedBack, hand_back_later};
use super::Person;
use super::installed::TreeOwner;
use crate::store::{Server, Store, disk};

/// What the store has of one server's code, beside its installed trees.
pub fn folder_of(store: &Store, server: &Server) -> PathBuf {
    store.home().join("code.d").join(server.id.as_str())
}

/// Whether the server's data has a record of its own yet. 0.2.0 kept that in its notes.
pub fn has_record(store: &Store, server: &Server) -> bool {
    folder_of(store, server).join(record::RECORD).exists()
}

/// The data of one package under one server's name. Another package under that name is not given it.
#[derive(Clone, Copy)]
pub struct ServerData<'a> {
    pub owner: TreeOwner<'a>,
    pub package: &'a str,
}

/// The folders with data that could not be joined with the server's own. Each stays until a person deletes it.
pub fn conflicts(store: &Store, server: &Server) -> Vec<PathBuf> {
    let mut folders = disk::files_in(&conflicts_folder(&folder_of(store, server))).unwrap_or_default();
    folders.retain(|it| it.is_dir());
    folders.sort();
    folders
}

fn conflicts_folder(servers_folder: &Path) -> PathBuf {
    servers_folder.join("conflicts")
}

pub const TWO_COPIES: &str = "its data was changed in two places at once, and the copies could not be joined";

impl ServerData<'_> {
    fn folder(&self) -> PathBuf {
        folder_of(self.owner.store, self.owner.server)
    }

    fn tell_of_conflicts(&self, person: &dyn Person) {
        for folder in conflicts(self.owner.store, self.owner.server) {
            person.tell(&format!(
                "{TWO_COPIES}. It goes on with one, and both are kept: the other is in {}. Take what you need from \
                 there, and delete that folder",
                folder.display()
            ));
        }
    }
}

#[cfg(test)]
mod tests;
