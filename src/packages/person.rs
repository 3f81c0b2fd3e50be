//! Whoever an install is for.

use std::io::{self, Write};

use crate::base::text::{Look, Page};

/// Why a tree cannot be installed without running its packages' own code.
pub enum InstallNeed<'a> {
    /// These packages have install scripts. Many work without them.
    Scripts(&'a [String]),
    Build(&'a str),
}

/// Is told of slow steps, and asked before a package's own code runs at its install.
pub trait Person {
    fn tell(&self, news: &str);

    /// `None` if there is nobody to ask.
    fn allows(&self, _: &InstallNeed) -> Option<bool> {
        None
    }

    /// Is told that a registry lists a package of a first tree as malware. No option answers this.
    fn accepts_malware(&self, warning: &str) -> bool {
        self.tell(warning);
        false
    }

    /// Whether this is a client, which kills a start that takes too long.
    fn is_a_client(&self) -> bool {
        false
    }
}

pub struct Nobody;

impl Person for Nobody {
    fn tell(&self, _: &str) {}
}

/// Whoever reads stderr during a start, if anyone still does.
pub struct StderrPerson {
    /// False for a server in a sandbox, since its packages' code would run outside that; and if a person has said no.
    pub allows_scripts: bool,
}

impl Person for StderrPerson {
    fn allows(&self, _: &InstallNeed) -> Option<bool> {
        self.allows_scripts.then_some(true)
    }

    fn tell(&self, news: &str) {
        let mut page = Page::new(Look::of_stderr());
        page.report(news);
        let _ = io::stderr().write_all(page.to_string().as_bytes());
    }
}
