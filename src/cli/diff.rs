//! `mcp-pin diff`

use std::path::PathBuf;

use serde_json::json;

use super::console;
use super::error::{Error, Outcome};
use super::listing::{one_surface, read};
use crate::change::Comparison;
use crate::exit;
use crate::saved::Saved;
use crate::surface::Surface;
use crate::text::Style;

#[derive(clap::Args)]
pub struct Args {
    /// A saved listing or a pin file; `-` is stdin
    old: PathBuf,
    /// The same, for the newer version
    new: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    if args.old == args.new && args.old.as_os_str() == "-" {
        return Err(Error::Usage("only one of the two files can be stdin"));
    }
    let (old, new) = (read(&args.old)?, read(&args.new)?);
    // A pin holds everything, and a saved answer only one kind.
    let (approved, rest) = match old {
        Saved::Pin(approved) => (approved.clone(), approved.newest().clone()),
        listing => (one_surface(listing, Surface::default()).into(), Surface::default()),
    };
    if let Saved::SavedListing(listing) = &new {
        for part in listing.silent_on(&rest) {
            console::report(&format!(
                "the new listing has no `{part}`, so that part of the pin was not compared"
            ));
        }
    }
    let comparison = Comparison::new(Some(&approved), &one_surface(new, rest));
    if args.json {
        console::print_json(
            &json!({ "grade": comparison.grade(), "labels": comparison.labels(), "changes": comparison.to_json() }),
        )?;
    } else if comparison.is_empty() {
        console::say("No difference.")?;
    } else {
        console::print(|page| {
            page.wrapped("", "  ", &[Style::Strong.of(comparison.headline())]);
            page.blank();
            comparison.write(page);
        })?;
    }
    Ok(if comparison.is_empty() { exit::OK } else { exit::UNAPPROVED_CHANGE })
}
