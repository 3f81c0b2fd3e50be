//! The settings that `wrap` recommends, added to a policy without disturbing what a person wrote there.

use std::path::{Path, PathBuf};

use toml_edit::{DocumentMut, Item, Value};

use super::policy::{Policy, read_text};
use super::{OptionsError, Setting};

pub struct Recommended {
    pub key: &'static str,
    /// `None` turns a switch on.
    value: Option<&'static str>,
    pub effect: &'static str,
}

const RECOMMENDED: [Recommended; 6] = [
    Recommended {
        key: "on-drift",
        value: Some("graded"),
        effect: "a server that was only reworded goes on, under the wording that you approved",
    },
    Recommended {
        key: "on-block",
        value: Some("pause"),
        effect: "a blocked server stays connected, and goes on as soon as you approve",
    },
    Recommended {
        key: "first-use",
        value: Some("graded"),
        effect: "a new server is held for review if its text is alarming",
    },
    Recommended {
        key: "pin-code",
        value: None,
        effect: "an npx or uvx server is installed once, and stays as it is until you run `mcp-pin upgrade`",
    },
    Recommended {
        key: "pin-prompts",
        value: None,
        effect: "a prompt is refused if its text is not the one that you approved",
    },
    Recommended {
        key: "desktop-notices",
        value: None,
        effect: "a notification tells you when a change waits",
    },
];

impl Recommended {
    pub fn value(&self) -> Value {
        self.value.map_or(true.into(), Into::into)
    }

    pub fn is_contradicted_by(&self, setting: &Setting) -> bool {
        setting.name() == self.key && setting.to_string() != self.value.unwrap_or("on")
    }
}

pub struct Recommendation {
    pub path: PathBuf,
    /// Those that the policy's defaults leave unset.
    pub additions: Vec<&'static Recommended>,
    /// `None` if there is no such file yet.
    pub old: Option<String>,
    pub new: String,
}

impl Recommendation {
    pub fn for_policy(path: &Path) -> Result<Self, OptionsError> {
        let old = read_text(path)?;
        let text = old.as_deref().unwrap_or_default();
        let set = Policy::parse(path, text)?.defaults.layer;
        let additions: Vec<_> = RECOMMENDED.iter().filter(|it| set.get(it.key).is_none()).collect();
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
        for addition in &additions {
            document["defaults"][addition.key] = Item::Value(addition.value());
        }
        let new = document.to_string();
        let new = if text.contains("\r\n") { new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new };
        Ok(Self { path: path.into(), additions, old, new })
    }
}
