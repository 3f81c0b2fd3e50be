//! Reads a downloaded archive in memory. Nothing of it is written to the disk.

use std::io::{self, Cursor, Read};
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::read::MultiGzDecoder;
use zip::ZipArchive;

use super::files::{FilePlace, LARGEST_FILE, PackageFile, PackageFiles, in_tree, name_in_wheel};
use crate::core::surface::Digest;
use crate::packages::TreeRelease;
use crate::packages::installed::is_native;
use crate::packages::registry::{Archive, ArchiveKind};

/// For all the archives of one review together.
const MOST_UNPACKED: u64 = 4 << 30;
/// What each file is counted as, beside its content, so that their number has a limit too.
const COST_OF_A_FILE: u64 = 4096;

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

impl Unpacker {
    fn spend(&self, bytes: u64) -> io::Result<()> {
        let is_within = self.0.fetch_add(bytes, Ordering::Relaxed) < MOST_UNPACKED;
        if is_within { Ok(()) } else { Err(io::Error::other("it unpacks to too much")) }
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
            self.spend(COST_OF_A_FILE)?;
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

fn file_of(name: &str, content: &mut dyn Read) -> io::Result<PackageFile> {
    let mut start = Vec::new();
    content.take(LARGEST_FILE as u64 + 1).read_to_end(&mut start)?;
    let digest = Digest::of_reader(start.chain(content))?;
    let is_whole = start.len() <= LARGEST_FILE && !is_native(name, &start);
    start.truncate(if is_whole { usize::MAX } else { 1024 });
    Ok(PackageFile { digest, place: FilePlace::Memory { start: start.into(), is_whole } })
}
