//! The person at the terminal, as an install needs them.

use crate::cli::console;
use crate::packages::{Need, Person};

#[derive(Clone, Copy)]
pub struct Asker<'a> {
    pub server: &'a str,
    /// Whether an option has allowed install scripts and builds already.
    pub is_allowed: bool,
    pub may_ask: bool,
}

impl<'a> Asker<'a> {
    /// One that only tells.
    pub fn about(server: &'a str) -> Self {
        Self { server, is_allowed: false, may_ask: false }
    }
}

impl Person for Asker<'_> {
    fn tell(&self, news: &str) {
        console::report(&format!("{}: {news}", self.server));
    }

    fn allows(&self, need: &Need) -> Option<bool> {
        let (what, question) = match need {
            Need::Scripts(packages) => (
                format!("these packages have install scripts: {}", packages.join(", ")),
                "Many servers work without them. Run them, as you and with no sandbox? [y/N]",
            ),
            Need::Build(reason) => {
                ((*reason).into(), "Build it? That runs its code, as you and with no sandbox. [y/N]")
            }
        };
        if self.is_allowed {
            self.tell(&format!("{what}; that is allowed"));
            return Some(true);
        }
        self.tell(&what);
        (self.may_ask && console::is_attended()).then(|| console::agrees(question).ok()).flatten()
    }
}
