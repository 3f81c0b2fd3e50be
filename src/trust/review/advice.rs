//! What a review says below the diff: what sessions do meanwhile, and which way of approving fits.

use super::Review;
use crate::base::advice::Commands;
use crate::base::text::{Page, count, shown_name};
use crate::core::change::{Comparison, Label};
use crate::core::surface::{Kind, Surface};

/// How the reader is going to answer, which decides what the advice calls each way of approving.
#[derive(Clone, Copy)]
pub enum Asked {
    AtThePrompt,
    ByCommand,
}

impl Asked {
    fn way(self, word: &str) -> String {
        match self {
            Self::AtThePrompt => format!("answer {}", &word[..1]),
            Self::ByCommand => format!("use --{word}"),
        }
    }
}

impl Review<'_> {
    /// Why this may be a second honest face of the server, and not its successor. After a plain upgrade nothing
    /// shows the approved one again, and keeping it would only let the server go back unseen.
    pub(super) fn reason_to_keep(&self) -> Option<&'static str> {
        let (pin, seen) = (self.change.pin.as_ref()?, self.change.seen.as_ref()?);
        let variants = &pin.trust().variants;
        if self.has_alarming_signal() {
            return None;
        }
        // A session that gets no prompt matches whatever the bodies have become.
        if self.history.approved_is_still_seen
            && !self.comparison.as_ref().is_some_and(Comparison::is_only_of_content)
        {
            Some("Other sessions are still shown what is approved.")
        } else if self.change.approved_before && self.is_same_version() {
            Some("These definitions were approved once before, so the server shows both by turns.")
        } else if seen.mid_session && variants.iter().all(|old| !has_same_names(&old.surface, &seen.surface))
        {
            Some("The server changed what it offers during a session, and is likely to start as before.")
        } else {
            None
        }
    }

    /// Whether approving does the same with `--keep` and without.
    fn replaces_nothing(&self) -> bool {
        let variants = self.change.pin.as_ref().map(|pin| &pin.trust().variants);
        variants.is_some_and(|variants| variants.iter().all(|old| self.change.only_adds_to(&old.surface)))
    }

    /// Whether there are approved definitions that `--keep` would keep.
    pub fn can_be_kept(&self) -> bool {
        self.change.pin.is_some() && !self.is_only_of_code()
    }

    pub fn suggests_keep(&self) -> bool {
        self.reason_to_keep().is_some() && !self.replaces_nothing()
    }

    pub fn suggests_varying(&self) -> bool {
        self.history.moved_again && self.is_same_version() && !self.can_be_live()
    }

    /// A prompt that answers with the user's own data has another answer each time.
    pub fn can_be_live(&self) -> bool {
        self.comparison.as_ref().is_some_and(|it| it.answering_otherwise().next().is_some())
    }

    pub fn suggests_live(&self) -> bool {
        // A page that has changed is nearly always a new release of it, and seldom one with live data.
        let has_prompt = |it: &Comparison| it.answering_otherwise().any(|(kind, _)| kind == Kind::Body);
        self.comparison.as_ref().is_some_and(has_prompt) && !self.is_alarming()
    }

    /// Then nothing is suggested that would approve more than this change.
    pub(super) fn has_alarming_signal(&self) -> bool {
        self.comparison.as_ref().is_some_and(Comparison::is_alarming)
    }

    /// As far as can be told. Another version accounts for other words by itself.
    fn is_same_version(&self) -> bool {
        self.history.approved_version.as_deref().zip(self.new_version()).is_none_or(|(old, new)| old == new)
    }

    pub(super) fn withheld(&self) -> impl Iterator<Item = (Kind, &str)> {
        self.comparison.iter().filter(|_| self.history.went_on).flat_map(|it| it.withheld())
    }

    fn write_meanwhile(&self, page: &mut Page) {
        let withheld: Vec<_> =
            self.withheld().map(|(kind, name)| format!("{} {}", kind.noun(), shown_name(name))).collect();
        if !withheld.is_empty() {
            page.say(format!(
                "Sessions go on. Until you approve, this is withheld: {}.",
                withheld.join(", ")
            ));
        } else if self.is_only_of_code() {
            page.say("Sessions go on from this code, and it has shown the approved definitions. Nothing on this machine tells whether it is the code that you approved those with.");
        } else if self.history.went_on && self.labels().contains(&Label::Removed) {
            page.say("Sessions go on with the approved text, and without what was removed.");
        } else if self.history.went_on {
            page.say("Sessions go on with the approved text, and nothing is withheld.");
        }
    }

    /// What happens until the change is approved, and what approving does beyond the diff.
    pub fn write_advice(&self, page: &mut Page, asked: Asked) {
        self.write_meanwhile(page);
        if self.suggests_varying() {
            page.say(format!(
                "The same fields have moved again. To let them do so without a review, {}.",
                asked.way("varying")
            ));
        }
        if self.suggests_live() {
            page.say(format!("If a prompt answers with live data, such as your own files, {}. Its answers then pass, and are not pinned.", asked.way("live")));
        }
        if self.comparison.as_ref().is_some_and(Comparison::is_only_of_content) {
            return;
        }
        if self.replaces_nothing() {
            return page
                .say("The server added this during a session. What it starts with stays approved too.");
        }
        let variants = self.change.pin.as_ref().map_or(0, |pin| pin.trust().variants.len());
        if variants > 1 && self.change.seen.is_some() {
            page.say(format!(
                "Approving replaces all {}, unless you {}.",
                count(variants, "approved variant"),
                asked.way("keep")
            ));
        }
        if let Some(reason) = self.reason_to_keep() {
            page.say(format!("{reason} To keep both approved, {}.", asked.way("keep")));
        }
    }

    /// The diff, ending with the command that approves this very change.
    pub fn write(&self, page: &mut Page, commands: &Commands) {
        self.write_diff(page);
        page.blank();
        self.write_advice(page, Asked::ByCommand);
        let approve = format!("approve {} {}", self.change.server.handle(), self.change.digest.short());
        page.say(if self.suggests_keep() {
            "To approve it in place of what is approved:"
        } else {
            "To approve this change:"
        });
        page.command(&commands.spell(&approve));
        if self.suggests_keep() {
            page.say("To approve it beside what is approved:");
            page.command(&commands.spell(&format!("{approve} --keep")));
        }
        if self.suggests_live() {
            page.say("To approve it, and any later answer:");
            page.command(&commands.spell(&format!("{approve} --live")));
        }
        if self.suggests_varying() {
            page.say("To approve it, and mark those fields as varying:");
            page.command(&commands.spell(&format!("{approve} --varying")));
        }
    }
}

fn has_same_names(one: &Surface, other: &Surface) -> bool {
    let has_names_of = |a: &Surface, b: &Surface| {
        Kind::LISTED.into_iter().all(|kind| b[kind].iter().all(|item| a[kind].has_name(item.name())))
    };
    has_names_of(one, other) && has_names_of(other, one)
}
