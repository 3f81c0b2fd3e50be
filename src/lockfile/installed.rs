//! Locked trees in the store, each installed once and checked at every start.
//!
//! An attempt installs into a folder of its own, and counts only when `installed.json` names it. So an
//! installer that outlives a killed mcp-pin writes where nothing is ever run from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::package::Package;
use super::{LockError, Result};
use crate::store::disk::{self, Keep};
use crate::store::{Mend, Store, require_known_version};
use crate::surface::Digest;

const VERSION: u64 = 1;
const RECORD: &str = "installed.json";
/// Marks a folder whose install has not finished.
const UNFINISHED: &str = ".unfinished";
const WAIT_FOR_INSTALL: Duration = Duration::from_secs(600);
/// A server may keep data beside its code. New files with these endings could be loaded as code.
const CODE_ENDINGS: &[&str] =
    &[".js", ".cjs", ".mjs", ".node", "package.json", ".py", ".pyc", ".pth", ".so", ".pyd", ".dll"];

#[derive(Serialize, Deserialize)]
struct Record {
    version: u64,
    folder: String,
    files: BTreeMap<String, Digest>,
}

fn home_of(store: &Store, package: &Package) -> PathBuf {
    let python =
        package.python.as_ref().map(|python| format!("-{}", Digest::of(python).short())).unwrap_or_default();
    let built = if package.install_scripts { "-built" } else { "" };
    store.home().join("code").join(format!("{}{python}{built}", package.tree))
}

pub fn is_installed(store: &Store, package: &Package) -> bool {
    home_of(store, package).join(RECORD).exists()
}

/// The folder that holds the package's tree, which `install` fills if there is none.
pub fn ensure(
    store: &Store,
    package: &Package,
    install: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let home = home_of(store, package);
    if let Some(folder) = checked(&home)? {
        return Ok(folder);
    }
    disk::create_folder(&home)?;
    let _lock = disk::lock(&home.join("lock"), WAIT_FOR_INSTALL)?;
    if let Some(folder) = checked(&home)? {
        return Ok(folder);
    }
    for attempt in
        fs::read_dir(&home).into_iter().flatten().flatten().filter(|it| it.path().join(UNFINISHED).exists())
    {
        let _ = fs::remove_dir_all(attempt.path());
    }
    let attempt =
        tempfile::Builder::new().prefix("tree-").tempdir_in(&home).map_err(LockError::io("create", &home))?;
    let marker = attempt.path().join(UNFINISHED);
    disk::open(&marker)?;
    install(attempt.path())?;
    disk::remove(&marker)?;
    let files = digests(attempt.path(), |_| true).map_err(LockError::io("read", attempt.path()))?;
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

/// `None` if nothing is installed there.
fn checked(home: &Path) -> Result<Option<PathBuf>> {
    let path = home.join(RECORD);
    let Some(bytes) = disk::read(&path)? else { return Ok(None) };
    let record = serde_json::from_slice::<Record>(&bytes).ok().filter(|record| record.version == VERSION);
    let Some(record) = record else {
        require_known_version(&bytes, VERSION, &path)?;
        return Err(LockError::Altered(format!("{} cannot be read", path.display())));
    };
    let folder = home.join(&record.folder);
    let matters = |name: &str| record.files.contains_key(name) || could_be_code(name);
    // The files' names are the package's own text, which the client must not read.
    match digests(&folder, matters) {
        Ok(found) if found == record.files => Ok(Some(folder)),
        _ => Err(LockError::Altered(format!("files in {} were altered", folder.display()))),
    }
}

/// Node loads a file with no ending, and the folders of programs are first on the server's PATH.
fn could_be_code(name: &str) -> bool {
    let (folder, file) = name.rsplit_once('/').unwrap_or(("", name));
    let is_program = ["bin", "Scripts"].iter().any(|it| folder.ends_with(it));
    is_program
        || folder.ends_with("node_modules")
        || !file.contains('.')
        || CODE_ENDINGS.iter().any(|it| file.ends_with(it))
}

fn digests(root: &Path, wanted: impl Fn(&str) -> bool) -> io::Result<BTreeMap<String, Digest>> {
    let (mut files, mut folders) = (BTreeMap::new(), vec![(root.to_owned(), String::new())]);
    while let Some((folder, prefix)) = folders.pop() {
        for file in fs::read_dir(folder)? {
            let file = file?;
            let (name, kind) = (format!("{prefix}{}", file.file_name().to_string_lossy()), file.file_type()?);
            if kind.is_dir() {
                folders.push((file.path(), name + "/"));
            } else if kind.is_symlink() {
                files.insert(
                    name + " ->",
                    Digest::of(fs::read_link(file.path())?.as_os_str().as_encoded_bytes()),
                );
            } else if kind.is_file() && wanted(&name) {
                files.insert(name, Digest::of(fs::read(file.path())?));
            }
        }
    }
    Ok(files)
}

fn homes(store: &Store) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(store.home().join("code")).into_iter().flatten().flatten().map(|home| home.path())
}

/// Lets every altered tree be installed afresh. Its files stay, since a server's data may be among them.
pub fn discard_altered(store: &Store) -> Result<Vec<Mend>> {
    let altered = homes(store).filter(|home| matches!(checked(home), Err(LockError::Altered(_))));
    altered.map(|home| Ok(store.lock()?.retire(&home.join(RECORD))?)).collect()
}

/// What is wrong with any installed tree.
pub fn verify(store: &Store) -> Vec<LockError> {
    homes(store).filter_map(|home| checked(&home).err()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lockfile::package::Installer;

    fn package() -> Package {
        let text = String::new;
        Package {
            installer: Installer::Npm,
            requested: Vec::new(),
            name: text(),
            version: text(),
            program: text(),
            python: None,
            install_scripts: false,
            tree: Digest::of(""),
        }
    }

    fn install(folder: &Path) -> Result<()> {
        fs::write(folder.join("index.js"), "code").map_err(LockError::io("write", folder))
    }

    #[test]
    fn racing_launches_install_once_and_a_failed_install_counts_for_nothing() {
        let home = tempfile::tempdir().unwrap();
        let store = Store::at(home.path().into());
        let failure = || Err(LockError::Altered(String::new()));
        assert!(ensure(&store, &package(), |folder| install(folder).and(failure())).is_err());
        let killed = home_of(&store, &package()).join("tree-killed");
        fs::create_dir_all(killed.join(UNFINISHED)).unwrap();
        let installs = std::sync::Mutex::new(0);
        let launch = || {
            ensure(&store, &package(), |folder| install(folder).inspect(|()| *installs.lock().unwrap() += 1))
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
            let path = ensure(&store, &package(), install).unwrap().join(file);
            content.map_or_else(|| fs::remove_file(&path), |content| fs::write(&path, content)).unwrap();
            assert_eq!(
                (ensure(&store, &package(), install).is_err(), verify(&store).len()),
                (is_altered, usize::from(is_altered))
            );
            assert_eq!(discard_altered(&store).unwrap().len(), usize::from(is_altered));
            assert!(ensure(&store, &package(), install).is_ok());
        }
    }
}
