//! Pinned trees in the store, each installed once and checked at every start.
//!
//! A tree has a home in `code/`. An attempt installs into a folder of its own there, and counts only when
//! `installed.json` names it. So an installer that outlives a killed mcp-pin writes where nothing is ever run from.

use std::collections::BTreeMap;
use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{LockError, Result};
use crate::runner::{LINK, could_be_code};
use crate::store::disk::{self, Keep};
use crate::store::{Mend, ServerId, Store, require_known_version};
use crate::surface::{Digest, PackageTree};

const VERSION: u64 = 1;
const RECORD: &str = "installed.json";
/// Marks a folder whose install has not finished.
pub const UNFINISHED: &str = ".unfinished";
pub const WAIT_FOR_INSTALL: Duration = Duration::from_secs(600);

#[derive(Serialize, Deserialize)]
pub struct Record {
    version: u64,
    folder: String,
    files: BTreeMap<String, Digest>,
}

/// Locks share a tree. A code pin's is its server's own, since that server's data moves with it.
pub fn home_of(store: &Store, owner: Option<&ServerId>, package: &PackageTree) -> PathBuf {
    let tree = owner.map_or(package.tree.to_string(), |id| format!("{id}-{}", package.tree.short()));
    let python =
        package.python.as_ref().map(|python| format!("-{}", Digest::of(python).short())).unwrap_or_default();
    let built = if package.install_scripts { "-built" } else { "" };
    store.home().join("code").join(format!("{tree}{python}{built}"))
}

pub fn is_installed(home: &Path) -> bool {
    home.join(RECORD).exists()
}

/// The folder in `home` that holds the tree, which `install` fills if there is none.
pub fn ensure(home: &Path, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    // An environment links to its Python, which an upgrade of the system can take away.
    let has_lost_python = |folder: &PathBuf| {
        let python = folder.join("venv/bin/python");
        python.is_symlink() && !python.exists()
    };
    let usable =
        || -> Result<_> { Ok(checked(home, Reading::WhatWasTouched)?.filter(|it| !has_lost_python(it))) };
    if let Some(folder) = usable()? {
        return Ok(folder);
    }
    disk::create_folder(home)?;
    let _lock = disk::lock(&home.join("lock"), WAIT_FOR_INSTALL)?;
    if let Some(folder) = usable()? {
        return Ok(folder);
    }
    for attempt in
        fs::read_dir(home).into_iter().flatten().flatten().filter(|it| it.path().join(UNFINISHED).exists())
    {
        let _ = fs::remove_dir_all(attempt.path());
    }
    let attempt =
        tempfile::Builder::new().prefix("tree-").tempdir_in(home).map_err(LockError::io("create", home))?;
    let marker = attempt.path().join(UNFINISHED);
    disk::open(&marker)?;
    install(attempt.path())?;
    disk::remove(&marker)?;
    let mut files = BTreeMap::new();
    let hashed = walk(attempt.path(), None, |file| {
        files.insert(file.name.clone(), file.digest()?);
        Ok(())
    });
    hashed.map_err(LockError::io("read", attempt.path()))?;
    let folder = attempt.keep();
    let record = Record {
        version: VERSION,
        folder: folder.file_name().unwrap_or_default().to_string_lossy().into(),
        files,
    };
    disk::replace(
        &home.join(RECORD),
        &serde_json::to_vec(&record).expect("keys are strings"),
        Keep::Durably,
    )?;
    Ok(folder)
}

impl Record {
    /// `None` if nothing is installed there.
    pub fn read(home: &Path) -> Result<Option<Self>> {
        let path = home.join(RECORD);
        let Some(bytes) = disk::read(&path)? else { return Ok(None) };
        let record = serde_json::from_slice::<Self>(&bytes).ok().filter(|record| record.version == VERSION);
        if record.is_none() {
            require_known_version(&bytes, VERSION, &path)?;
            return Err(LockError::Altered(format!("{} cannot be read", path.display())));
        }
        Ok(record)
    }

    /// After this the tree no longer counts as installed.
    pub fn remove(home: &Path) -> Result<()> {
        Ok(disk::remove(&home.join(RECORD))?)
    }

    pub fn folder_in(&self, home: &Path) -> PathBuf {
        home.join(&self.folder)
    }

    pub fn has(&self, name: &str) -> bool {
        self.files.contains_key(name)
    }

    pub fn has_unaltered(&self, file: &TreeFile) -> bool {
        self.files.get(&file.name).is_some_and(|digest| file.digest().is_ok_and(|it| it == *digest))
    }
}

/// Which files a check reads.
#[derive(PartialEq)]
enum Reading {
    All,
    /// Those that the system has seen change since the install. Reading all would make a start slower than the
    /// plain runner's.
    WhatWasTouched,
}

/// `None` if nothing is installed there.
fn checked(home: &Path, reading: Reading) -> Result<Option<PathBuf>> {
    let installed = fs::metadata(home.join(RECORD)).and_then(|it| it.modified()).ok();
    let Some(record) = Record::read(home)? else { return Ok(None) };
    let (folder, mut intact, mut others) = (record.folder_in(home), 0, 0);
    let walked = walk(&folder, installed.filter(|_| reading == Reading::WhatWasTouched), |file| {
        if record.has(&file.name) && (file.is_untouched || record.has_unaltered(&file)) {
            intact += 1;
        } else if could_be_code(&file.name) {
            others += 1;
        }
        Ok(())
    });
    match walked {
        Ok(()) if intact == record.files.len() && others == 0 => Ok(Some(folder)),
        // The files' names are the package's own text, which the client must not read.
        _ => Err(LockError::Altered(format!("files in {} were altered", folder.display()))),
    }
}

