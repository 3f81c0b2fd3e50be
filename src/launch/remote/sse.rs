//! Reads server-sent events.

use std::num::NonZeroUsize;
use std::time::Duration;

use sse_core::{PayloadTooLargeError, SseDecoder, SseEvent};

use crate::core::wire::MAX_LINE;

pub struct Events {
    decoder: SseDecoder,
    pub retry: Option<Duration>,
}

impl Default for Events {
    fn default() -> Self {
        let limit = const { NonZeroUsize::new(MAX_LINE).expect("a limit above zero") };
        Self { decoder: SseDecoder::with_limit(limit), retry: None }
    }
}

impl Events {
    /// The data of the next message that `bytes` completes. What it has read is taken off them.
    pub fn next(&mut self, bytes: &mut &[u8]) -> Result<Option<String>, PayloadTooLargeError> {
        while let Some(event) = self.decoder.next(bytes).transpose()? {
            match event {
                SseEvent::Retry(millis) => self.retry = Some(Duration::from_millis(millis.into())),
                SseEvent::Message(it) if it.event == "message" && !it.data.trim_ascii().is_empty() => {
                    return Ok(Some(it.data));
                }
                SseEvent::Message(_) => {}
            }
        }
        Ok(None)
    }

    /// Of the last whole event, from which a broken stream can be resumed.
    pub fn last_id(&self) -> Option<String> {
        self.decoder.last_event_id().filter(|id| !id.is_empty()).map(ToString::to_string)
    }

    /// For a new connection, which starts with a whole event.
    pub fn resume(&mut self) {
        self.decoder.reconnect();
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
            let mut messages = Vec::new();
            for mut chunk in stream.replace('\n', end).as_bytes().chunks(size) {
                messages.extend(std::iter::from_fn(|| events.next(&mut chunk).unwrap()));
            }
            assert_eq!(messages, ["a", "b\n c"]);
            assert_eq!(
                (events.last_id().as_deref(), events.retry),
                (Some("7"), Some(Duration::from_millis(5)))
            );
        }
    }
}
