//! `mcp-pin report`

use std::path::PathBuf;

use serde_json::Value;

use super::values::Configs;
use super::{Outcome, console};
use crate::base::exit;
use crate::base::paths::is_same_file;
use crate::base::text::{count, readable_json};
use crate::core::wire::strict::items;
use crate::ops::audit::Inventory;
use crate::ops::report::{html, merge, pack};
use crate::ops::{Context, Error};

#[derive(clap::Args)]
pub struct Args {
    /// Where to write report.json and report.html
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    configs: Configs,
    /// What the report calls this machine [default: its host name]
    #[arg(long, value_name = "NAME")]
    machine: Option<String>,
    /// Make one report of these machines' report.json, and not of this machine; can be repeated
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["config", "machine"])]
    merge: Vec<PathBuf>,
}

pub fn run(context: &Context, args: Args) -> Outcome {
    let (pack, page): (_, fn(&Value) -> String) = if args.merge.is_empty() {
        let inventory = Inventory::take(&args.configs.existing()?, &context.store, &context.commands);
        let machine = args.machine.unwrap_or_else(|| gethostname::gethostname().to_string_lossy().into());
        (pack::assemble(context, &inventory, &machine)?, html::of_machine)
    } else {
        if let Some(own) = args.merge.iter().find(|file| is_same_file(file, &args.folder.join("report.json")))
        {
            let cause = format!("the merged report would take the place of {}", own.display());
            return Err(Error::new(cause, "name another folder"));
        }
        let (merged, repeated) = merge::merge(&args.merge)?;
        for path in repeated {
            console::report(&format!("{} is the same as an earlier file, and counts once", path.display()));
        }
        (merged, html::of_many)
    };
    for (name, text) in [("report.json", readable_json(&pack)), ("report.html", page(&pack))] {
        let path = args.folder.join(name);
        let written = std::fs::create_dir_all(&args.folder).and_then(|()| std::fs::write(&path, text));
        written.map_err(|error| {
            Error::new(format!("cannot write {}: {error}", path.display()), "name another folder")
        })?;
    }
    let gaps = count(pack["gaps"].as_array().map_or(0, Vec::len), "gap");
    let (met, others): (Vec<_>, Vec<_>) = items(&pack["statements"]).iter().partition(|it| it["met"] == true);
    let others = Vec::from_iter(others.iter().map(|it| it["number"].to_string())).join(", ");
    let others = if others.is_empty() { others } else { format!(" Not met: {others}.") };
    console::say(format!(
        "Wrote report.html and report.json in {}. They have {} of the 4 statements met, counting what is only declared, and list {gaps} besides.{others}",
        args.folder.display(),
        met.len()
    ))?;
    Ok(exit::OK)
}
