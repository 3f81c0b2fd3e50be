//! Makes, moves and removes names for the server, and sets modes.

use std::path::PathBuf;

use rustix::fs::{
    AtFlags, FileType, Mode, OFlags, RenameFlags, chmod, fstat, linkat, mkdirat, open, renameat_with,
    symlinkat, unlinkat,
};
use rustix::io::Errno;

use super::Broker;
use super::call::{Answer, Call, PathArgument};
use super::place::{ResolvedPath, link_to};
use crate::launch::sandbox::reach::Zone;
use crate::store::{Access, Denial};

impl Broker {
    /// The place of a name that is to be made. Where there is one already, the kernel says that.
    fn vacant(call: &Call, at: PathArgument) -> Option<ResolvedPath> {
        ResolvedPath::of(call.path(at)?, false).filter(|place| place.stat().is_none())
    }

    fn present(call: &Call, at: PathArgument, follows: bool) -> Option<ResolvedPath> {
        ResolvedPath::of(call.path(at)?, follows).filter(|place| place.stat().is_some())
    }

    /// For a link or a folder that something guarded is behind.
    fn refuse_redirect(&self, place: &ResolvedPath) -> Option<Answer> {
        if self.reach.zone(&place.path) == Zone::InFolder && place.stat().is_some() {
            self.observer.denied(Denial::new(Access::Move, place.path.to_string_lossy()));
        }
        Some(Answer::Done(Err(Errno::ACCESS)))
    }

    pub(super) fn make_folder(&self, call: &Call, at: PathArgument) -> Option<Answer> {
        let place = Self::vacant(call, at)?;
        // To Node a name with no ending is code, unless it is a folder's.
        let is_beside_code = self.reach.zone(&place.path.join("data.db")) == Zone::InTree;
        let place = if is_beside_code { place } else { self.writable(place)? };
        let is_for_a_file =
            self.reach.zone(&place.path) == Zone::File && !self.reach.is_in_a_folder(&place.path);
        (!is_for_a_file)
            .then(|| Answer::Done(mkdirat(&place.folder, &place.name, call.masked(call.int(at.next())))))
    }

    pub(super) fn remove(&self, call: &Call, at: PathArgument, flags: i32) -> Option<Answer> {
        let place = Self::present(call, at, false)?;
        // git removes each folder above a file until one is not empty, and that is nothing to tell of.
        let is_filled = || std::fs::read_dir(&place.path).is_ok_and(|mut names| names.next().is_some());
        if flags & libc::AT_REMOVEDIR != 0 && place.kind() == Some(FileType::Directory) && is_filled() {
            return Some(Answer::Done(Err(Errno::NOTEMPTY)));
        }
        let place = if self.owns_shared_memory(&place) { place } else { self.writable(place)? };
        let is_a_way = place.kind() == Some(FileType::Symlink) && !self.reach.may_redirect(&place.path);
        if is_a_way || self.reach.folders.contains(&place.path) {
            return self.refuse_redirect(&place);
        }
        Some(Answer::Done(unlinkat(&place.folder, &place.name, AtFlags::from_bits_retain(flags as u32))))
    }

    /// The two ends of a move or a link. The server could swap what is in its own folders while we look, so between
    /// those and a grant it has to copy, as between two disks.
    fn both(
        &self,
        from: ResolvedPath,
        to: ResolvedPath,
    ) -> Option<Result<(ResolvedPath, ResolvedPath), Errno>> {
        match [&from, &to].map(|place| self.reach.zone(&place.path) == Zone::Own) {
            [true, true] => None,
            // A file that is granted by name is written whatever other names it has.
            [false, false] if from.has_other_names() && self.reach.zone(&to.path) == Zone::File => {
                Some(Err(Errno::ACCESS))
            }
            [false, false] => Some(Ok((self.writable(from)?, self.writable(to)?))),
            _ => Some(Err(Errno::XDEV)),
        }
    }

