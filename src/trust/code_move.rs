//! The part of a proposal that moves a server to other code, and the verdict that it comes to.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::Proposal;
use crate::base::advice::Commands;
use crate::base::audience::Audience;
use crate::base::text::{Page, Span, Style, age};
use crate::core::surface::{Digest, PackageTree};
use crate::packages::inspect::CodeReview;

pub struct CodeMove {
    pub server: String,
    /// `None` for a first tree.
    pub from: Option<PackageTree>,
    pub to: PackageTree,
    pub review: CodeReview,
    pub trial: TrialState,
    /// What a person has said yes to, once only the definitions are still in question.
    pub agreed: Option<TrialState>,
    /// The configs whose entries name the old version, and would be edited.
    pub configs: Vec<PathBuf>,
    /// The command that comes to this proposal again. `None` in a `diff`, or if it takes a no to get here.
    pub again: Option<Rerun>,
}

/// A command, without the option that says what to do with its proposal.
#[derive(Clone)]
pub struct Rerun {
    pub commands: Commands,
    pub words: String,
}

impl Rerun {
    pub fn with(&self, option: &str) -> String {
        self.commands.spell(&format!("{} {option}", self.words))
    }
}

/// Whether the new code has been run to list its definitions, and if not, what a yes would let it do.
#[derive(Clone, PartialEq)]
pub enum TrialState {
    /// With a digest of what it listed.
    Listed(Digest),
    /// There are no definitions to compare with, or the code is what runs already.
    NotNeeded,
    /// Its install runs these packages' scripts, or with none a build.
    NeedsInstall(Vec<String>),
    NoSandbox,
    /// It did not list in the sandbox.
    NeedsMore,
    /// `lock` lists a server as its sessions will run it.
    AsItsSessions,
}

impl TrialState {
    pub fn is_pending(&self) -> bool {
        !matches!(self, Self::Listed(_) | Self::NotNeeded)
    }

    fn what_a_yes_does(&self) -> Option<String> {
        Some(match self {
            Self::Listed(_) | Self::NotNeeded => return None,
            Self::NeedsInstall(scripted) if scripted.is_empty() => {
                "builds it, as you and with no sandbox, and then runs it, with any secrets if need be".into()
            }
            Self::NeedsInstall(scripted) => {
                format!(
                    "goes on to the install scripts of {}, and then runs it, with any secrets if need be",
                    scripted.join(", ")
                )
            }
            Self::NoSandbox => "runs it as you, with no sandbox and none of its entry's secrets".into(),
            Self::NeedsMore => {
                "runs it as its client would, with any secrets, since it did not start in a sandbox".into()
            }
            Self::AsItsSessions => "runs it as its client would".into(),
        })
    }
}

impl CodeMove {
    pub fn is_accepted(&self) -> bool {
        self.agreed.is_some()
    }

    /// Takes note of a yes to its code.
    pub fn accept(&mut self) {
        self.agreed = Some(self.trial.clone());
    }

    pub fn is_only_of_dependencies(&self) -> bool {
        self.from.as_ref().is_some_and(|from| from.differs_only_in_dependencies(&self.to))
    }

    /// "1.0.15 -> 1.0.16"
    pub fn versions(&self) -> String {
        match &self.from {
            Some(from) if from.version != self.to.version => {
                format!("{} -> {}", from.version, self.to.version)
            }
            _ if self.is_only_of_dependencies() => format!("{}, dependencies only", self.to.version),
            Some(_) => format!("still {}", self.to.version),
            None => self.to.version.clone(),
        }
    }

    pub fn heading(&self) -> Vec<Span> {
        let published =
            self.review.published.map(|it| format!(", published {} ago", age(it))).unwrap_or_default();
        vec![
            Style::Warning.of(&self.server),
            Style::Strong.of(format!(": {} {}", self.to.name, self.versions())),
            Style::Plain.of(published),
        ]
    }

    /// What follows the definitions and the packages.
    pub(super) fn write_ending(&self, page: &mut Page) {
        if self.is_accepted() {
            return;
        }
        self.review.write_extent(page, self.again.as_ref().map(|it| it.with("--diff")).as_deref());
        if self.from.is_none() {
            page.say("It has no approved tree to be compared with, so its code was not read.");
        }
        for config in &self.configs {
            page.say(format!(
                "A yes writes {} into {}, and keeps a backup.",
                self.to.version,
                config.display()
            ));
        }
        if let Some(deed) = self.trial.what_a_yes_does() {
            page.say(format!("The verdict covers its code alone. To list its definitions, a yes {deed}."));
        }
    }

