//! The bytes on their way in and out of a session.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::core::wire::{LineBuffer, Message};

/// Small lines share a write, up to this size.
const CHUNK: usize = 64 << 10;

#[derive(Default)]
pub struct Inbox {
    pub lines: LineBuffer,
    ended: bool,
}

impl Inbox {
    pub fn is_open(&self) -> bool {
        !self.ended
    }

    pub fn close(&mut self) {
        self.ended = true;
        self.lines.finish();
    }
}

#[derive(Default)]
pub struct Outbox {
    chunks: VecDeque<Arc<String>>,
    /// How much of the first chunk is written.
    written: usize,
    backlog: usize,
    closed: bool,
}

impl Outbox {
    pub fn is_open(&self) -> bool {
        !self.closed
    }

    pub fn backlog(&self) -> usize {
        self.backlog
    }

    /// Drops what is unwritten, and all that is pushed from now on.
    pub fn close(&mut self) {
        *self = Self { closed: true, ..Self::default() };
    }

    pub fn push(&mut self, message: Message) {
        if self.closed {
            return;
        }
        let line = message.into_line();
        self.backlog += line.len();
        match self.chunks.back_mut() {
            Some(last) if last.len() + line.len() <= CHUNK => Arc::make_mut(last).push_str(&line),
            _ => self.chunks.push_back(line),
        }
    }

    /// What to write next.
    pub fn front(&self) -> Option<&[u8]> {
        self.chunks.front().map(|chunk| &chunk.as_bytes()[self.written..])
    }

    /// Notes that this many bytes of [`Self::front`] are written.
    pub fn consume(&mut self, length: usize) {
        self.written += length;
        self.backlog -= length;
        if self.chunks.pop_front_if(|chunk| chunk.len() == self.written).is_some() {
            self.written = 0;
        }
    }
}
