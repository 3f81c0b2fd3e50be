//! Reads text as editors and shells save it.

#[derive(Debug, thiserror::Error)]
#[error("the text is neither UTF-8 nor UTF-16")]
pub struct NotText {
    pub line: usize,
}

/// UTF-8, or the UTF-16 that PowerShell writes, without the BOM.
pub fn decode(bytes: &[u8]) -> Result<String, NotText> {
    let flaw_after = |text: &[u8]| NotText { line: super::line_after(text) };
    let unit = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => Some(u16::from_le_bytes as fn([u8; 2]) -> u16),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => Some(u16::from_be_bytes as fn([u8; 2]) -> u16),
        _ => None,
    };
    let mut text = String::new();
    if let Some(unit) = unit {
        let (pairs, odd_byte) = bytes.as_chunks();
        for c in char::decode_utf16(pairs.iter().copied().map(unit)) {
            text.push(c.map_err(|_| flaw_after(text.as_bytes()))?);
        }
        if !odd_byte.is_empty() {
            return Err(flaw_after(text.as_bytes()));
        }
    } else {
        text += str::from_utf8(bytes).map_err(|error| flaw_after(&bytes[..error.valid_up_to()]))?;
    }
    Ok(text.trim_start_matches('\u{feff}').into())
}
