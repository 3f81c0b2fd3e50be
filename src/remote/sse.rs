//! Reads server-sent events.

use std::mem::take;
use std::time::Duration;

#[derive(Default)]
pub struct Events {
    line: Vec<u8>,
    after_cr: bool,
    data: Vec<u8>,
    is_other_kind: bool,
    id: Option<String>,
    /// Of the last whole event, from which a broken stream can be resumed.
    pub last_id: Option<String>,
    pub retry: Option<Duration>,
}

impl Events {
    /// The data of each message that `bytes` completes.
    pub fn read(&mut self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut messages = Vec::new();
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            let ends_crlf = std::mem::replace(&mut self.after_cr, piece.ends_with(b"\r")) && piece == b"\n";
            match piece.split_last() {
                _ if ends_crlf => {}
                Some((b'\r' | b'\n', text)) => {
                    self.line.extend(text);
                    messages.extend(self.end_line());
                }
                _ => self.line.extend(piece),
            }
        }
        messages
    }

    pub fn pending(&self) -> usize {
        self.line.len() + self.data.len()
    }

    /// For a new connection, which starts with a whole event.
    pub fn resumed(self) -> Self {
        Self { last_id: self.last_id, retry: self.retry, ..Self::default() }
    }

    fn end_line(&mut self) -> Option<Vec<u8>> {
        let line = take(&mut self.line);
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        if line.is_empty() {
            self.last_id = self.id.take().or(self.last_id.take()).filter(|id| !id.is_empty());
            let (data, is_other_kind) = (take(&mut self.data), take(&mut self.is_other_kind));
            return (!is_other_kind && !data.trim_ascii().is_empty()).then_some(data);
        }
        let (field, value) = line.split_at(line.iter().position(|&byte| byte == b':').unwrap_or(line.len()));
        let value = value.get(1..).unwrap_or_default();
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match field {
            b"data" => self.data.extend(value.iter().chain(b"\n")),
            b"event" => self.is_other_kind = !matches!(value, b"" | b"message"),
            b"id" => self.id = str::from_utf8(value).ok().map(Into::into),
            b"retry" => self.retry = str::from_utf8(value).ok()?.parse().ok().map(Duration::from_millis),
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_do_not_depend_on_line_ends_or_on_how_bytes_arrive() {
        let stream = "\u{feff}data: a\n\n: hi\nid: 7\nretry: 5\ndata:\n\nevent: other\ndata: no\n\ndata:b\ndata:  c\n\nid: 8\ndata: cut";
        for (end, size) in ["\n", "\r\n", "\r"].into_iter().flat_map(|end| [(end, 1), (end, 1000)]) {
            let mut events = Events::default();
            let messages: Vec<_> = stream
                .replace('\n', end)
                .as_bytes()
                .chunks(size)
                .flat_map(|chunk| events.read(chunk))
                .collect();
            assert_eq!(messages, [&b"a\n"[..], b"b\n c\n"]);
            assert_eq!(
                (events.last_id.as_deref(), events.retry),
                (Some("7"), Some(Duration::from_millis(5)))
            );
        }
    }
}
