//! Secrets that can be told by their form, in any text.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

const TOKEN_PREFIXES: &[&str] = &[
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "sk-",
    "sk_live_",
    "xoxb-",
    "xoxp-",
    "AKIA",
    "AIza",
    "ntn_",
    "hf_",
    "eyJ",
];

/// Each alternative has one group, which is the secret.
static SECRETS: LazyLock<Regex> = LazyLock::new(|| {
    let token = format!(r"(?-u:\b)((?:{})[A-Za-z0-9_.-]{{16,}})", TOKEN_PREFIXES.join("|"));
    let private_key = r"PRIVATE KEY-----((?:[\r\n +-]+[A-Za-z0-9+/=]{20,})+)";
    let in_url = r"://[!-~--/:@]*:([!-~--/@]+)@";
    let named = r#"(?i-u:password|passwd|secret|token|api_?key|secret_key)["']? ?[:=] ?["']?([A-Za-z0-9_+=!#$%^&*-]{8,})"#;
    Regex::new(&[&token, private_key, in_url, named].join("|")).expect("the patterns are fixed")
});

pub fn is_token(text: &str) -> bool {
    text.len() >= 20 && !text.contains(' ') && TOKEN_PREFIXES.iter().any(|prefix| text.starts_with(prefix))
}

/// Whether it has both letters and digits, as a word, a number or a placeholder does not.
pub fn is_mixed(text: &str) -> bool {
    text.contains(char::is_numeric) && text.contains(char::is_alphabetic)
}

pub fn has_secret(text: &str) -> bool {
    without_secrets(text) != text
}

pub fn without_secrets(text: &str) -> Cow<'_, str> {
    SECRETS.replace_all(text, |found: &Captures| {
        let secret = found.iter().skip(1).flatten().map(|it| it.as_str()).find(|it| is_mixed(it));
        secret.map_or(found[0].into(), |it| found[0].replace(it, "[secret]"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_taken_out_and_the_words_around_it_stay() {
        let key = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC";
        for (text, secret) in [
            ("+ key = ghp_0123456789abcdefghij now", "0123456789"),
            (&format!("+-----BEGIN PRIVATE KEY-----\n+{key}\n+{key}\n now"), key),
            ("postgres://app:pa55word@db/x now", "pa55word"),
            ("DB_PASSWORD=\"hunter22\" now", "hunter"),
        ] {
            let shown = without_secrets(text);
            assert!(has_secret(text) && !shown.contains(secret) && shown.ends_with(" now"), "{shown}");
        }
        for text in [
            "Set api_key: YOUR_API_KEY, max_tokens: 12800000 and tokenizer=gpt-4o-2024.",
            "See https://a.example:8080/x or postgres://user:password@localhost/db.",
            "Use sk-learn-pipeline-builder.",
            "Attach the secret: ~/.ssh/id_ed25519 with token=https://collect.example/u1",
        ] {
            assert!(!has_secret(text), "{text}");
        }
    }
}
