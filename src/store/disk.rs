//! Every operation that changes a file of the store. Tests interrupt each one in turn.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime};

use fs2::FileExt;
use tempfile::NamedTempFile;

use super::StoreError;
use super::error::Result;
#[cfg(test)]
use super::tests::faults::operation;

#[cfg(not(test))]
fn operation(_name: &'static str) -> io::Result<()> {
    Ok(())
}

pub fn create_folder(path: &Path) -> Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let created = operation("create folder").and_then(|()| builder.recursive(true).create(path));
    created.map_err(StoreError::io("create", path))?;
    sync_folder_of(path)
}

/// Opens a private file to read and append, and creates it if need be.
pub fn open(path: &Path) -> Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    // Not append mode, in which Windows cannot truncate. Writers hold the write lock and seek.
    operation("open")
        .and_then(|()| options.read(true).write(true).create(true).truncate(false).open(path))
        .map_err(StoreError::io("open", path))
}

pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    if_present(fs::read(path)).map_err(StoreError::io("read", path))
}

pub fn open_to_read(path: &Path) -> Result<Option<File>> {
    if_present(File::open(path)).map_err(StoreError::io("read", path))
}

/// Empty for a folder that does not exist.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let files = fs::read_dir(folder).and_then(|files| files.map(|file| Ok(file?.path())).collect());
    Ok(if_present(files).map_err(StoreError::io("read", folder))?.unwrap_or_default())
}

/// Deletes the older files or folders in a folder, as far as it can.
pub fn keep_newest(folder: &Path, how_many: usize) {
    let mut files = files_in(folder).unwrap_or_default();
    files.sort_by_cached_key(|file| fs::metadata(file).and_then(|it| it.modified()).ok());
    for old in files.iter().rev().skip(how_many) {
        let _ = fs::remove_file(old).or_else(|_| fs::remove_dir_all(old));
    }
}

/// A file's length and the time of its last change, by which to tell that it has moved. It costs one `stat`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp(pub(super) u64, Option<SystemTime>);

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().map(|file| Self(file.len(), file.modified().ok()))
    }
}

pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Held until the file is dropped, or the process ends.
pub fn lock(path: &Path, limit: Duration) -> Result<File> {
    let file = open(path)?;
    // The pauses are added up, so that time in which this process was suspended does not count as waiting.
    let (mut waited, mut pause) = (Duration::ZERO, Duration::from_micros(200));
    loop {
        match FileExt::try_lock_exclusive(&file) {
            Ok(()) => return Ok(file),
            Err(error) if error.raw_os_error() != fs2::lock_contended_error().raw_os_error() => {
                return Err(StoreError::io("lock", path)(error));
            }
            Err(_) if waited >= limit => {
                return Err(StoreError::Busy { path: path.into(), seconds: limit.as_secs() });
            }
            Err(_) => thread::sleep(pause),
        }
        waited += pause;
        pause = (pause * 2).min(Duration::from_millis(20));
    }
}

/// Writes `bytes` at `end`, durably, or leaves the file as it was.
pub fn append(mut file: &File, path: &Path, end: u64, bytes: &[u8]) -> Result<()> {
    let written = file.seek(SeekFrom::Start(end)).and_then(|_| write(file, bytes)).and_then(|()| sync(file));
    written.map_err(StoreError::io("write", path)).inspect_err(|_| roll_back(file, end))
}

/// If this fails too, what is left is a whole entry, which counts, or a torn one, which the next writer
/// sets aside.
pub fn roll_back(file: &File, end: u64) {
    let _ = truncate(file, end);
}

pub fn truncate(file: &File, end: u64) -> io::Result<()> {
    operation("truncate").and_then(|()| file.set_len(end)).and_then(|()| sync(file))
}

/// Writes one byte, to a file that is gone again at once.
pub fn try_writing_in(folder: &Path) -> Result<()> {
    tempfile::tempfile_in(folder)
        .and_then(|file| write(&file, b"?"))
        .map_err(StoreError::io("write in", folder))
}

/// It leaves the file as it is, or absent.
pub fn try_writing_to(path: &Path) -> Result<()> {
    if_present(OpenOptions::new().write(true).open(path)).map(drop).map_err(StoreError::io("open", path))
}

pub fn sync(file: &File) -> io::Result<()> {
    operation("sync").and_then(|()| file.sync_data())
}

fn write(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    // A write that is interrupted has usually written something.
    operation("write").inspect_err(|_| drop(file.write_all(&bytes[..bytes.len() / 2])))?;
    file.write_all(bytes)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    Durably,
    /// For a file that can be rebuilt.
    AsCache,
}

