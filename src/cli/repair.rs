//! `mcp-pin repair`

use super::{Outcome, console};
use crate::base::exit;
use crate::base::text::when;
use crate::ops::Context;
use crate::packages::installed;
use crate::store::RepairStep;

pub fn run(context: &Context) -> Outcome {
    let mut steps_taken = context.store.repair()?;
    steps_taken.extend(installed::discard_altered(&context.store)?);
    console::print(|page| {
        steps_taken.iter().for_each(|step| page.say(describe(step)));
        page.say(if steps_taken.is_empty() { "Nothing needed repair." } else { "The store is whole again." });
    })?;
    Ok(exit::OK)
}

fn describe(step: &RepairStep) -> String {
    match step {
        RepairStep::SetAside { file, copy } => format!("Set {} aside as {}", file.display(), copy.display()),
        RepairStep::TornLine { file, copy } => {
            format!("Set the unfinished last line of {} aside as {}", file.display(), copy.display())
        }
        RepairStep::PinRewritten(server) => format!("{server}: wrote its pin again from the log."),
        RepairStep::PinRemoved(server) => {
            format!("{server}: took away a pin file that the log no longer approves.")
        }
        RepairStep::Restored(server, time) => {
            format!("{server}: kept the approval of {}, and logged it again.", when(*time))
        }
        RepairStep::MayBeIncomplete => {
            "Warning: entries and the index were both lost. Any server that `mcp-pin list` lacks \
                                  is a first use again; give it --first-use review if you had pinned it."
                .into()
        }
        RepairStep::KeptDisabled(server) => format!("{server}: what was disabled stays disabled."),
        RepairStep::KeptForgotten(server) => format!("{server}: stays forgotten."),
        RepairStep::NeedsReview(server) => {
            format!(
                "{server}: its last approval cannot be told, so it is paused at its next start, until you have reviewed it."
            )
        }
    }
}
