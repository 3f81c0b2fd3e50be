//! Reads text as editors and shells save it.

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

#[derive(Debug, thiserror::Error)]
#[error("the text is neither UTF-8 nor UTF-16")]
pub struct NotText {
    pub line: usize,
}

/// UTF-8, or the UTF-16 that PowerShell writes, without the BOM.
pub fn decode(bytes: &[u8]) -> Result<String, NotText> {
    // 0.1.0 read UTF-16 with no BOM too, so that stays.
    let unless_marked = match bytes {
        [1..=0x7f, 0, ..] => UTF_16LE,
        [0, 1..=0x7f, ..] => UTF_16BE,
        _ => UTF_8,
    };
    match unless_marked.decode(bytes) {
        (text, _, false) => Ok(text.trim_start_matches('\u{feff}').into()),
        (text, _, true) => {
            let intact = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
            Err(NotText { line: super::line_after(intact.as_bytes()) })
        }
    }
}
