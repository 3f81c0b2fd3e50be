//! What comes of comparing a server's surface with what is approved for it.
//!
//! [`Verdict::of`] is the one place where that is decided, whether the approval is a pin's or a team's
//! lock's. The store logs the verdict and the gate obeys it; neither judges again. A label can turn a
//! verdict from `Withholds` to `Blocks`, and never to `Matches`.

use super::{Clearance, Comparison, Grade};
use crate::surface::{Approved, Surface};

/// What a session does about a change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnDrift {
    #[default]
    Block,
    /// Goes on under the approved wording if nothing but wording changed.
    Graded,
    /// Always goes on, with what is approved and still usable.
    Withhold,
}

#[derive(Clone, Debug)]
pub enum Verdict {
    Matches(Clearance),
    /// A change waits for review, and the session goes on with approved definitions only.
    Withholds(Clearance),
    /// A change ends the session. The summary holds no text of the server's.
    Blocks {
        summary: String,
    },
}

impl Verdict {
    /// `approved` is `None` for a server that nothing is approved for yet.
    pub fn of(approved: Option<&Approved>, seen: &Surface, on_drift: OnDrift) -> Self {
        if let Some(approved) = approved.filter(|approved| approved.matches(seen)) {
            return Self::Matches(Clearance::whole(approved.clone(), seen.clone()));
        }
        let comparison = Comparison::new(approved, seen);
        let goes_on = match on_drift {
            OnDrift::Block => false,
            OnDrift::Graded => approved.is_some() && comparison.grade() != Grade::Hold,
            OnDrift::Withhold => true,
        };
        match approved {
            _ if goes_on => {
                let approved = approved.cloned().unwrap_or_else(|| Surface::default().into());
                Self::Withholds(Clearance::withholding(approved, seen.clone(), &comparison))
            }
            Some(_) => Self::Blocks { summary: comparison.headline() },
            None => Self::Blocks { summary: comparison.headline_of_first_use(seen) },
        }
    }

    pub fn is_match(&self) -> bool {
        matches!(self, Self::Matches(_))
    }

    pub fn clearance(&self) -> Option<&Clearance> {
        match self {
            Self::Matches(clearance) | Self::Withholds(clearance) => Some(clearance),
            Self::Blocks { .. } => None,
        }
    }
}
