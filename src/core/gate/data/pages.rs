//! Follows one kind's listing across its pages.

use serde_json::Value;

use super::answers::{ListPage, MAX_DEFINITIONS, PageReader, too_many_definitions};
use super::conversation::Conversation;
use super::fault::Fault;
use crate::core::surface::{Definition, Kind, Set};
use crate::core::wire::{Id, Message, members};

const MAX_PAGES: usize = 1000;
const MAX_BYTES: usize = 64 << 20;

pub struct Pages {
    pub kind: Kind,
    definitions: Vec<Definition>,
    first_page_length: usize,
    pages: usize,
    bytes: usize,
    empty_cursor: EmptyCursor,
}

/// `nextCursor: ""` is a real cursor in the specification and the end in some servers.
#[derive(PartialEq, Eq)]
enum EmptyCursor {
    NotMet,
    BeingTried,
    Followed,
}

pub enum Progress {
    Next(Value),
    Done(Set),
    Failed { server_said: Option<String> },
}

impl Pages {
    pub fn new(kind: Kind) -> Self {
        let empty_cursor = EmptyCursor::NotMet;
        Self { kind, definitions: Vec::new(), first_page_length: 0, pages: 0, bytes: 0, empty_cursor }
    }

    pub fn request(&self, id: &Id, with: &Conversation, cursor: Option<Value>) -> Message {
        let mut params = with.own_params();
        if let Some(cursor) = cursor {
            params["cursor"] = cursor;
        }
        Message::request(id, self.kind.list_method(), &params)
    }

    /// The kind, while its first page is still to come.
    pub fn awaited_first(&self) -> Option<Kind> {
        (self.pages == 0).then_some(self.kind)
    }

    pub fn take(&mut self, answer: &Message, reader: &mut PageReader) -> Result<Progress, Fault> {
        let kind = self.kind;
        let page = match reader.read(kind, if answer.failed() { "{}" } else { answer.body() }) {
            Err(Fault::ListingFailed { .. }) => None,
            page => page?,
        };
        if self.empty_cursor == EmptyCursor::BeingTried {
            self.empty_cursor = EmptyCursor::Followed;
            if page.as_ref().is_none_or(|page| self.is_first_page(page)) {
                return Ok(self.done());
            }
        }
        let Some(page) = page else {
            return Ok(match answer.is_method_not_found() && self.pages == 0 {
                true => self.done(),
                false => Progress::Failed { server_said: members::find_text(answer.body(), "message") },
            });
        };
        if self.pages == 0 {
            self.first_page_length = page.definitions.len();
        }
        self.pages += 1;
        self.bytes += answer.body().len();
        self.definitions.extend(page.definitions);
        if self.definitions.len() > MAX_DEFINITIONS {
            return Err(too_many_definitions(kind));
        }
        if self.bytes > MAX_BYTES {
            return Err(Fault::ListingTooLarge { kind, limit: "64 MiB" });
        }
        let Some(cursor) = page.next_cursor else { return Ok(self.done()) };
        if cursor == "" {
            if self.empty_cursor == EmptyCursor::Followed {
                return Ok(self.done());
            }
            self.empty_cursor = EmptyCursor::BeingTried;
        } else if self.pages >= MAX_PAGES {
            return Err(Fault::ListingTooLarge { kind, limit: "1,000 pages" });
        }
        Ok(Progress::Next(cursor))
    }

    fn is_first_page(&self, page: &ListPage) -> bool {
        let first: Set = self.definitions[..self.first_page_length].iter().cloned().collect();
        page.definitions.len() == first.len() && page.definitions.iter().all(|item| first.holds(item))
    }

    fn done(&mut self) -> Progress {
        Progress::Done(self.definitions.drain(..).collect())
    }
}
