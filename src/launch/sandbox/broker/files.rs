//! Opens files for the server, and notes those that it is denied.

use std::fs::File;
use std::io::{Seek, Write};
use std::os::fd::OwnedFd;
use std::path::{Component, Path};

use rustix::fs::{FileType, MemfdFlags, Mode, OFlags, fcntl_setfl, fstat, ftruncate, memfd_create, openat};
use rustix::io::Errno;

use super::Broker;
use super::call::{Answer, Call, PathArgument, status};
use super::place::ResolvedPath;
use crate::launch::sandbox::confine::BROKERS_FILE;
use crate::launch::sandbox::reach::Zone;
use crate::store::{Access, Denial};

const WRITING: OFlags = OFlags::WRONLY.union(OFlags::RDWR).union(OFlags::CREATE).union(OFlags::TRUNC);
/// Runtimes look here and do without. Telling of that would bury what matters.
const LOOKED_AT_IN_PASSING: [&str; 6] = ["/proc", "/sys", "/dev", "/run", "/var/run", "/var/cache"];
/// A program writes these to set up a sandbox of its own.
const ID_MAPS: [&str; 3] = ["setgroups", "uid_map", "gid_map"];
const MAX_GENERATIONS: usize = 16;

impl Broker {
    pub(super) fn open(&mut self, call: &Call, at: PathArgument, flags: i32, mode: i32) -> Option<Answer> {
        let flags = Some(OFlags::from_bits_retain(flags as u32)).filter(|it| !it.contains(OFlags::PATH))?;
        let (path, writes) = (call.path(at)?, flags.intersects(WRITING));
        let answer = |opened: Result<OwnedFd, Errno>| {
            let closes_on_exec = flags.contains(OFlags::CLOEXEC);
            Some(opened.map_or_else(
                |error| Answer::Done(Err(error)),
                |file| Answer::Opened { file, closes_on_exec },
            ))
        };
        if !writes {
            if let Some(text) =
                self.egress.names.file(&path).or((path == Path::new(BROKERS_FILE)).then(String::new))
            {
                return answer(in_memory(&text));
            }
            if let Some(file) = self.reach.missed_at_home(&path) {
                self.observer.denied(Denial::new(Access::Read, file.to_string_lossy()));
            }
            // Most calls end here. A link that leads out of a readable folder is denied without a word.
            if self.reach.can_read(&path) && !path.components().any(|part| part == Component::ParentDir) {
                return None;
            }
        }
        let follows = !flags.contains(OFlags::NOFOLLOW) && !flags.contains(OFlags::CREATE | OFlags::EXCL);
        let place = ResolvedPath::of(path, follows)?;
        let mode = || if flags.contains(OFlags::CREATE) { call.masked(mode) } else { Mode::empty() };
        match self.reach.zone(&place.path) {
            Zone::Own => None,
            _ if !writes && (self.reach.can_read(&place.path) || self.listed.contains(&place.path)) => None,
            // Programs fall back on a file with a name.
            _ if flags.contains(OFlags::TMPFILE) => answer(Err(Errno::OPNOTSUPP)),
            Zone::File => answer(open_plain_file(&place, flags, mode(), u64::MAX)?),
            Zone::InFolder if place.has_other_names() => self.deny(&place, true),
            Zone::InFolder | Zone::InTree => answer(open_plain_file(&place, flags, mode(), 1)?),
            _ if place.is_shared_memory() => answer(self.open_shared_memory(&place, flags, mode())?),
            _ if !writes && is_of_own_process(&place.path, call) => {
                answer(open_plain_file(&place, flags, mode(), 1)?)
            }
            _ if place.stat().is_none() && !flags.contains(OFlags::CREATE) => None,
            _ => self.deny(&place, writes),
        }
    }

    pub(super) fn run(&self, call: &Call, at: PathArgument) -> Option<Answer> {
        let path = call.path(at)?;
        // npm could install nothing into a Python server's tree, and such a server does without where there is none.
        if path.ends_with("npm") && self.reach.tree.as_ref().is_some_and(|tree| tree.join("venv").is_dir()) {
            return Some(Answer::Done(Err(Errno::NOENT)));
        }
        let place = ResolvedPath::of(path, true)
            .filter(|it| it.stat().is_some() && !self.reach.can_read(&it.path))?;
        self.deny(&place, false)
    }

    /// The kernel's answer takes no notice of Landlock. A program that is told the truth picks another folder.
    pub(super) fn may_write(&self, call: &Call, at: PathArgument) -> Option<Answer> {
        let place = ResolvedPath::of(call.path(at)?, true).filter(|it| it.stat().is_some())?;
        let is_a_folder = place.kind() == Some(FileType::Directory);
        let path = if is_a_folder { place.path.join("data.db") } else { place.path.clone() };
        let is_denied = matches!(self.reach.zone(&path), Zone::Outside | Zone::Guarded(_));
        (is_denied && !place.path.starts_with("/dev")).then(|| {
            self.deny::<()>(
                &ResolvedPath { path, name: if is_a_folder { ".".into() } else { place.name }, ..place },
                true,
            );
            Answer::Done(Err(Errno::ACCESS))
        })
    }

    pub(super) fn truncate(&self, call: &Call) -> Option<Answer> {
        let place = self.writable(
            ResolvedPath::of(call.path(PathArgument::Plain(0))?, true).filter(|it| it.stat().is_some())?,
        )?;
        let file = open_plain_file(&place, OFlags::WRONLY, Mode::empty(), 1)?;
        Some(Answer::Done(file.and_then(|file| ftruncate(file, call.long(1)))))
    }

