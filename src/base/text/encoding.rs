//! Reads text as editors and shells save it.

use encoding_rs::UTF_8;

#[derive(Debug, thiserror::Error)]
#[error("the text is neither UTF-8, nor UTF-16 with a byte order mark")]
pub struct NotText {
    pub line: usize,
}

/// UTF-8, or the UTF-16 that PowerShell writes, without the BOM. No text has a NUL.
pub fn decode(bytes: &[u8]) -> Result<String, NotText> {
    let (text, _, is_malformed) = UTF_8.decode(bytes);
    match text.find(|c| c == '\0' || (is_malformed && c == char::REPLACEMENT_CHARACTER)) {
        None => Ok(text.trim_start_matches('\u{feff}').into()),
        Some(at) => Err(NotText { line: super::line_after(text[..at].as_bytes()) }),
    }
}
