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

/// Whether it has a run of letters and digits that reads as no word, number or version does.
pub fn may_be_secret(text: &str) -> bool {
    let is_random = |run: &str| {
        let switches = |is_of_sort: fn(&u8) -> bool| {
            run.as_bytes().windows(2).filter(|pair| is_of_sort(&pair[0]) != is_of_sort(&pair[1])).count()
        };
        let (to_digits, to_lower_case) = (switches(u8::is_ascii_digit), switches(u8::is_ascii_lowercase));
        match run.len() {
            0..6 => false,
            6..12 => to_digits >= 2,
            12..20 => {
                let is_of_one_sort =
                    to_lower_case == 0 && (run.len() >= 16 || run.as_bytes()[0].is_ascii_digit());
                to_digits >= 1 || to_lower_case * 2 >= run.len() || is_of_one_sort
            }
            _ => true,
        }
    };
    let is_uuid = text.len() >= 32 && text.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    let has_signs = text.contains(['!', '#', '%', '^', '&']) && text.contains(|c: char| c.is_ascii_digit());
    // As in `abcd-wxqz-ktrp-mnvb`.
    let groups: Vec<_> = text.split(['-', '_']).map(str::len).collect();
    let is_in_groups =
        groups.len() >= 3 && text.len() >= 17 && groups.iter().all(|it| *it == groups[0] && *it >= 4);
    is_uuid
        || is_in_groups
        || (has_signs && text.len() >= 8)
        || text.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random)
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
