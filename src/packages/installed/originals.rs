//! A zip of a tree as it was installed. From it a file is put back at once, with no registry and no install script.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::{InstalledFile, Tree};
use crate::core::surface::Digest;
use crate::launch::runner::LINK;
use crate::store::disk;

pub(super) fn path_for(tree_folder: &Path) -> PathBuf {
    tree_folder.with_extension("zip")
}

pub(super) fn keep(path: &Path, files: &[InstalledFile]) -> io::Result<()> {
    let mut zip = ZipWriter::new(BufWriter::new(File::create(path)?));
    for file in files {
        let content = file.content()?;
        let options =
            SimpleFileOptions::default().compression_level(Some(1)).large_file(content.len() >= 1 << 31);
        #[cfg(unix)]
        let options =
            options.unix_permissions(std::os::unix::fs::MetadataExt::mode(&file.path.symlink_metadata()?));
        zip.start_file(&file.name, options)?;
        zip.write_all(&content)?;
    }
    zip.finish()?.flush()
}

pub struct Originals<'a> {
    tree: &'a Tree,
    zip: ZipArchive<BufReader<File>>,
}

impl Tree {
    pub fn originals(&self) -> io::Result<Originals<'_>> {
        Ok(Originals {
            tree: self,
            zip: ZipArchive::new(BufReader::new(File::open(path_for(&self.folder))?))?,
        })
    }
}

impl Originals<'_> {
    pub fn put_back(&mut self, name: &str) -> io::Result<()> {
        let (mut original, mut content) = (self.zip.by_name(name)?, Vec::new());
        original.read_to_end(&mut content)?;
        if self.tree.record.files.get(name) != Some(&Digest::of(&content)) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let path = self.tree.folder.join(name.trim_end_matches(LINK));
        fs::create_dir_all(disk::folder_of(&path))?;
        if name.ends_with(LINK) {
            return link(&content, &path);
        }
        let mut file = NamedTempFile::new_in(disk::folder_of(&path))?;
        file.write_all(&content)?;
        #[cfg(unix)]
        if let Some(mode) = original.unix_mode() {
            file.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode))?;
        }
        file.as_file().sync_all()?;
        disk::persist(file, &path)
    }
}

#[cfg(unix)]
fn link(target: &[u8], path: &Path) -> io::Result<()> {
    use std::os::unix::ffi::OsStrExt;
    std::os::unix::fs::symlink(std::ffi::OsStr::from_bytes(target), path)
}

#[cfg(not(unix))]
fn link(_: &[u8], _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
