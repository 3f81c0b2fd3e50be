//! An [`Approver`], as the install of one server's tree needs them.

use super::{Approver, Question};
use crate::packages::{InstallNeed, Person};

#[derive(Clone, Copy)]
pub struct InstallAsker<'a> {
    approver: &'a dyn Approver,
    server: &'a str,
    /// Whether an option has allowed install scripts and builds already. With `None` they are not asked about either.
    is_allowed: Option<bool>,
}

impl<'a> InstallAsker<'a> {
    /// One that only tells.
    pub fn about(approver: &'a dyn Approver, server: &'a str) -> Self {
        Self { approver, server, is_allowed: None }
    }

    /// One that asks before a package's own code runs, unless that `is_allowed` already.
    pub fn asking(self, is_allowed: bool) -> Self {
        Self { is_allowed: Some(is_allowed), ..self }
    }
}

impl Person for InstallAsker<'_> {
    fn tell(&self, news: &str) {
        self.approver.tell(&format!("{}: {news}", self.server));
    }

    fn accepts_malware(&self, warning: &str) -> bool {
        self.tell(warning);
        self.is_allowed.is_some() && self.approver.agrees(Question::InstallMalware).unwrap_or(false)
    }

    fn allows(&self, need: &InstallNeed) -> Option<bool> {
        let (what, question) = match need {
            InstallNeed::Scripts(packages) => (
                format!("these packages have install scripts: {}", packages.join(", ")),
                Question::RunInstallScripts,
            ),
            InstallNeed::Build(reason) => ((*reason).into(), Question::RunBuild),
        };
        if self.is_allowed == Some(true) {
            self.tell(&format!("{what}; that is allowed"));
            return Some(true);
        }
        self.tell(&what);
        self.is_allowed.and_then(|_| self.approver.decide(question).ok()?)
    }
}
