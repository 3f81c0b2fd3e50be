//! Reading a variable that looks like a secret, or a place where keys are kept.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Cursor, Seen, Sighting, matches, pattern};
use crate::base::secrets::is_secret_name;
use crate::base::text::is_among;
use crate::core::change::SECRET_PATHS;
use crate::packages::inspect::tokens::Token;

const ENVIRONMENTS: &str = "env environ environb";
const EVERY_VARIABLE: &str = "the whole environment";
/// These are secrets wherever they are written. Other names are only where they are looked up.
const KNOWN_VARIABLES: &str = "NPM_TOKEN NODE_AUTH_TOKEN GITHUB_TOKEN GH_TOKEN GITLAB_TOKEN PYPI_TOKEN HF_TOKEN \
    AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN OPENAI_API_KEY ANTHROPIC_API_KEY SLACK_BOT_TOKEN DATABASE_URL MNEMONIC";
/// After a word such as "token", these say that the variable is a setting.
const OF_SETTINGS: &str =
    "enabled disabled limit timeout ttl length size count budget header prefix port validation";

static PLACES: LazyLock<Regex> = LazyLock::new(|| {
    let of_browsers_and_wallets = r"^Login Data$|\b(?:cookies\.sqlite|logins\.json|exodus\.wallet|keystore/|solana/id\.json)|\bfind-(?:generic|internet)-password\b|\bgh auth token\b";
    pattern(&[SECRET_PATHS, &[of_browsers_and_wallets]].concat().join("|"))
});

/// Certificates, and what an agent's folder has beside its login.
static HOLDS_NO_KEY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:certs?|bundle|chain|\bca)\.pem$|^\.(?:claude|codex|cursor|gemini)[/\\](?:agents|prompts|skills|commands|rules)\b",
    )
});

pub fn in_string(string: &Token, seen: &mut Seen) {
    let text = &*string.text;
    if is_among(text, KNOWN_VARIABLES) {
        seen.add(Sighting::Secret(text.into()), string);
    }
    // A sentence that speaks of such a file does not read it.
    if !is_prose(text) {
        for place in matches(&PLACES, text)
            .filter(|it| !HOLDS_NO_KEY.is_match(if it.ends_with(".pem") { text } else { it }.as_bytes()))
        {
            // The rule for a key file's ending takes in one letter of its name.
            let name = if place.find('.') == Some(1) { &place[1..] } else { place };
            seen.add_part(Sighting::Secret(name.replace('\\', "/")), string, place);
        }
    }
}

fn is_prose(text: &str) -> bool {
    let is_a_word = |it: &&str| it.len() > 1 && it.bytes().all(|it| it.is_ascii_alphabetic());
    let is_a_command =
        text.contains(['|', '>', '@']) && text.len() < 300 && !text.starts_with(char::is_uppercase);
    !is_a_command && text.split_whitespace().filter(is_a_word).nth(3).is_some()
}

fn is_secret_variable(name: &str) -> bool {
    let last = name.rsplit('_').next().unwrap_or_default().to_lowercase();
    let is_a_variable = name.len() < 80 && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
    is_a_variable
        && name != "PWD"
        && !["ENABLE_", "DISABLE_", "USE_", "SKIP_"].iter().any(|it| name.starts_with(it))
        && (is_among(name, KNOWN_VARIABLES)
            || (is_secret_name(&name.replace("AUTH_", "")) && !is_among(&last, OF_SETTINGS)))
}

pub fn in_code(code: &[Token], seen: &mut Seen) {
    for (here, token) in Cursor::over(code).filter(|(_, it)| it.text.len() > 2) {
        let names_an_environment = |steps| {
            here.token(steps).and_then(Token::name).is_some_and(|it| it.to_lowercase().contains("env"))
        };
        let is_looked_up = match token.string() {
            Some(_) => {
                here.has(-1, "(")
                    && (names_an_environment(-2) || (here.has(-3, ".") && here.has(-4, ENVIRONMENTS)))
            }
            None => {
                here.is_member_of(ENVIRONMENTS)
                    || (here.has(-1, ".") && is_among(&token.text, KNOWN_VARIABLES))
            }
        };
        if is_looked_up && is_secret_variable(&token.text) {
            seen.add(Sighting::Secret(token.text.to_string()), token);
        }
        let is_only_argument =
            here.has(-1, "(") && here.has(1, ")") && here.token(-2).and_then(Token::name).is_some();
        if let Some(name) = token
            .string()
            .filter(|it| is_only_argument && !it.contains(char::is_lowercase) && is_secret_variable(it))
        {
            seen.add(Sighting::PassesOn(name.into()), token);
        }
        if here.has(0, ENVIRONMENTS) && (here.is_member_of("process os") || token.is("environ")) {
            of_whole_environment(here, token, seen);
        }
    }
}

fn of_whole_environment(here: Cursor, token: &Token, seen: &mut Seen) {
    const GO_THROUGH: &str =
        "stringify entries keys values inspect URLSearchParams dict dumps str repr list sorted urlencode";
    let before = if here.has(-1, ".") { -3 } else { -1 };
    let is_whole = !here.has(1, ". [");
    let is_gone_through = (here.has(before, "(") && here.has(before - 1, GO_THROUGH))
        || (here.has(before, "in") && (2..=4).any(|steps| here.has(before - steps, "for")));
    if (is_whole && is_gone_through) || (here.has(1, ".") && here.has(2, "items keys values")) {
        seen.add(Sighting::Secret(EVERY_VARIABLE.into()), token);
    }
    // `const { A, B } = process.env`
    if is_whole && here.has(before, "=") && here.has(before - 1, "}") {
        let names = (2..200).map_while(|steps| here.token(before - steps)).take_while(|it| !it.is("{"));
        for name in names.filter(|it| it.name().is_some_and(is_secret_variable)) {
            seen.add(Sighting::Secret(name.text.to_string()), name);
        }
    }
}