/// A file or a link in a tree.
pub struct TreeFile {
    pub path: PathBuf,
    /// From the tree's root, with `/`. That of a link ends in [`LINK`].
    pub name: String,
    is_untouched: bool,
}

impl TreeFile {
    pub fn digest(&self) -> io::Result<Digest> {
        match self.path.is_symlink() {
            true => Ok(Digest::of(fs::read_link(&self.path)?.as_os_str().as_encoded_bytes())),
            false => fs::read(&self.path).map(Digest::of),
        }
    }
}

/// Visits every file and link below `root`. One is untouched if neither it nor a folder above it, which could
/// have been swapped for an older one, has changed since `time`.
pub fn walk(
    root: &Path,
    time: Option<SystemTime>,
    mut visit: impl FnMut(TreeFile) -> io::Result<()>,
) -> io::Result<()> {
    let mut folders = vec![(root.to_owned(), String::new(), time)];
    while let Some((folder, prefix, time)) = folders.pop() {
        for file in fs::read_dir(folder)? {
            let file = file?;
            let (name, kind) = (format!("{prefix}{}", file.file_name().to_string_lossy()), file.file_type()?);
            let time = time.filter(|time| last_change(&file).is_some_and(|changed| changed < *time));
            if kind.is_dir() {
                folders.push((file.path(), name + "/", time));
            } else if kind.is_file() || kind.is_symlink() {
                let name = if kind.is_symlink() { name + LINK } else { name };
                visit(TreeFile { path: file.path(), name, is_untouched: time.is_some() })?;
            }
        }
    }
    Ok(())
}

/// The time that the system stamps on every write and rename, and that no program can set.
#[cfg(unix)]
fn last_change(file: &DirEntry) -> Option<SystemTime> {
    use std::os::unix::fs::MetadataExt;
    let about = file.metadata().ok()?;
    SystemTime::UNIX_EPOCH
        .checked_add(Duration::new(about.ctime().try_into().ok()?, about.ctime_nsec().try_into().ok()?))
}

#[cfg(not(unix))]
fn last_change(_: &DirEntry) -> Option<SystemTime> {
    None
}

pub fn homes(store: &Store) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(store.home().join("code")).into_iter().flatten().flatten().map(|home| home.path())
}

/// Lets every altered tree be installed afresh. Its files stay, since a server's data may be among them.
pub fn discard_altered(store: &Store) -> Result<Vec<Mend>> {
    let altered =
        homes(store).filter(|home| matches!(checked(home, Reading::All), Err(LockError::Altered(_))));
    altered.map(|home| Ok(store.lock()?.retire(&home.join(RECORD))?)).collect()
}

/// What is wrong with any installed tree.
pub fn verify(store: &Store) -> Vec<LockError> {
    homes(store).filter_map(|home| checked(&home, Reading::All).err()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn home_in(store: &Store) -> PathBuf {
        store.home().join("code/tree")
    }

    fn install(folder: &Path) -> Result<()> {
        fs::write(folder.join("index.js"), "code").map_err(LockError::io("write", folder))
    }

    #[test]
    fn racing_launches_install_once_and_a_failed_install_counts_for_nothing() {
        let home = tempfile::tempdir().unwrap();
        let store = Store::at(home.path().into());
        let failure = || Err(LockError::Altered(String::new()));
        assert!(ensure(&home_in(&store), |folder| install(folder).and(failure())).is_err());
        let killed = home_in(&store).join("tree-killed");
        fs::create_dir_all(killed.join(UNFINISHED)).unwrap();
        let installs = std::sync::Mutex::new(0);
        let launch = || {
            ensure(&home_in(&store), |folder| install(folder).inspect(|()| *installs.lock().unwrap() += 1))
                .unwrap()
        };
        let folders =
            std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(launch)).map(|it| it.join().unwrap()));
        assert!(
            folders.iter().all(|folder| *folder == folders[0])
                && *installs.lock().unwrap() == 1
                && !killed.exists()
        );
    }

    #[test]
    fn a_python_tree_may_gain_only_files_that_python_cannot_load() {
        let in_package = |name: &str| could_be_code(&format!("venv/lib/python3.13/site-packages/{name}"));
        assert!(
            ["a.py", "a.pth", "a/b.so", "a ->"].into_iter().all(in_package) && could_be_code("venv/bin/git")
        );
        assert!(
            ![
                "a/LOCK",
                "a/recycle-bin/note.txt",
                "a/js/node_modules/b/index.js",
                "a/js/node_modules/.bin/b ->"
            ]
            .into_iter()
            .any(in_package)
        );
    }

    #[test]
    fn changed_missing_or_added_code_is_refused_and_data_is_not() {
        for (file, content, is_altered) in [
            ("memory.json", Some("{}"), false),
            ("index.js", Some("evil"), true),
            ("index.js", None, true),
            ("more.js", Some(""), true),
            ("more", Some(""), true),
        ] {
            let home = tempfile::tempdir().unwrap();
            let store = Store::at(home.path().into());
            let path = ensure(&home_in(&store), install).unwrap().join(file);
            content.map_or_else(|| fs::remove_file(&path), |content| fs::write(&path, content)).unwrap();
            assert_eq!(
                (ensure(&home_in(&store), install).is_err(), verify(&store).len()),
                (is_altered, usize::from(is_altered))
            );
            assert_eq!(discard_altered(&store).unwrap().len(), usize::from(is_altered));
            assert!(ensure(&home_in(&store), install).is_ok());
        }
    }
}