    fn digest(&self) -> String {
        let findings =
            Vec::from_iter(self.review.findings.iter().map(|it| json!([it.kind, it.package, it.value])));
        let from = self.from.as_ref().map(|it| it.tree);
        // A release that listed in the sandbox when it was shown gains nothing by failing there the next time.
        let deed = self.agreed.as_ref().unwrap_or(&self.trial).what_a_yes_does();
        Digest::of_json(&json!([
            self.server,
            from,
            self.to.tree,
            self.to.requested,
            findings,
            self.configs,
            deed
        ]))
        .short()
    }
}

impl Proposal {
    /// Why a person should look at it. Empty if the rules saw nothing.
    pub fn concerns(&self) -> Vec<String> {
        let of_code = self.code.iter().filter(|it| !it.is_accepted()).flat_map(|it| it.review.concerns());
        of_code.chain(self.signals()).collect()
    }

    fn signals(&self) -> Vec<String> {
        let labels = BTreeSet::from_iter(self.comparisons().flat_map(|it| it.labels()));
        labels.into_iter().filter(|it| it.is_signal()).map(|it| it.to_string()).collect()
    }

    /// Whether the server's own package gets a lower version, as when the one that runs is denied.
    pub fn goes_back(&self) -> bool {
        self.code.as_ref().is_some_and(|it| {
            it.from.as_ref().is_some_and(|from| it.to.installer.is_lower(&it.to.version, &from.version))
        })
    }

    pub fn is_quiet(&self) -> bool {
        self.concerns().is_empty()
    }

    /// Whether `--yes` takes it. That never edits a config.
    pub fn is_covered_by_yes(&self) -> bool {
        self.is_quiet() && self.code.iter().all(|it| it.configs.is_empty() || it.is_accepted())
    }

    /// What `--accept` takes it by: a digest of the code, and then one of the definitions if those are known.
    pub fn change(&self) -> Option<String> {
        let code = self.code.as_ref()?;
        Some(match &code.trial {
            TrialState::Listed(definitions) => code.digest() + &definitions.short(),
            _ => code.digest(),
        })
    }

    /// Definitions that were not shown with `change` are taken only if `--yes` would take them.
    pub fn is_accepted_by(&self, change: &str) -> bool {
        let Some((code, listed)) =
            self.code.as_ref().and_then(|it| Some((it, change.strip_prefix(&it.digest())?)))
        else {
            return false;
        };
        match &code.trial {
            TrialState::Listed(_) if listed.is_empty() => self.signals().is_empty(),
            TrialState::Listed(definitions) => listed == definitions.short(),
            _ => true,
        }
    }

    /// The members that `upgrade --json` and `diff --code --json` add.
    pub fn add_verdict_to(&self, server: &mut Value, audience: Audience) {
        let Some(code) = &self.code else { return };
        let review = audience.may_read(code.review.to_json()).unwrap_or_default();
        review.as_object().into_iter().flatten().for_each(|(name, value)| server[name] = value.clone());
        server["verdict"] = if self.is_quiet() { "quiet" } else { "look" }.into();
        server["signals"] = self.signals().into();
        server["codeOnly"] = code.trial.is_pending().into();
    }
}

/// One row for each proposal that moves code. Those that need a look come first.
pub fn write_verdicts(page: &mut Page, proposals: &[&Proposal]) {
    let row = |proposal: &Proposal| {
        let (code, concerns) = (proposal.code.as_ref()?, proposal.concerns());
        let extent = match &code.from {
            None => " (advisories only)",
            Some(_) if code.trial.is_pending() => " (code only)",
            Some(_) => "",
        };
        Some(vec![
            Style::Plain.of(&code.server),
            Style::Plain.of(code.versions()),
            Style::Plain
                .of(proposal.packages.as_ref().map_or("-".into(), |it| it.versions.len().to_string())),
            match concerns.is_empty() {
                true => Style::Plain.of(format!("quiet{extent}")),
                false => Style::Warning.of(format!("look: {}{extent}", concerns.join(", "))),
            },
        ])
    };
    let (quiet, others): (Vec<_>, Vec<_>) = proposals.iter().copied().partition(|it| it.is_quiet());
    let mut rows = Vec::from_iter(others.into_iter().chain(quiet).filter_map(row));
    if !rows.is_empty() {
        rows.insert(
            0,
            ["SERVER", "VERSION", "PACKAGES", "VERDICT"].map(|title| Style::Faint.of(title)).into(),
        );
        page.table(&rows);
    }
}
