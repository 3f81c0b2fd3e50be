//! `mcp-pin prune`

use jiff::Timestamp;

use super::error::Outcome;
use super::{Context, console, values};
use crate::exit;
use crate::text::{count, when};

#[derive(clap::Args)]
pub struct Args {
    /// An age such as 90d, a date, or a date and time
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    before: Timestamp,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub fn run(context: &Context, args: Args) -> Outcome {
    console::say(format!(
        "This deletes the record of calls before {}. Decisions and pins stay.",
        when(args.before)
    ))?;
    console::confirm("Go ahead? [y/N]", args.yes)?;
    console::say(format!("Deleted {}.", count(context.store.prune_calls(args.before)? as usize, "call")))?;
    Ok(exit::OK)
}
