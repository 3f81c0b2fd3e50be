//! A signal, the server's exit and the session's next deadline.
//!
//! Asking each of them at every message took longer than the gate's checks. So they share a waker of their own,
//! and are asked only when that has been woken.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use tokio::time::{Sleep, sleep};

use super::signals::Signals;
use crate::core::session::IoEvent;
use crate::launch::upstream::Process;

pub struct RareEvents {
    pub signals: Signals,
    process: Option<Process>,
    timer: Pin<Box<Sleep>>,
    /// What the timer is set to.
    deadline: Option<Instant>,
    bell: Arc<Bell>,
}

struct Bell {
    has_rung: AtomicBool,
    /// That of the task that runs the session, from its start to its end.
    session: Waker,
}

impl Bell {
    fn ring(&self) {
        self.has_rung.store(true, Ordering::Release);
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.ring();
        self.session.wake_by_ref();
    }
}

impl RareEvents {
    pub async fn new(signals: Signals) -> Self {
        let session = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
        let bell = Arc::new(Bell { has_rung: true.into(), session });
        Self { signals, process: None, timer: Box::pin(sleep(Duration::ZERO)), deadline: None, bell }
    }

    pub fn watch(&mut self, process: Process) {
        self.process = Some(process);
        self.bell.ring();
    }

    /// `None` once it has exited.
    pub fn process(&mut self) -> Option<&mut Process> {
        self.process.as_mut()
    }

    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        if std::mem::replace(&mut self.deadline, deadline) != deadline
            && let Some(due) = deadline
        {
            self.timer.as_mut().reset(due.into());
            self.bell.ring();
        }
    }

    pub fn poll(&mut self) -> Poll<IoEvent> {
        if !self.bell.has_rung.swap(false, Ordering::Acquire) {
            return Poll::Pending;
        }
        let happened = self.ask_each(&mut Context::from_waker(&self.bell.clone().into()));
        // Those after the one that had news have not been asked.
        if happened.is_ready() {
            self.bell.ring();
        }
        happened
    }

    /// Each keeps the waker itself, so the future that asked it can be dropped.
    fn ask_each(&mut self, context: &mut Context) -> Poll<IoEvent> {
        if let Poll::Ready(number) = pin!(self.signals.next()).poll(context) {
            return Poll::Ready(IoEvent::Signal(number));
        }
        if let Some(Poll::Ready(status)) = self.process.as_mut().map(|it| pin!(it.wait()).poll(context)) {
            self.process = None;
            return Poll::Ready(IoEvent::ServerExited(status));
        }
        let timer = &mut self.timer;
        match self.deadline.take_if(|_| timer.as_mut().poll(context).is_ready()) {
            Some(_) => Poll::Ready(IoEvent::Tick),
            None => Poll::Pending,
        }
    }
}
