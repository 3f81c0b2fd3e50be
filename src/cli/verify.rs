//! `mcp-pin verify`

use super::{Outcome, console};
use crate::base::advice::Problem;
use crate::base::exit;
use crate::base::text::{Page, Style, count};
use crate::core::surface::Digest;
use crate::ops::Context;
use crate::ops::audit::Integrity;
use crate::store::Verified;

#[derive(clap::Args)]
pub struct Args {
    /// Also demand the entry with this hash, as an earlier `verify` printed it
    #[arg(long, value_name = "HASH")]
    head: Option<Digest>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, args: Args) -> Outcome {
    let progress = console::progress("verifying");
    let draw = |done, total| {
        progress.set_length(total);
        progress.set_position(done);
    };
    let mut integrity = Integrity::check(&context.store, args.head, &context.commands, draw)?;
    drop(progress);
    let Integrity { verified, damage } = &mut integrity;
    let is_found = verified.wanted_at.is_some() || verified.calls.holds_wanted;
    if let Some(head) = args.head.filter(|_| !is_found && damage.is_empty()) {
        damage.push(if context.store.exists() {
            Problem::new(
                format!("{} has no entry with the hash {head}", context.store.log_path().display()),
                "if the hash came from this store, the log was cut, repaired or rewritten since: compare it with a backup",
            )
        } else {
            Problem::new(format!("nothing is stored in {}", context.store.home().display()), "check --home; if it is right, the store was deleted")
        });
    }
    if args.json {
        console::print_json(&integrity.to_json())?;
    } else if !integrity.damage.is_empty() {
        console::report_problems(&integrity.damage);
    } else if integrity.verified.entries == 0 {
        console::say(format!(
            "Nothing is stored in {}, so there is nothing to verify.",
            context.store.home().display()
        ))?;
    } else {
        console::print(|page| write_heads(page, &integrity.verified))?;
    }
    Ok(if integrity.damage.is_empty() { exit::OK } else { exit::FAILURE })
}

fn write_heads(
    page: &mut Page,
    Verified { entries, pins, head, wanted_at, calls, unfinished, .. }: &Verified,
) {
    page.say(format!(
        "The log's {} and {} are intact.",
        count(*entries as usize, "entry"),
        count(*pins, "pin")
    ));
    if let Some(seq) = wanted_at {
        page.say(format!("The hash you gave is that of entry {seq}."));
    }
    page.line(&[Style::Plain.of(format!("head {head}"))]);
    if calls.entries > 0 {
        page.say(format!("The record of calls is intact, with {}.", count(calls.entries as usize, "entry")));
        page.line(&[Style::Plain.of(format!("head of the calls {}", calls.head.hash))]);
    }
    for path in unfinished {
        page.say(format!(
            "A write to {} is under way or was cut short. The next writer sees to that.",
            path.display()
        ));
    }
}
