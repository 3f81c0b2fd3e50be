//! `mcp-pin approve`

use super::terminal::Terminal;
use super::{Outcome, console, pager, values};
use crate::base::exit;
use crate::base::text::{Page, Style, count, shown_name};
use crate::core::change::Comparison;
use crate::core::gate::OnBlock;
use crate::core::surface::Surface;
use crate::ops::audit::{locations_here, starts_of};
use crate::ops::{Approver, Context, Error, Question};
use crate::options::EffectiveOptions;
use crate::store::{ApproveOptions, Change};
use crate::trust::review::{Asked, Review};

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
    /// Let the prompts and pages that changed give any answer from now on
    #[arg(long)]
    live: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub fn run(context: &Context, args: Args) -> Outcome {
    let change = context.waiting(&args.server, args.change.as_deref())?;
    let review = Review::with_history(&change, &context.store)?;
    if args.live && !review.can_be_live() {
        return Err(Error::new(
            "this change has no prompt's answer and no page in it",
            "approve it without --live",
        ));
    }
    if args.change.is_some() {
        // One of these may have come since the digest was printed.
        console::print(|page| review.write_replaced(page))?;
    } else {
        let draw = |page: &mut Page| {
            review.write_diff(page);
            page.blank();
            if !args.keep && !args.varying && !args.live {
                review.write_advice(page, Asked::ByCommand);
            }
        };
        if args.yes { console::print(draw) } else { pager::show(draw).map(drop) }?;
        Terminal::new(args.yes).confirm(Question::Approve)?;
    }
    approve(context, &change, ApproveOptions { keep: args.keep, varying: args.varying, live: args.live })?;
    Ok(exit::OK)
}

pub fn approve(context: &Context, change: &Change, how: ApproveOptions) -> Result<(), Error> {
    let pin = context.store.lock()?.approve(&change.server, change.digest, how)?;
    let beside = if how.keep && change.pin.is_some() { ", beside what was approved" } else { "" };
    let (digest, server) = (change.digest.short(), &change.server);
    let comparison = change.comparison();
    let next = what_follows(context, change, comparison.as_ref());
    console::print(|page| {
        page.say(format!("Approved change {digest} for {server}{beside}. {next}"));
        if let Some(comparison) = comparison.filter(|_| how.live) {
            let names: Vec<_> = comparison.answering_otherwise().map(|(_, name)| shown_name(name)).collect();
            page.say(format!("Any text of {} passes from now on, and is not pinned.", names.join(", ")));
        }
        let marks = &pin.trust().varying;
        if how.varying && marks.is_empty() {
            page.say("No field is marked as varying, for the change edits none.");
        } else if how.varying {
            page.say(format!("{} may vary:", count(marks.len(), "field")));
            marks.iter().for_each(|mark| page.wrapped("  ", "    ", &[Style::Plain.of(mark.to_string())]));
        }
    })
}

/// Whether the person has to restart anything.
fn what_follows(context: &Context, change: &Change, comparison: Option<&Comparison>) -> &'static str {
    let starts = starts_of(&change.server, &locations_here(), &context.store);
    let fails = |it: &EffectiveOptions| it.options.on_block == OnBlock::Fail;
    let [added, ..] = comparison.map(Comparison::tally).unwrap_or_default();
    let instructions = |surface: &Surface| surface.instructions.clone();
    let approved = change.pin.as_ref().and_then(|pin| instructions(pin.approved().newest()));
    if starts.iter().flat_map(|it| &it.options).any(fails) {
        "Restart the server in your client."
    } else if change.seen.as_ref().is_some_and(|seen| instructions(&seen.surface) != approved) {
        "It works again with no restart. Its new instructions reach the model after your client's next start."
    } else if added > 0 {
        "It works again with no restart. Some clients list what is new only after their next start."
    } else {
        "It works again with no restart, so you need to do nothing more."
    }
}
