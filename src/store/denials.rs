//! What a server's sandbox has denied lately, for a person who asks why it fails. The log is the record of that.

use std::fs::{self, File};
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::disk::{self, Keep};
use super::{Server, ServerId, Store};
use crate::core::surface::Digest;

/// How many of a server's are remembered, and for how many hours.
const MEMORY: usize = 20;
const HOURS: i64 = 7 * 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    Write,
    /// A write inside a grant, to something that runs outside the sandbox.
    Guarded,
    /// A write inside a grant, to a file that may also be elsewhere.
    Linked,
    /// A move of a folder or a link that leads to such a thing.
    Move,
    Net,
    /// An allowed name that leads to this machine.
    Detour,
    Socket,
    /// A sandbox of the server's own, such as a browser's.
    Nest,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Denial {
    pub access: Access,
    /// A real path, or a host with its port.
    pub subject: String,
}

#[derive(Serialize, Deserialize)]
pub struct RecordedDenial {
    version: u64,
    name: Option<String>,
    pub time: Timestamp,
    pub denial: Denial,
}

impl Denial {
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub fn new(access: Access, subject: impl Into<String>) -> Self {
        Self { access, subject: subject.into() }
    }
}

impl Store {
    fn denials_folder(&self) -> PathBuf {
        self.home.join("denied")
    }

    /// Says whether it is news.
    pub fn keep_denial(&self, server: &Server, denial: &Denial) -> bool {
        let folder = self.denials_folder().join(server.id.as_str());
        let path = folder.join(Digest::of(format!("{:?}{}", denial.access, denial.subject)).short());
        let is_news = disk::create_folder(&folder).is_ok() && File::create_new(&path).is_ok();
        let denied = RecordedDenial {
            version: 1,
            name: server.name.clone(),
            time: Timestamp::now(),
            denial: denial.clone(),
        };
        let _ = disk::replace(&path, &serde_json::to_vec(&denied).unwrap_or_default(), Keep::AsCache);
        disk::keep_newest(&folder, MEMORY);
        is_news
    }

    /// Each server that has any, with them in the order in which they came.
    pub fn denials(&self) -> Vec<(Server, Vec<RecordedDenial>)> {
        let of_server = |folder: PathBuf| {
            let id = ServerId::try_from(folder.file_name()?.to_str()?.to_owned()).ok()?;
            let read = |file: PathBuf| serde_json::from_slice::<RecordedDenial>(&fs::read(file).ok()?).ok();
            let is_recent = |it: &RecordedDenial| {
                it.version == 1 && Timestamp::now().duration_since(it.time).as_hours() < HOURS
            };
            let mut all: Vec<_> =
                disk::files_in(&folder).ok()?.into_iter().filter_map(read).filter(is_recent).collect();
            all.sort_by_key(|it| it.time);
            Some((Server { id, name: all.first()?.name.clone() }, all))
        };
        let folders = fs::read_dir(self.denials_folder()).into_iter().flatten().flatten();
        let mut all: Vec<_> = folders.filter_map(|it| of_server(it.path())).collect();
        all.sort_by(|a, b| a.0.name.cmp(&b.0.name));
        all
    }

    /// The lasting home of a sandboxed server. Under a lock, servers of one name in two projects are two.
    pub fn home_for(&self, id: &ServerId, project: Option<&std::path::Path>) -> PathBuf {
        let of_project =
            project.map(|it| format!("-{}", Digest::of(it.as_os_str().as_encoded_bytes()).short()));
        self.home.join("data").join(format!("{id}{}", of_project.unwrap_or_default()))
    }
}