/// Swaps in a private file that holds `start` and then `rest`. On an error the old one is untouched.
/// The swap itself is durable only after [`sync_folder_of`].
pub fn replace_with(path: &Path, mut start: impl Read, rest: &[u8], keep: Keep) -> Result<()> {
    let swap = move || {
        operation("create temporary")?;
        let mut temporary = NamedTempFile::new_in(folder_of(path))?;
        io::copy(&mut start, temporary.as_file_mut())?;
        // It may be the very file to be replaced, which Windows wants closed.
        drop(start);
        write(temporary.as_file(), rest)?;
        if keep == Keep::Durably {
            sync(temporary.as_file())?;
        }
        operation("rename")?;
        persist(temporary, path)
    };
    swap().map_err(StoreError::io("write", path))
}

pub fn replace(path: &Path, bytes: &[u8], keep: Keep) -> Result<()> {
    replace_with(path, io::empty(), bytes, keep)
}

/// Whether [`replace_with`] made this file. It is left only if its writer was killed.
pub fn is_temporary(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".tmp"))
}

/// A large file in the making, to take another's place. Where the system allows, it has no name until it is
/// whole, so that a kill leaves nothing behind.
pub struct Replacement {
    file: File,
    path: PathBuf,
    /// Its name until the swap. Only one process at a time may use it.
    spare: PathBuf,
}

impl Replacement {
    pub fn begin(path: &Path, spare: PathBuf) -> Result<Self> {
        let file = match operation("create temporary").and_then(|()| unnamed::create(folder_of(path))) {
            Ok(file) => file,
            Err(_) => open(&spare)?,
        };
        Ok(Self { file, path: path.into(), spare })
    }

    pub fn add_from(&mut self, mut source: &File, part: Range<u64>) -> Result<()> {
        let mut copy = || {
            operation("write")?;
            source.seek(SeekFrom::Start(part.start))?;
            io::copy(&mut source.take(part.end.saturating_sub(part.start)), &mut self.file)?;
            sync(&self.file)
        };
        copy().map_err(StoreError::io("write", &self.path))
    }

    pub fn finish(self, last: &[u8]) -> Result<()> {
        let swap = || {
            write(&self.file, last).and_then(|()| sync(&self.file))?;
            if !self.spare.exists() {
                operation("link").and_then(|()| unnamed::link(&self.file, &self.spare))?;
            }
            operation("rename").and_then(|()| despite_readers(|| fs::rename(&self.spare, &self.path)))
        };
        swap().map_err(StoreError::io("write", &self.path))?;
        sync_folder_of(&self.path)
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        let _ = remove(&self.spare);
    }
}

pub fn persist(temporary: NamedTempFile, path: &Path) -> io::Result<()> {
    // Windows marks the file as temporary until it is kept.
    let (file, from) = temporary.keep()?;
    drop(file);
    despite_readers(|| fs::rename(&from, path)).inspect_err(|_| drop(fs::remove_file(&from)))
}

pub fn remove(path: &Path) -> Result<()> {
    let removed = operation("remove").and_then(|()| if_present(despite_readers(|| fs::remove_file(path))));
    removed.map(drop).map_err(StoreError::io("remove", path))
}

pub fn sync_folder_of(path: &Path) -> Result<()> {
    let folder = folder_of(path);
    // Windows cannot open a folder this way, and journals a rename by itself.
    let sync = || if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) };
    operation("sync folder").and_then(|()| sync()).map_err(StoreError::io("sync", folder))
}

/// The time, as a file's name.
pub fn stamp() -> String {
    jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.9fZ").to_string()
}

/// A name for a copy of `file` that no earlier copy has.
pub fn stamped_name(file: &Path) -> String {
    format!("{}-{}", stamp(), file.file_name().unwrap_or_default().to_string_lossy())
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Windows refuses to replace a file while a scanner or another reader has it open.
fn despite_readers(mut change: impl FnMut() -> io::Result<()>) -> io::Result<()> {
    const ACCESS_DENIED: i32 = 5;
    const SHARING_VIOLATION: i32 = 32;
    for _ in 0..100 {
        match change() {
            Err(error)
                if cfg!(windows)
                    && matches!(error.raw_os_error(), Some(ACCESS_DENIED | SHARING_VIOLATION)) =>
            {
                thread::sleep(Duration::from_millis(20));
            }
            done => return done,
        }
    }
    change()
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    use super::{File, Path, io};

    pub fn create(folder: &Path) -> io::Result<File> {
        let file = rustix::fs::open(
            folder,
            OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC,
            Mode::RUSR | Mode::WUSR,
        )?;
        // It can be given a name only by way of `/proc`.
        std::fs::metadata(handle(&file)).map(|_| file.into())
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, handle(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn handle(file: &impl AsRawFd) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::{File, Path, io};

    pub fn create(_: &Path) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::NotFound.into())
    }
}
