//! One server as the lock holds it.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Code;
use crate::clients::secrets::{is_secret_name, secret_in_argument};
use crate::clients::variables::fills;
use crate::runner::{remote_command, remote_url};
use crate::surface::{Approved, Digest, Surface};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Locked {
    /// As the config spells it.
    pub command: Vec<String>,
    pub code: Code,
    /// What a client with no capabilities is shown.
    pub bare: Surface,
    /// What a client with all of them is shown, if that differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capable: Option<Surface>,
    /// Of this server alone, so that changes to two servers merge.
    hash: Digest,
}

impl Locked {
    pub fn new(name: &str, command: Vec<String>, code: Code, bare: Surface, capable: Surface) -> Self {
        let capable = (capable.unordered_digest() != bare.unordered_digest()).then_some(capable);
        let mut locked = Self { command, code, bare, capable, hash: Digest::default() };
        locked.hash = locked.digest(name);
        locked
    }

    fn digest(&self, name: &str) -> Digest {
        let (bare, capable) = (self.bare.digest(), self.capable.as_ref().map(Surface::digest));
        Digest::of_json(
            &json!({ "name": name, "command": self.command, "code": self.code, "bare": bare, "capable": capable }),
        )
    }

    pub(super) fn is_intact(&self, name: &str) -> bool {
        self.hash == self.digest(name)
    }

    pub fn hash(&self) -> Digest {
        self.hash
    }

    pub fn surfaces(&self) -> [&Surface; 2] {
        [&self.bare, self.capable.as_ref().unwrap_or(&self.bare)]
    }

    pub fn approved(&self) -> Approved {
        Approved::new([&self.bare].into_iter().chain(&self.capable).cloned().collect())
            .expect("there is a bare surface")
    }

    pub fn allows(&self, command: &[String]) -> bool {
        self.command.len() == command.len()
            && self.command.iter().zip(command).all(|(pattern, word)| fills(pattern, word))
    }

    /// A command as the lock may hold it: a variable stands where a secret or a variable's value was written out.
    pub fn spelling(command: &[String], env: &[(String, String)]) -> Vec<String> {
        if let Some((address, _)) = remote_url(command).and_then(|url| url.split_once('?')) {
            return Self::spelling(&remote_command(address), env)
                .into_iter()
                .zip(["", "?${hidden}"])
                .map(|(word, end)| word + end)
                .collect();
        }
        let spell = |(index, word): (usize, &String)| {
            let previous = index.checked_sub(1).map_or("", |index| &command[index]);
            let sets_variable = command[0] == "env" || matches!(previous, "-e" | "--env");
            let value = word
                .split_once('=')
                .map(|(_, value)| value)
                .filter(|it| sets_variable && !it.is_empty() && !it.contains("${"));
            let hidden =
                secret_in_argument(previous, word).or(value).map(|secret| word.replace(secret, "${hidden}"));
            let given = env.iter().filter(|(name, value)| {
                index > 0 && !value.is_empty() && (value.len() >= 8 || is_secret_name(name))
            });
            given.fold(hidden.unwrap_or_else(|| word.clone()), |word, (name, value)| {
                if value.contains("${") { word } else { word.replace(value, &format!("${{{name}}}")) }
            })
        };
        command.iter().enumerate().map(spell).collect()
    }
}
