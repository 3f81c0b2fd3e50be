//! Keeps the secrets that a server was given out of messages, pins and locks.

use super::upstream::Spec;
use crate::base::secrets::{
    is_mixed, secret_in_pair, secrets_in_environment, secrets_in_variable, secrets_within,
};
use crate::base::variables::expand;

/// The secrets that a server is started with, which it could repeat in what it says.
#[derive(Clone, Default)]
pub struct KnownSecrets(Vec<String>);

impl KnownSecrets {
    pub fn to(spec: &Spec) -> Self {
        let command = spec.target().stored_words();
        let in_arguments = command.windows(2).flat_map(|pair| secrets_within(&pair[0], &pair[1]));
        let (env, headers) = match spec {
            Spec::Command(spec) => (&spec.env, Vec::new()),
            Spec::Url(spec) => {
                let fill = |header: &String| expand(header, |name| spec.variable(name)).ok();
                (&spec.env, spec.headers.iter().filter_map(fill).collect())
            }
        };
        let in_env =
            env.iter().filter_map(|(name, value)| Some(secrets_in_variable(name.to_str()?, value.to_str()?)));
        let in_headers = headers.iter().filter_map(|header| secret_in_pair(header)).map(Into::into);
        // A short word turns up in honest text by chance, so it counts only as the password in a URL that was given.
        let values = env.iter().filter_map(|(_, value)| value.to_str());
        let given = command.iter().map(String::as_str).chain(values).collect::<Vec<_>>().join(" ");
        let telling = |secret: String| match secret.len() {
            12.. => Some(secret),
            8.. if is_mixed(&secret) => Some(secret),
            _ => Some(format!(":{secret}@")).filter(|it| given.contains(it)),
        };
        Self::default().with(in_arguments.chain(in_env.flatten()).chain(in_headers).filter_map(telling))
    }

    /// With those in our own environment, which a server inherits, or gets by a variable in its entry. Most of those
    /// are for other programs, so only one that is no word and no address counts.
    pub fn and_inherited(self) -> Self {
        self.with(secrets_in_environment().filter(|it| it.len() >= 12 && is_mixed(it) && !it.contains("://")))
    }

    fn with(mut self, secrets: impl Iterator<Item = String>) -> Self {
        self.0.extend(secrets);
        // One secret can hold another, and must be hidden whole.
        self.0.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        self
    }

    pub fn any_in(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret))
    }

    pub fn hidden_in(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text, secret| text.replace(secret, "[secret]"))
    }
}

/// A server's words without anything that is or looks like a secret, since a server can repeat one that it inherited.
pub fn fit_to_store(text: &str) -> String {
    let looks_random = |run: &&str| run.len() >= 20 && run.contains(|c: char| c.is_ascii_digit());
    let runs = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-+=".contains(c)).filter(looks_random);
    let secrets = secrets_in_environment().chain(secrets_within("", text)).chain(runs.map(Into::into));
    KnownSecrets::default().with(secrets).hidden_in(text)
}
