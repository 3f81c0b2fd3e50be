//! Reads a file for `hash` and `diff`, and says what a saved listing leaves out.

use std::io::Read;
use std::path::Path;

use super::console;
use crate::base::text::decode;
use crate::core::surface::Surface;
use crate::core::wire::members;
use crate::ops::Error;
use crate::ops::saved::{Saved, SavedError};
use crate::trust::lock::{LOCK_FILE, Lock};

pub struct File<'a> {
    name: &'a Path,
    bytes: Vec<u8>,
}

impl<'a> File<'a> {
    /// `-` is stdin.
    pub fn read(path: &'a Path) -> Result<Self, Error> {
        let mut bytes = Vec::new();
        let (name, read) = match path.to_str() {
            Some("-") => (Path::new("stdin"), std::io::stdin().read_to_end(&mut bytes)),
            _ => (path, std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes))),
        };
        read.map_err(|source| SavedError::Io { path: name.into(), source })?;
        Ok(Self { name, bytes })
    }

    /// By its name too, so that a damaged one is told as a lock.
    pub fn is_a_lock(&self) -> bool {
        let has_its_members =
            |text: String| ["version", "servers"].iter().all(|it| members::find(&text, it).is_some());
        let is_so_named = self.name.file_name().is_some_and(|name| name == LOCK_FILE);
        is_so_named || decode(&self.bytes).is_ok_and(has_its_members)
    }

    /// An empty file stands for no lock, as on the side of a pull request that has none.
    pub fn lock(&self) -> Result<Lock, Error> {
        Ok(if self.bytes.trim_ascii().is_empty() {
            Lock::default()
        } else {
            Lock::parse(&self.bytes, self.name)?
        })
    }

    pub fn listing(&self) -> Result<Saved, Error> {
        let saved = Saved::parse(&self.bytes, self.name)?;
        if let Saved::SavedListing(listing) = &saved {
            for kind in &listing.unfinished {
                let (name, noun) = (self.name.display(), kind.noun());
                console::report(&format!(
                    "{name}: the last page has a `nextCursor`, so some {noun}s are missing"
                ));
            }
        }
        Ok(saved)
    }
}

/// What a listing does not speak of is taken from `rest`.
pub fn one_surface(saved: Saved, rest: Surface) -> Surface {
    match saved {
        Saved::SavedListing(listing) => listing.over(rest),
        Saved::Pin(approved) => {
            if approved.surfaces().len() > 1 {
                console::report(&format!(
                    "the pin has {} variants; this is of the newest",
                    approved.surfaces().len()
                ));
            }
            approved.newest().clone()
        }
    }
}
