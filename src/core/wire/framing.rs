//! Tells output that is an answer in some other framing from a server's ordinary stray text.

/// Whether text that is not one message holds a JSON-RPC answer, or the line that starts one's result.
/// A request that a server echoes to its log is neither.
pub fn looks_like_an_answer(text: &str) -> bool {
    let has_outcome = text.contains("\"result\"") || text.contains("\"error\"");
    (has_outcome && text.contains("\"jsonrpc\"")) || text.trim_start().starts_with("\"result\":")
}

/// With `Content-Length` headers a message has no line end, so the next one's header shares its line.
pub fn is_answer_and_next_header(line: &str) -> bool {
    let after_answer = line.rsplit_once('}').map_or("", |(_, rest)| rest).to_ascii_lowercase();
    looks_like_an_answer(line) && after_answer.starts_with("content-")
}
