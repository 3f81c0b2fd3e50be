//! `mcp-pin repair`

use super::console;
use crate::base::exit;
use crate::base::text::when;
use crate::ops::{Context, Outcome};
use crate::packages::installed;
use crate::store::Mend;

pub fn run(context: &Context) -> Outcome {
    let mut mends = context.store.repair()?;
    mends.extend(installed::discard_altered(&context.store)?);
    console::print(|page| {
        mends.iter().for_each(|mend| page.say(describe(mend)));
        page.say(if mends.is_empty() { "Nothing needed repair." } else { "The store is whole again." });
    })?;
    Ok(exit::OK)
}

fn describe(mend: &Mend) -> String {
    match mend {
        Mend::SetAside { file, copy } => format!("Set {} aside as {}", file.display(), copy.display()),
        Mend::TornLine { file, copy } => {
            format!("Set the unfinished last line of {} aside as {}", file.display(), copy.display())
        }
        Mend::PinRewritten(server) => format!("{server}: wrote its pin again from the log."),
        Mend::PinRemoved(server) => {
            format!("{server}: took away a pin file that the log no longer approves.")
        }
        Mend::Restored(server, time) => {
            format!("{server}: kept the approval of {}, and logged it again.", when(*time))
        }
        Mend::MayBeIncomplete => {
            "Warning: entries and the index were both lost. Any server that `mcp-pin list` lacks \
                                  is a first use again; give it --first-use review if you had pinned it."
                .into()
        }
        Mend::KeptDisabled(server) => format!("{server}: what was disabled stays disabled."),
        Mend::KeptForgotten(server) => format!("{server}: stays forgotten."),
        Mend::NeedsReview(server) => {
            format!("{server}: its last approval cannot be told, so its next start is held for review.")
        }
    }
}