    /// `None` unless it is ours to change the place, which in its own folders the kernel does.
    pub(super) fn writable(&self, place: ResolvedPath) -> Option<ResolvedPath> {
        match self.reach.zone(&place.path) {
            Zone::Own => None,
            Zone::InFolder | Zone::File | Zone::InTree => Some(place),
            Zone::Guarded(_) | Zone::Outside => self.deny(&place, true),
        }
    }

    /// Tells the observer, and leaves the denial itself to Landlock. It is told only of names that are on the disk or
    /// guarded, and so of none in which a server could put a secret.
    pub(super) fn deny<T>(&self, place: &ResolvedPath, writes: bool) -> Option<T> {
        let path = &place.path;
        let is_a_device = writes && place.kind() == Some(FileType::CharacterDevice) && !path.ends_with("tty");
        let is_in_passing = LOOKED_AT_IN_PASSING.iter().any(|folder| path.starts_with(folder))
            || path.iter().any(|part| part == "__pycache__")
            || self.reach.is_in_tree(path);
        // One file after another would be denied in these.
        let outermost = |name: &str| path.ancestors().filter(|it| it.ends_with(name)).last();
        let repository = outermost(".git").and_then(Path::parent);
        let (access, subject) = match self.reach.zone(path) {
            _ if writes && path.starts_with("/proc") && ID_MAPS.iter().any(|it| path.ends_with(it)) => {
                (Access::Nest, "a user namespace".into())
            }
            _ if is_a_device => (Access::Write, path.clone()),
            _ if is_in_passing => return None,
            _ if !writes => (Access::Read, outermost("node_modules").or(repository).unwrap_or(path).into()),
            Zone::Outside if let Some(repository) = repository => (Access::Write, repository.into()),
            Zone::InFolder if place.has_other_names() => (Access::Linked, path.clone()),
            Zone::Guarded(guarded) if guarded == *path && path.is_dir() => (Access::Move, guarded),
            Zone::Guarded(guarded) => (Access::Guarded, guarded),
            Zone::Outside if place.kind() != Some(FileType::RegularFile) => {
                (Access::Write, path.parent()?.into())
            }
            Zone::Outside => (Access::Write, path.clone()),
            _ => return None,
        };
        self.observer.denied(Denial::new(access, subject.to_string_lossy()));
        None
    }

    pub(super) fn owns_shared_memory(&self, place: &ResolvedPath) -> bool {
        place.is_shared_memory() && place.stat().is_some_and(|stat| self.shared.contains(&stat.st_ino))
    }

    /// It may make any that is not there, and open only what it has made.
    fn open_shared_memory(
        &mut self,
        place: &ResolvedPath,
        flags: OFlags,
        mode: Mode,
    ) -> Option<Result<OwnedFd, Errno>> {
        if self.owns_shared_memory(place) {
            return open_plain_file(place, flags, mode, u64::MAX);
        }
        let is_new = flags.contains(OFlags::CREATE) && place.stat().is_none();
        let made = is_new.then(|| open_plain_file(place, flags | OFlags::EXCL, mode, 1))??;
        self.shared.extend(made.iter().filter_map(|file| Some(fstat(file).ok()?.st_ino)));
        Some(made)
    }

    pub(super) fn remove_shared_memory(&self) {
        let all =
            std::fs::read_dir("/dev/shm").into_iter().flatten().flatten().filter(|_| !self.shared.is_empty());
        for place in
            all.filter_map(|it| ResolvedPath::of(it.path(), false)).filter(|it| self.owns_shared_memory(it))
        {
            let _ = std::fs::remove_file(place.path);
        }
    }
}

/// `None` for anything but a plain file. One with more than `max_links` names is not written, since another of those
/// could be guarded or outside.
fn open_plain_file(
    place: &ResolvedPath,
    flags: OFlags,
    mode: Mode,
    max_links: u64,
) -> Option<Result<OwnedFd, Errno>> {
    if place.kind().is_some_and(|kind| kind != FileType::RegularFile) {
        return None;
    }
    let open = || {
        // Not blocking, in case something else has taken its place by now.
        let careful = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let file = openat(&place.folder, &place.name, (flags - OFlags::TRUNC) | careful, mode)?;
        let stat = fstat(&file)?;
        #[allow(clippy::useless_conversion, reason = "its type differs between processors")]
        let has_other_names = flags.intersects(WRITING) && u64::from(stat.st_nlink) > max_links;
        if FileType::from_raw_mode(stat.st_mode) != FileType::RegularFile || has_other_names {
            return Err(Errno::ACCESS);
        }
        if flags.contains(OFlags::TRUNC) && flags.intersects(OFlags::WRONLY | OFlags::RDWR) {
            ftruncate(&file, 0)?;
        }
        fcntl_setfl(&file, flags).map(|()| file)
    };
    Some(open())
}

fn in_memory(text: &str) -> Result<OwnedFd, Errno> {
    let mut file = File::from(memfd_create("mcp-pin", MemfdFlags::CLOEXEC)?);
    file.write_all(text.as_bytes()).and_then(|()| file.rewind()).map_err(|_| Errno::IO)?;
    Ok(file.into())
}

/// Whether it is in `/proc`, and about the caller or a descendant of its. Landlock can name only the first process.
fn is_of_own_process(path: &Path, call: &Call) -> bool {
    let id = path.strip_prefix("/proc").ok().and_then(|rest| rest.iter().next()?.to_str()?.parse().ok());
    let line = std::iter::successors(id, |&id| status(id, "PPid")?.parse().ok());
    let caller = [Some(call.thread()), id.and_then(|_| call.process())];
    line.take(MAX_GENERATIONS).any(|id| caller.contains(&Some(id)))
}
