//! The last lines of `review`. People add servers after they have wrapped, and seldom run `doctor` again.

use super::console;
use crate::base::text::{Style, count, in_words};
use crate::clients::{ConfigSet, all_locations};
use crate::ops::audit::Coverage;
use crate::ops::{Context, Error};

/// With `only_if_any` there is no all-clear.
pub fn write(context: &Context, only_if_any: bool) -> Result<(), Error> {
    let coverage = Coverage::of(&ConfigSet::take(&all_locations(), &[]));
    let unreadable = coverage.unreadable.iter().map(|path| path.display().to_string());
    let lines = [
        ("Configs that cannot be read: ", unreadable.collect::<Vec<_>>()),
        (
            "Copied from a plugin that has since changed or is off: ",
            Vec::from_iter(coverage.stale.iter().cloned()),
        ),
        ("Unprotected: ", Vec::from_iter(coverage.unprotected.iter().cloned())),
    ];
    let lines: Vec<_> = lines.into_iter().filter(|(_, names)| !names.is_empty()).collect();
    let clients = Vec::from_iter(coverage.clients());
    console::print(|page| match lines.as_slice() {
        [] if only_if_any => {}
        [] if clients.is_empty() => page.say("No client's config here has a server."),
        [] => page.say(format!(
            "Every server in {} of {} is wrapped. Other projects' folders were not looked at.",
            count(coverage.files.iter().filter(|(_, entries)| *entries > 0).count(), "config"),
            clients.join(", ")
        )),
        lines => {
            page.blank();
            for (title, names) in lines {
                let names = in_words(names);
                let doctor = context.commands.spell("doctor");
                page.sentence(
                    "",
                    "  ",
                    &[
                        Style::Warning.of(title),
                        Style::Plain.of(format!("{names}. `{doctor}` says what to do.")),
                    ],
                );
            }
        }
    })
}
