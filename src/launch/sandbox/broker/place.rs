//! Where a path really leads: a folder that we hold open, and one name in it.

use std::ffi::OsString;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, Stat, openat2, readlinkat, statat};

const MAX_LINKS: usize = 40;

pub struct ResolvedPath {
    pub folder: OwnedFd,
    pub name: OsString,
    /// With no link in it, but for the name itself if that was not to be followed.
    pub path: PathBuf,
}

/// A path that names the open file for us, whatever happens to its own.
pub fn link_to(file: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// Links in `/proc` are not followed, since they would lead to our own files.
fn open_folder(path: &Path) -> Option<(OwnedFd, PathBuf)> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let folder = openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_MAGICLINKS).ok()?;
    let real = link_to(&folder).read_link().ok()?;
    Some((folder, real))
}

impl ResolvedPath {
    /// `None` if its folder is not there.
    pub fn of(mut path: PathBuf, follows: bool) -> Option<Self> {
        for _ in 0..MAX_LINKS {
            let Some((parent, name)) = path.parent().zip(path.file_name()) else {
                path = open_folder(&path).map(|(_, real)| real).filter(|real| real.file_name().is_some())?;
                continue;
            };
            let (folder, real) = open_folder(parent)?;
            match readlinkat(&folder, name, Vec::new()) {
                Ok(_) if follows && real.starts_with("/proc") => return None,
                Ok(target) if follows => path = real.join(OsString::from_vec(target.into_bytes())),
                _ => return Some(Self { folder, name: name.into(), path: real.join(name) }),
            }
        }
        None
    }

    /// `None` if nothing has that name.
    pub fn stat(&self) -> Option<Stat> {
        statat(&self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW).ok()
    }

    pub fn kind(&self) -> Option<FileType> {
        self.stat().map(|stat| FileType::from_raw_mode(stat.st_mode))
    }

    pub fn has_other_names(&self) -> bool {
        self.kind() == Some(FileType::RegularFile) && self.stat().is_some_and(|stat| stat.st_nlink > 1)
    }

    pub fn is_shared_memory(&self) -> bool {
        self.path.parent() == Some("/dev/shm".as_ref())
    }
}
