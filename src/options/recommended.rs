//! The setting that `wrap --recommended` makes, added to a policy without disturbing what a person wrote there.

use std::path::{Path, PathBuf};

use toml_edit::DocumentMut;

use super::policy::{Policy, read_text};
use super::{OptionsError, Setting};

pub struct Recommended {
    pub key: &'static str,
    pub value: &'static str,
    pub effect: &'static str,
}

pub const RECOMMENDED: Recommended = Recommended {
    key: "on-drift",
    value: "graded",
    effect: "a server that was only reworded goes on, under the wording that you approved",
};

impl Recommended {
    pub fn is_contradicted_by(&self, setting: &Setting) -> bool {
        setting.name() == self.key && setting.to_string() != self.value
    }
}

pub struct Recommendation {
    pub path: PathBuf,
    /// False if the policy's defaults have a value of their own.
    pub is_new: bool,
    /// `None` if there is no such file yet.
    pub old: Option<String>,
    pub new: String,
}

impl Recommendation {
    pub fn for_policy(path: &Path) -> Result<Self, OptionsError> {
        let old = read_text(path)?;
        let text = old.as_deref().unwrap_or_default();
        let is_new = !Policy::parse(path, text)?.defaults.layer.sets(RECOMMENDED.key);
        let mut document: DocumentMut = text.parse().unwrap_or_default();
        if !document.contains_key("defaults") {
            // As text, so that a comment at the file's end stays where it is.
            let gap = if text.is_empty() {
                ""
            } else if text.ends_with('\n') {
                "\n"
            } else {
                "\n\n"
            };
            document = format!("{text}{gap}[defaults]\n").parse().unwrap_or(document);
        }
        if is_new {
            document["defaults"][RECOMMENDED.key] = toml_edit::value(RECOMMENDED.value);
        }
        let new = document.to_string();
        let new = if text.contains("\r\n") { new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new };
        Ok(Self { path: path.into(), is_new, old, new })
    }
}
