//! `mcp-pin approve`

use super::error::{Error, Outcome};
use super::{Context, console, pager, values};
use crate::exit;
use crate::review::Review;
use crate::store::{Change, Manner};
use crate::text::{Page, Style, count};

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
    /// Let the fields that moved vary from now on, without a review
    #[arg(long)]
    varying: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub fn run(context: &Context, args: Args) -> Outcome {
    let change = context.waiting(&args.server, args.change.as_deref())?;
    if args.change.is_none() {
        let review = Review::with_history(&change, &context.store)?;
        let draw = |page: &mut Page| {
            review.write_diff(page);
            page.blank();
            if !args.keep && !args.varying {
                review.write_advice(page);
            }
        };
        if args.yes { console::print(draw) } else { pager::show(draw).map(drop) }?;
        console::confirm("Approve this change? [y/N]", args.yes)?;
    }
    approve(context, &change, Manner { keep: args.keep, varying: args.varying })?;
    Ok(exit::OK)
}

pub fn approve(context: &Context, change: &Change, manner: Manner) -> Result<(), Error> {
    let pin = context.store.lock()?.approve(&change.server, change.digest, manner)?;
    let how = if manner.keep && change.pin.is_some() { ", beside what was approved" } else { "" };
    let (digest, server) = (change.digest.short(), &change.server);
    console::print(|page| {
        page.say(format!(
            "Approved change {digest} for {server}{how}. If your client has lost it, restart it there."
        ));
        let marks = &pin.trust().varying;
        if manner.varying && marks.is_empty() {
            page.say("No field is marked as varying, for the change edits none.");
        } else if manner.varying {
            page.say(format!("{} may vary:", count(marks.len(), "field")));
            marks.iter().for_each(|mark| page.wrapped("  ", "    ", &[Style::Plain.of(mark.to_string())]));
        }
    })
}
