//! Text in an argument that may be a secret, though no name or prefix says so. A lock keeps only its digest.
//!
//! Unlike a secret that is known for one, it may as well be an id that matters, so it still has to match.

use std::ops::Range;

use crate::base::secrets::may_be_secret;
use crate::base::variables;
use crate::core::surface::Digest;
use crate::core::wire::scan::span;

const MARK: &str = "${digest:";
/// Folders have generated names, and a secret that starts like a path has a long piece.
const LONG_IN_A_PATH: usize = 20;

/// `word` with a digest in the place of each such text. Its variables stay.
pub fn digested(word: &str) -> String {
    let mut texts: Vec<Range<usize>> = Vec::new();
    let mut done = 0;
    for variable in variables::spans(word).chain(std::iter::once(word.len()..word.len())) {
        let tokens = word[done..variable.start].split(|c: char| c.is_whitespace() || "\"'{}[],;".contains(c));
        texts.extend(tokens.flat_map(doubtful_parts).map(|part| span(word, part)));
        done = variable.end;
    }
    let mut digested = word.to_owned();
    for text in texts.into_iter().rev() {
        let mark = format!("{MARK}{}:{}}}", text.len(), Digest::of(&word[text.clone()]).short());
        digested.replace_range(text, &mark);
    }
    digested
}

pub fn may_hold_secret(word: &str) -> bool {
    digested(word) != word
}

/// `pattern` with the text of `word` that each digest stands for. `None` if `word` has no such text.
pub fn restored(pattern: &str, word: &str) -> Option<String> {
    let mut parts = pattern.split(MARK);
    let mut restored = parts.next()?.to_owned();
    for part in parts {
        let ((length, digest), rest) =
            part.split_once('}').and_then(|(it, rest)| Some((it.split_once(':')?, rest)))?;
        let length: usize = length.parse().ok()?;
        let mut candidates = (0..word.len()).filter_map(|start| word.get(start..start.checked_add(length)?));
        let text = candidates.find(|it| Digest::of(it).short() == digest)?;
        // A variable in there would match anything.
        restored.extend([Some(text).filter(|it| variables::spans(it).next().is_none())?, rest]);
    }
    Some(restored)
}

fn doubtful_parts(token: &str) -> Vec<&str> {
    if let Some((before, address)) = token.split_once("://") {
        // The host stays, since it says where the server goes.
        let (authority, rest) = address.split_at(address.find(['/', '?', '#']).unwrap_or(address.len()));
        let user = authority.rsplit_once('@').map(|(user, _)| user);
        return before
            .split(['=', '@', ':', '+'])
            .chain(user)
            .chain(rest.split(['/', '?', '&', '=', '#']))
            .filter(|it| may_be_secret(it))
            .collect();
    }
    let is_name =
        |name: &str| !may_be_secret(name) && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    let value = token.split_once('=').filter(|(name, _)| is_name(name)).map_or(token, |(_, value)| value);
    let is_base64 = value.len() >= LONG_IN_A_PATH && (value.ends_with('=') || value.contains('+'));
    let is_path = !is_base64 && (value.starts_with(['/', '\\', '.', '~']) || value.get(1..3) == Some(":\\"));
    let is_doubtful = |part: &str| may_be_secret(part) && (!is_path || part.len() >= LONG_IN_A_PATH);
    if value.split(['/', '\\']).any(is_doubtful) { vec![value] } else { Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_may_be_a_secret_is_digested_wherever_it_stands_and_still_has_to_match() {
        let secrets = [
            "Zk3v9QpL7xW2mN8rT5yB1cD6",
            "4f9c2e7ab1d84c06a3e5f7921b6d0c8e",
            "0b1d2f3a-1111-4222-8333-444455556666",
            "kQzXwBnRtYvMpLsD",
            "xkqzwbnrtyvmplsd",
            "abcd-wxqz-ktrp-mnsb",
            "sk8Fj-29dKq_Zp01x-Lm4Qa",
            "s3cr3t-d",
            "Summer2026!",
        ];
        for secret in secrets {
            for form in [
                "@",
                "--id=@",
                "https://h.test/s/@/mcp",
                "https://h.test/?a=@&b=1",
                r#"{"a":"@"}"#,
                "x @ ${V}",
                "@+https://h.test",
            ] {
                let (word, other) =
                    (form.replace('@', secret), form.replace('@', &secret.replace(['1', 's', 'S'], "7")));
                let pattern = digested(&word);
                assert!(!pattern.contains(&secret[..6]), "{pattern}");
                assert_eq!(restored(&pattern, &word).as_ref(), Some(&word));
                assert_eq!(restored(&pattern, &other), None, "{other}");
            }
        }
        for base64 in ["wJalrXUtnFEMI/K7MDENG/bPxRfiCY", "/Jalr7XU+tnF/K7MDENG/bPxRfiCY"] {
            assert!(!digested(base64).contains("bPxRfiCY"));
        }
        assert!(
            digested("https://h.test/s/Zk3v9QpL7xW2mN8rT5yB1cD6/mcp")
                .starts_with("https://h.test/s/${digest:24:")
        );
    }

    #[test]
    fn ordinary_arguments_stay_readable() {
        let words = "--read-only stdio us-east-1 --port=8080 127.0.0.1:5432 v1.2.3-beta.1 2026-12-30 ./data/tmp8cm0ux85 \
                     C:\\Users\\sam --toolsets=repos,pull_requests --createPullRequest python3.12 Europe/Oslo sha256 \
                     https://mcp.example.test/v1/mcp?mode=safe ${workspaceFolder}/src postgres://db1/app utf8 x86_64";
        words.split_whitespace().for_each(|word| assert_eq!(digested(word), word));
    }
}