    pub(super) fn rename(
        &self,
        call: &Call,
        from: PathArgument,
        to: PathArgument,
        flags: i32,
    ) -> Option<Answer> {
        let (from, to) =
            match self.both(Self::present(call, from, false)?, ResolvedPath::of(call.path(to)?, false)?)? {
                Ok(ends) => ends,
                Err(error) => return Some(Answer::Done(Err(error))),
            };
        let flags = RenameFlags::from_bits_retain(flags as u32);
        if !RenameFlags::NOREPLACE.contains(flags) {
            return Some(Answer::Done(Err(Errno::INVAL)));
        }
        let reach = &self.reach;
        let is_safe = match from.kind()? {
            FileType::Directory => {
                reach.zone(&to.path) != Zone::File && reach.may_move_folder(&from.path, &to.path)
            }
            FileType::Symlink => reach.may_redirect(&from.path) && reach.may_link_at(&to.path),
            FileType::RegularFile => to.kind() != Some(FileType::Symlink) || reach.may_redirect(&to.path),
            _ => false,
        };
        if !is_safe {
            return self.refuse_redirect(&from);
        }
        Some(Answer::Done(renameat_with(&from.folder, &from.name, &to.folder, &to.name, flags)))
    }

    pub(super) fn link(
        &self,
        call: &Call,
        from: PathArgument,
        to: PathArgument,
        flags: i32,
    ) -> Option<Answer> {
        let from = Self::present(call, from, flags & libc::AT_SYMLINK_FOLLOW != 0)?;
        let to = Self::vacant(call, to).filter(|_| from.kind() == Some(FileType::RegularFile))?;
        let ends = if self.owns_shared_memory(&from) && to.is_shared_memory() {
            Ok((from, to))
        } else {
            self.both(from, to)?
        };
        let link = |(from, to): (ResolvedPath, ResolvedPath)| {
            linkat(&from.folder, &from.name, &to.folder, &to.name, AtFlags::empty())
        };
        Some(Answer::Done(ends.and_then(link)))
    }

    pub(super) fn symlink(&self, call: &Call, at: PathArgument) -> Option<Answer> {
        let (place, target) = (self.writable(Self::vacant(call, at)?)?, call.text(0)?);
        self.reach
            .may_link_at(&place.path)
            .then(|| Answer::Done(symlinkat(target, &place.folder, &place.name)))
    }

    /// `at` is `None` for a file that it has open.
    pub(super) fn set_mode(&self, call: &Call, at: Option<PathArgument>, flags: i32) -> Result<(), Errno> {
        let path: PathBuf =
            at.map_or(Some(call.link_to(call.int(0))), |at| call.path(at)).ok_or(Errno::NOENT)?;
        let follows = if flags & libc::AT_SYMLINK_NOFOLLOW == 0 { OFlags::empty() } else { OFlags::NOFOLLOW };
        let file = open(path, OFlags::PATH | OFlags::CLOEXEC | follows, Mode::empty())?;
        let (real, stat) = (link_to(&file).read_link().map_err(|_| Errno::ACCESS)?, fstat(&file)?);
        let mode = Mode::from_raw_mode(call.int(at.map_or(1, PathArgument::next)) as u32 & 0o1777);
        let place = ResolvedPath::of(real.clone(), false)
            .filter(|it| it.stat().is_some_and(|it| it.st_ino == stat.st_ino));
        let is_a_folder = FileType::from_raw_mode(stat.st_mode) == FileType::Directory;
        match (self.reach.zone(&real), place) {
            // A pipe, or a file with no name left, has nobody else to keep out.
            (_, None) if !real.is_absolute() || stat.st_nlink == 0 => Ok(()),
            _ if Mode::from_raw_mode(stat.st_mode) == mode => Ok(()),
            (_, Some(place)) if self.owns_shared_memory(&place) => chmod(link_to(&file), mode),
            (Zone::Own, _) if !real.starts_with("/dev") => chmod(link_to(&file), mode),
            (Zone::InFolder | Zone::File | Zone::InTree, _) if is_a_folder || stat.st_nlink == 1 => {
                chmod(link_to(&file), mode)
            }
            (_, place) => place.and_then(|place| self.deny(&place, true)).ok_or(Errno::PERM),
        }
    }
}
