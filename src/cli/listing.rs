//! Reads a saved listing for `hash` and `diff`, and says what it leaves out.

use std::path::Path;

use super::console;
use super::error::Error;
use crate::saved::Saved;
use crate::surface::Surface;

pub fn read(path: &Path) -> Result<Saved, Error> {
    let saved = Saved::read(path)?;
    if let Saved::SavedListing(listing) = &saved {
        for kind in &listing.unfinished {
            console::report(&format!(
                "{}: the last page has a `nextCursor`, so some {}s are missing",
                path.display(),
                kind.noun()
            ));
        }
    }
    Ok(saved)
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
