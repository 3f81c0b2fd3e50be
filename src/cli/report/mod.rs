//! `mcp-pin report`

mod html;
mod pack;

use std::path::PathBuf;

use super::error::{Error, Outcome};
use super::values::Configs;
use super::{Context, console};
use crate::exit;
use crate::inventory::Inventory;
use crate::text::{count, readable_json};

#[derive(clap::Args)]
pub struct Args {
    /// Where to write report.json and report.html
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    configs: Configs,
}

pub fn run(context: &Context, args: Args) -> Outcome {
    let inventory = Inventory::take(&args.configs.existing()?, &context.store, &context.commands);
    let pack = pack::assemble(context, &inventory)?;
    for (name, text) in [("report.json", readable_json(&pack)), ("report.html", html::page(&pack))] {
        let path = args.folder.join(name);
        let written = std::fs::create_dir_all(&args.folder).and_then(|()| std::fs::write(&path, text));
        written.map_err(|error| {
            Error::new(format!("cannot write {}: {error}", path.display()), "name another folder")
        })?;
    }
    let gaps = count(pack["gaps"].as_array().map_or(0, Vec::len), "gap");
    console::say(format!(
        "Wrote report.html and report.json in {}. They state {gaps}.",
        args.folder.display()
    ))?;
    Ok(exit::OK)
}
