//! One server as the lock holds it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Code;
use super::spelling::{self, Form, Spelling};
use crate::clients::Entry;
use crate::runner::Target;
use crate::surface::{Approved, Digest, Kind, Surface};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Locked {
    /// These three are the entry's [`Spelling`].
    #[serde(rename = "command")]
    pub target: Target,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    pub code: Code,
    /// What a client with no capabilities is shown.
    pub bare: Surface,
    /// What a client with all of them is shown, if that differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capable: Option<Surface>,
    /// Of this server alone, so that changes to two servers merge.
    hash: Digest,
    /// False in a lock of format 1, which says nothing of skills and lets them pass.
    #[serde(skip)]
    pub knows_skills: bool,
}

impl Locked {
    pub fn new(
        name: &str,
        Spelling { target, env, cwd }: Spelling,
        code: Code,
        bare: Surface,
        capable: Surface,
    ) -> Self {
        let capable = (capable.unordered_digest() != bare.unordered_digest()).then_some(capable);
        let mut locked =
            Self { target, env, cwd, code, bare, capable, hash: Digest::default(), knows_skills: true };
        locked.hash = locked.digest(name);
        locked
    }

    fn digest(&self, name: &str) -> Digest {
        let (bare, capable) = (self.bare.digest(), self.capable.as_ref().map(Surface::digest));
        Digest::of_json(
            &json!({ "name": name, "command": self.target, "env": self.env, "cwd": self.cwd, "code": self.code, "bare": bare, "capable": capable }),
        )
    }

    pub(super) fn is_intact(&self, name: &str) -> bool {
        self.hash == self.digest(name)
    }

    pub fn spelling(&self) -> Spelling {
        Spelling { target: self.target.clone(), env: self.env.clone(), cwd: self.cwd.clone() }
    }

    pub fn hash(&self) -> Digest {
        self.hash
    }

    pub fn surfaces(&self) -> [&Surface; 2] {
        [&self.bare, self.capable.as_ref().unwrap_or(&self.bare)]
    }

    pub fn not_pinned(&self) -> BTreeSet<String> {
        let approved = self.approved();
        let mut lines = approved.not_pinned(
            (!approved.has_any(Kind::Body)).then_some("the lock was not written with pin-prompts"),
        );
        lines.extend(
            (!self.knows_skills)
                .then(|| "any skills, until `mcp-pin lock` writes the lock in its new format".into()),
        );
        lines
    }

    pub fn approved(&self) -> Approved {
        Approved::new([&self.bare].into_iter().chain(&self.capable).cloned().collect())
            .expect("there is a bare surface")
    }

    /// Whether the proxy may start this, in which a client has filled the variables in.
    pub fn allows(&self, target: &Target) -> bool {
        spelling::target_matches(&self.target, target, Form::Filled)
    }

    /// Whether this is the config's entry, apart from any secret in it.
    pub fn is_of(&self, entry: &Entry) -> bool {
        entry.target().is_some_and(|target| spelling::target_matches(&self.target, &target, Form::AsInConfig))
            && spelling::all_match(&self.env, &spelling::assignments(entry), Form::AsInConfig)
            && self.cwd == entry.cwd
    }
}
