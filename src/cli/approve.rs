//! `mcp-pin approve`

use super::error::{Error, Outcome};
use super::{Context, console, values};
use crate::exit;
use crate::review::Review;
use crate::store::Change;

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = values::SERVER_HELP)]
    server: String,
    /// The change as `review` printed it; with it, nothing is asked
    #[arg(value_parser = values::change_prefix)]
    change: Option<String>,
    /// Approve it beside what is approved, not in its place
    #[arg(long)]
    keep: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub fn run(context: &Context, args: Args) -> Outcome {
    let change = context.waiting(&args.server, args.change.as_deref())?;
    if args.change.is_none() {
        console::print(|page| {
            let review = Review::new(&change);
            review.write_diff(page);
            page.blank();
            if !args.keep {
                review.write_advice(page);
            }
        })?;
        console::confirm("Approve this change? [y/N]", args.yes)?;
    }
    approve(context, &change, args.keep)?;
    Ok(exit::OK)
}

pub fn approve(context: &Context, change: &Change, keep: bool) -> Result<(), Error> {
    context.store.lock()?.approve(&change.server, change.digest, keep)?;
    let how = if keep && change.pin.is_some() { ", beside what was approved" } else { "" };
    let (digest, server) = (change.digest.short(), &change.server);
    console::say(format!(
        "Approved change {digest} for {server}{how}. If it was blocked, restart it in your client."
    ))
}
