//! Text that a person cannot read: encoded or obfuscated. What decodes to text is searched too.

use std::collections::BTreeSet;
use std::io::Read;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use flate2::read::{GzDecoder, ZlibDecoder};
use regex::bytes::Regex;

use super::{Language, Seen, Sighting, Sightings, matches, pattern};
use crate::base::secrets::is_mixed;
use crate::base::text::{is_among, is_hidden};
use crate::packages::inspect::tokens::Token;

/// Keys, digests and signatures are shorter.
const LARGE: usize = 400;
const LARGEST_UNPACKED: u64 = 1 << 20;
/// The usual obfuscator gives every variable a name such as `_0x3fa1`.
const FEWEST_OBFUSCATED_NAMES: usize = 4;
const FEWEST_HIDDEN_CHARACTERS: usize = 40;

static ENCODED: LazyLock<Regex> = LazyLock::new(|| pattern(r"[a-z0-9+/_-]{8,}={0,2}"));
static OF_CODE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(?:require|function|console\.log|print|eval|exec|fetch)\(|\bimport \w|=>|\bprocess\.\w")
});
static OTHER_CODING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\A(?:[^\n]*\n)?[ \t]*#[^\n]*coding[:=]\s*(?:utf.?7|u7|\w*unicode.?\w+|idna|punycode|cp\d\d\d\b)",
    )
});

fn unreadable(what: &str) -> Sighting {
    Sighting::Unreadable(what.into())
}

pub fn in_string(string: &Token, seen: &mut Seen) {
    let text = &*string.text;
    let is_harmless =
        ["data:image/", "data:font/", "data:audio/", "sourceMappingURL=", "-----BEGIN CERTIFICATE"]
            .iter()
            .any(|it| text.contains(it));
    if text.len() >= LARGE && !is_harmless {
        let is_varied = |it: &&str| {
            it.len() >= LARGE && is_mixed(it) && BTreeSet::from_iter(it.bytes().take(LARGE)).len() >= 14
        };
        // Python's base 85 has most marks, and still no space.
        let is_base_85 = text.bytes().all(|it| it.is_ascii_graphic() && !b"\"',./:[\\]".contains(&it));
        if let Some(blob) = matches(&ENCODED, text).chain(is_base_85.then_some(text)).find(is_varied) {
            seen.add_part(unreadable("a large encoded text"), string, blob);
        }
    }
    let is_a_selector = |c: &char| matches!(c, '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}');
    let spelled = seen.source.get(string.span.clone()).filter(|it| !it.is_ascii()).unwrap_or_default();
    let mut runs = spelled.split(|c: char| c.is_ascii() || !(is_hidden(c) || is_a_selector(&c)));
    if runs.any(|it| it.chars().nth(FEWEST_HIDDEN_CHARACTERS).is_some()) {
        seen.add(unreadable("a text of invisible characters"), string);
    }
}

pub fn in_code(language: Language, code: &[Token], seen: &mut Seen) {
    let is_obfuscated = |it: &&Token| {
        it.name()
            .and_then(|it| it.split_once("_0x"))
            .is_some_and(|(_, it)| it.len() >= 3 && it.bytes().all(|it| it.is_ascii_hexdigit()))
    };
    let names = Vec::from_iter(code.iter().filter(is_obfuscated));
    if BTreeSet::from_iter(names.iter().map(|it| &it.text)).len() >= FEWEST_OBFUSCATED_NAMES {
        seen.add(unreadable("obfuscated code"), names[0]);
    }
    // Python would read such a file's comments as code.
    if language == Language::Python && OTHER_CODING.is_match(seen.source.as_bytes()) {
        seen.add_at(unreadable("a source file in an unusual encoding"), 0);
    }
}

/// The texts that parts of a string stand for in base64 or hex, compressed or not.
pub fn decodings(text: &str) -> impl Iterator<Item = String> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
    );
    let is_a_source_map = text.contains("sourceMappingURL=");
    // Inside a longer text, only a long run is worth trying.
    let parts = matches(&ENCODED, text)
        .filter(move |it| (it.len() == text.len() || it.len() >= 24) && !is_a_source_map);
    let bytes = |part: &str| {
        hex::decode(part).ok().or_else(|| LENIENT.decode(part.replace('-', "+").replace('_', "/")).ok())
    };
    let decoded = parts.filter_map(bytes).filter_map(|it| String::from_utf8(unpacked(it)).ok());
    let percent = (text.matches('%').count() * 6 > text.len())
        .then(|| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned());
    decoded
        .chain(percent)
        .filter(|it| it.len() > 3 && !it.contains(|c: char| c.is_control() && !c.is_whitespace()))
}

fn unpacked(bytes: Vec<u8>) -> Vec<u8> {
    let mut text = Vec::new();
    let _ = match bytes[..] {
        [0x1f, 0x8b, ..] => GzDecoder::new(&bytes[..]).take(LARGEST_UNPACKED).read_to_end(&mut text),
        [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] => {
            ZlibDecoder::new(&bytes[..]).take(LARGEST_UNPACKED).read_to_end(&mut text)
        }
        _ => Ok(0),
    };
    if text.is_empty() { bytes } else { text }
}

/// What was seen in a decoded text counts as seen where its string is.
pub fn in_decoded(decoded: &str, inside: Sightings, string: &Token, seen: &mut Seen) {
    inside.into_iter().for_each(|(sighting, _)| seen.add(sighting, string));
    if OF_CODE.is_match(decoded.as_bytes())
        || is_among(decoded, "eval exec Function execSync subprocess require")
    {
        seen.add(unreadable("encoded code"), string);
    }
}
