//! Writes to stderr from a thread, because some clients never read it and the session must not stall.

use std::io::Write;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread;
use std::time::Duration;

use crate::base::advice::Problem;
use crate::base::text::{Look, Page};

const BACKLOG: usize = 1024;
const LAST_WORDS: Duration = Duration::from_secs(1);

/// Clones share one thread, which is started when there is something to write.
#[derive(Clone, Default)]
pub struct Stderr(Arc<Writer>);

/// For a thread that may outlive the session, and must not keep its last words waiting.
pub struct WhileOpen(Weak<Writer>);

#[derive(Default)]
struct Writer(OnceLock<(SyncSender<String>, Mutex<Receiver<()>>)>);

impl WhileOpen {
    pub fn get(&self) -> Option<Stderr> {
        self.0.upgrade().map(Stderr)
    }
}

impl Stderr {
    pub fn while_open(&self) -> WhileOpen {
        WhileOpen(Arc::downgrade(&self.0))
    }

    pub fn report(&self, message: &str) {
        self.page(|page| page.report(message));
    }

    pub fn fail(&self, cause: &str, next: &str) {
        self.page(|page| {
            page.report(cause);
            page.next_step(next);
        });
    }

    /// For an entry that a session need not end over.
    pub fn mention(&self, logged: Result<(), Problem>) {
        if let Err(Problem { cause, next }) = logged {
            self.fail(&format!("an entry could not be logged: {cause}"), &next);
        }
    }

    pub fn page(&self, write: impl FnOnce(&mut Page)) {
        let mut page = Page::new(Look::of_stderr());
        write(&mut page);
        let (texts, _) = self.0.0.get_or_init(|| {
            let (texts, backlog) = mpsc::sync_channel::<String>(BACKLOG);
            let (alive, finished) = mpsc::channel();
            let _ = thread::Builder::new().spawn(move || {
                backlog.iter().for_each(|text| drop(std::io::stderr().write_all(text.as_bytes())));
                drop(alive);
            });
            (texts, finished.into())
        });
        let _ = texts.try_send(page.to_string());
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Some((texts, finished)) = self.0.take() {
            drop(texts);
            let _ = finished.into_inner().map(|finished| finished.recv_timeout(LAST_WORDS));
        }
    }
}
