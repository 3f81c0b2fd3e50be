//! Downloads archives, and reads them in memory. Nothing of them is written to the disk.

use std::io::{self, Cursor, Read};
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::read::MultiGzDecoder;
use zip::ZipArchive;

use super::files::{FilePlace, LARGEST_FILE, PackageFile, PackageFiles, in_tree, without_records};
use crate::base::parallel::side_by_side;
use crate::core::surface::Digest;
use crate::packages::TreeRelease;
use crate::packages::installed::is_native;
use crate::packages::registry::{AT_ONCE, Answer, Archive, ArchiveKind, Registry, Unanswered};

/// For all the archives of one review together.
const MOST_UNPACKED: u64 = 4 << 30;
/// What stays in memory, for all reviews together.
const MOST_KEPT: u64 = 1 << 30;
static KEPT: AtomicU64 = AtomicU64::new(0);
/// What each file is counted as, beside its content, so that their number has a limit too.
const COST_OF_A_FILE: u64 = 4096;

pub struct Downloader<'a> {
    pub registry: Answer<&'a dyn Registry>,
    /// The hashes of the approved tree.
    pub seen_before: Vec<&'a String>,
    /// Whether an install may fall back on a package's source.
    pub may_be_built: bool,
    pub unpacker: Unpacker,
}

impl Downloader<'_> {
    /// A release can have several archives.
    pub fn download(&self, releases: &[&TreeRelease]) -> Vec<Answer<Vec<PackageFiles>>> {
        side_by_side(releases, AT_ONCE, |release| {
            if !release.is_from_registry {
                return Err(Unanswered::Failed("it does not come from a registry".into()));
            }
            let archives = self.registry.clone()?.archives(release, &self.seen_before, self.may_be_built)?;
            let unreadable = |error| Unanswered::Failed(format!("its archive cannot be read: {error}"));
            archives.iter().map(|it| self.unpacker.unpack(release, it).map_err(unreadable)).collect()
        })
    }
}

/// How many bytes have been unpacked so far.
#[derive(Default)]
pub struct Unpacker(AtomicU64);

/// Fails once the limit is passed.
struct Counted<'a, R>(R, &'a Unpacker);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1.spend(length as u64).map(|()| length)
    }
}

fn too_much() -> io::Error {
    io::Error::other("the archives unpack to too much")
}

impl Unpacker {
    fn spend(&self, bytes: u64) -> io::Result<()> {
        let is_within = self.0.fetch_add(bytes, Ordering::Relaxed) < MOST_UNPACKED;
        if is_within { Ok(()) } else { Err(too_much()) }
    }

    pub fn unpack(
        &self,
        release: &TreeRelease,
        Archive { kind, bytes }: &Archive,
    ) -> io::Result<PackageFiles> {
        let (name, version) = (release.name.clone(), release.version.clone());
        let mut package = PackageFiles {
            name,
            version,
            is_python: *kind != ArchiveKind::Npm,
            is_built: *kind == ArchiveKind::Source,
            ..Default::default()
        };
        let mut add = |path: &str, content: &mut dyn Read| {
            // npm and a build both drop an archive's top folder, whatever it is called.
            let name = match kind {
                ArchiveKind::Wheel => in_tree("".as_ref(), path).and_then(|it| name_in_wheel(&it)),
                _ => path.split_once('/').and_then(|(_, rest)| in_tree("".as_ref(), rest)),
            };
            let Some(name) = name else { return Ok(()) };
            let file = file_of(&name, content)?;
            // Installers differ in which of two files of one name they keep.
            match package.files.insert(name, file.clone()) {
                Some(earlier) if earlier.digest != file.digest => {
                    Err(io::Error::other("it has two files of one name"))
                }
                _ => Ok(()),
            }
        };
        if bytes.starts_with(b"PK") {
            let mut zip = ZipArchive::new(Cursor::new(bytes))?;
            for number in 0..zip.len() {
                let entry = zip.by_index(number)?;
                if !entry.is_dir() {
                    let path = entry.name()?.into_owned();
                    add(&path, &mut Counted(entry, self))?;
                }
            }
        } else {
            for entry in tar::Archive::new(Counted(MultiGzDecoder::new(&bytes[..]), self)).entries()? {
                let mut entry = entry?;
                if entry.header().entry_type().is_file() || entry.header().entry_type().is_contiguous() {
                    let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
                    add(&path, &mut entry)?;
                }
            }
        }
        Ok(package)
    }
}

/// Where an install puts it, from `site-packages`.
fn name_in_wheel(name: &str) -> Option<String> {
    match name.split_once('/').filter(|(folder, _)| folder.ends_with(".data")) {
        Some((_, rest)) => {
            let in_packages = ["purelib/", "platlib/"].iter().find_map(|it| rest.strip_prefix(it));
            without_records(in_packages.or(rest.split("/site-packages/").nth(1)).unwrap_or(rest))
        }
        None => without_records(name),
    }
}

fn file_of(name: &str, content: &mut dyn Read) -> io::Result<PackageFile> {
    let mut start = Vec::new();
    content.take(LARGEST_FILE as u64 + 1).read_to_end(&mut start)?;
    let digest = Digest::of_reader(start.chain(content))?;
    let is_whole = start.len() <= LARGEST_FILE && !is_native(name, &start);
    start.truncate(if is_whole { usize::MAX } else { 1024 });
    if KEPT.fetch_add(start.len() as u64 + COST_OF_A_FILE, Ordering::Relaxed) > MOST_KEPT {
        return Err(too_much());
    }
    Ok(PackageFile { digest, place: FilePlace::Memory { start: start.into(), is_whole } })
}
