//! Moves bytes between the client, the gate and the server, and ends the server when it is time.

use std::future::pending;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::Receiver;

use super::judge::Judge;
use super::memory::Memory;
use super::signals::Signals;
use super::streams::{Inbox, Outbox};
use crate::gate::{Action, Event, Fault, Gate, Refusal};
use crate::upstream::{Input, Output, Process, Upstream};
use crate::wire::{self, LineTooLong, MAX_LINE};

/// A side is not read while this much of what it sent is unwritten.
const BACK_PRESSURE: usize = 256 << 10;
/// Nor while this much waits to be written back to it, for the gate answers some messages itself.
const OWN_ANSWERS: usize = 3 * MAX_LINE;

/// After the end of input, how long open requests may go without any being answered.
const DRAIN: Duration = Duration::from_secs(4);
const BEFORE_TERM: Duration = Duration::from_secs(2);
const BEFORE_KILL: Duration = Duration::from_secs(1);
/// After the server's exit, how long its output may stay open and silent.
const LAST_OUTPUT: Duration = Duration::from_millis(500);

/// How far the server has been pushed towards its end, and when the next push is due.
#[derive(Clone, Copy)]
enum Life {
    Running,
    Draining(Instant),
    InputClosed(Instant),
    Terminated(Instant),
    Killed,
    Exited(Instant),
    Gone,
}

enum Woken {
    Wrote,
    ClientSpoke,
    ServerSpoke,
    Transport(Option<Box<Event>>),
    ServerExited(i32),
    Timer,
    Signal(i32),
}

pub struct Session<'j, J> {
    gate: Gate,
    judge: &'j mut J,
    from_client: Inbox,
    to_client: Outbox,
    from_server: Inbox,
    to_server: Outbox,
    events: Option<Receiver<Event>>,
    process: Option<Process>,
    life: Life,
    memory: Memory,
    /// The server's own exit status, unless it was we who ended it.
    server_status: i32,
    /// Set by a refusal or a signal.
    own_status: Option<i32>,
    /// Whether to exit once the server is gone, without waiting for the end of input.
    leaving: bool,
    /// Requests were still open when the wait after the end of input ran out.
    out_of_time: bool,
}

impl<'j, J: Judge> Session<'j, J> {
    pub fn new(
        gate: Gate,
        judge: &'j mut J,
        input: Input,
        output: Output,
        upstream: Result<Upstream, Refusal>,
    ) -> Self {
        let mut session = Self {
            gate,
            judge,
            from_client: Inbox::new(input),
            to_client: Outbox::new(output),
            from_server: Inbox::default(),
            to_server: Outbox::default(),
            events: None,
            process: None,
            life: Life::Gone,
            memory: Memory::default(),
            server_status: 0,
            own_status: None,
            leaving: false,
            out_of_time: false,
        };
        match upstream {
            Ok(Upstream { to_server, from_server, events, process }) => {
                session.events = events;
                (session.to_server, session.from_server) = (Outbox::new(to_server), Inbox::new(from_server));
                (session.process, session.life) = (Some(process), Life::Running);
            }
            Err(refusal) => session.step(Event::Refused(refusal)),
        }
        session
    }

    pub async fn run(mut self, mut signals: Signals) -> i32 {
        while !self.is_over() {
            match self.wait(&mut signals).await {
                Woken::Wrote => {}
                Woken::ClientSpoke => {
                    self.take_news();
                    self.read("client", |it| &mut it.from_client, Event::Client);
                }
                Woken::ServerSpoke => {
                    self.read("server", |it| &mut it.from_server, Event::Server);
                    if let Life::Exited(until) = &mut self.life {
                        *until = Instant::now() + LAST_OUTPUT;
                    }
                }
                Woken::Transport(Some(event)) => self.step(*event),
                Woken::Transport(None) => self.events = None,
                Woken::ServerExited(status) => {
                    let ended_by_us = matches!(self.life, Life::Terminated(_) | Life::Killed) && status > 128;
                    self.server_status = if ended_by_us { 0 } else { status };
                    (self.process, self.life) = (None, Life::Exited(Instant::now() + LAST_OUTPUT));
                }
                Woken::Timer => self.on_timer(Instant::now()),
                Woken::Signal(number) => {
                    self.own_status.get_or_insert(128 + number);
                    self.from_client.close();
                    self.to_client.close();
                    self.terminate();
                }
            }
            self.follow_closed_streams();
        }
        self.own_status.unwrap_or(self.server_status)
    }

    fn is_over(&self) -> bool {
        matches!(self.life, Life::Gone)
            && self.to_client.is_idle()
            && (self.leaving || !self.from_client.is_open())
    }

    async fn wait(&mut self, signals: &mut Signals) -> Woken {
        let (to_client, to_server) = (self.to_client.backlog(), self.to_server.backlog());
        let read_client = to_server < BACK_PRESSURE && to_client < OWN_ANSWERS;
        let read_server = to_client < BACK_PRESSURE && to_server < OWN_ANSWERS;
        // Time in which we do not listen to the server is not held against it.
        let deadline = match self.life {
            Life::InputClosed(at) | Life::Terminated(at) => Some(at),
            _ if !read_server => None,
            Life::Draining(at) | Life::Exited(at) => {
                Some(self.gate.deadline().map_or(at, |gate| gate.min(at)))
            }
            _ => self.gate.deadline(),
        };
        self.memory.using(to_client + to_server);
        if self.gate.was_cleared() && to_client + to_server == 0 {
            self.memory.on_open_and_idle();
        }
        let deadline = deadline.into_iter().chain(self.memory.deadline()).chain(self.judge.deadline()).min();
        let process = self.process.as_mut();
        tokio::select! {
            () = self.to_client.drain() => Woken::Wrote,
            () = self.to_server.drain() => Woken::Wrote,
            () = self.from_client.fill(), if read_client => Woken::ClientSpoke,
            () = self.from_server.fill(), if read_server => Woken::ServerSpoke,
            event = if_any(self.events.as_mut(), Receiver::recv), if read_server => Woken::Transport(event.map(Box::new)),
            status = if_any(process, Process::wait) => Woken::ServerExited(status),
            () = if_any(deadline, |at| tokio::time::sleep_until(at.into())) => Woken::Timer,
            number = signals.next() => Woken::Signal(number),
        }
    }

    fn read(
        &mut self,
        side: &'static str,
        inbox: fn(&mut Self) -> &mut Inbox,
        event: fn(Result<wire::Message, wire::Unreadable>) -> Event,
    ) {
        loop {
            match inbox(self).lines.next_line() {
                Ok(Some(line)) => {
                    self.memory.using(line.len());
                    wire::read_line(line, |message| self.step(event(message)));
                }
                Ok(None) => return,
                Err(LineTooLong) => {
                    self.step(Event::Refused(self.gate.refusal(&Fault::MessageTooLarge(side))))
                }
            }
        }
    }

    fn step(&mut self, event: Event) {
        let now = Instant::now();
        if let Event::Client(Ok(message)) = &event {
            self.judge.client_sent(message, now);
        }
        for action in self.gate.step(now, event) {
            match action {
                Action::ToClient(message) => {
                    if let (Life::Draining(until), None) = (&mut self.life, message.method()) {
                        *until = now + DRAIN;
                    }
                    self.judge.client_gets(&message, now);
                    self.to_client.push(message);
                }
                Action::ToServer(message) => self.to_server.push(message),
                Action::Decide(sighting) => {
                    let verdict = self.judge.decide(sighting);
                    self.take_news();
                    self.step(verdict);
                }
                Action::ReadPin => {
                    let pin = self.judge.read_pin();
                    self.step(pin);
                }
                Action::Note(note) => self.judge.note(note),
                Action::Stop(refusal) => {
                    self.own_status.get_or_insert(refusal.exit_status);
                    self.terminate();
                    self.judge.stopped(&refusal);
                }
            }
        }
    }

    fn take_news(&mut self) {
        self.judge.poll(Instant::now()).into_iter().for_each(|news| self.step(news));
    }

    fn on_timer(&mut self, now: Instant) {
        self.memory.on_timer(now);
        self.take_news();
        self.step(Event::Tick);
        match self.life {
            Life::Draining(until) if until <= now => {
                self.out_of_time = true;
                self.close_server_input();
            }
            Life::InputClosed(until) if until <= now => self.terminate(),
            Life::Terminated(until) if until <= now => {
                self.process.iter_mut().for_each(Process::kill);
                self.life = Life::Killed;
            }
            Life::Exited(until) if until <= now => {
                self.from_server.close();
                self.events = None;
            }
            _ => {}
        }
    }

    fn follow_closed_streams(&mut self) {
        let unheard = !self.to_client.is_open();
        if unheard && self.from_client.is_open() {
            self.from_client.close();
        }
        let server_silent = !self.from_server.is_open() && self.events.is_none();
        if matches!(self.life, Life::Running) && !self.from_client.is_open() {
            self.life = Life::Draining(Instant::now() + DRAIN);
        }
        let drained = unheard || (!self.gate.is_busy() && self.to_server.is_idle());
        match self.life {
            Life::Running | Life::Draining(_) if server_silent => self.close_server_input(),
            Life::Draining(_) if drained => self.close_server_input(),
            Life::Exited(_) if server_silent => self.on_server_gone(),
            _ => {}
        }
    }

    fn close_server_input(&mut self) {
        self.to_server.close();
        self.life = Life::InputClosed(Instant::now() + BEFORE_TERM);
    }

    fn terminate(&mut self) {
        self.to_server.close();
        if matches!(self.life, Life::Running | Life::Draining(_) | Life::InputClosed(_)) {
            self.process.iter_mut().for_each(Process::terminate);
            self.life = Life::Terminated(Instant::now() + BEFORE_KILL);
        }
    }

    fn on_server_gone(&mut self) {
        self.life = Life::Gone;
        if self.own_status.is_some() {
            return;
        }
        // A client restarts a server when it sees the exit. Before the first greeting it needs the reason more.
        self.leaving = self.gate.was_cleared() || self.gate.is_probing();
        let reason_is_owed = !self.leaving && self.from_client.is_open();
        if reason_is_owed || (self.gate.is_busy() && !self.gate.awaits_only_probe()) {
            let fault =
                if self.out_of_time { Fault::InputEnded } else { Fault::ServerExited(self.server_status) };
            let mut refusal = self.gate.refusal(&fault);
            // Neither a server that was never checked nor a request that we cut off may look like success.
            if self.server_status != 0 || (self.gate.was_cleared() && !self.out_of_time) {
                refusal.exit_status = self.server_status;
            }
            self.step(Event::Refused(refusal));
        }
    }
}

async fn if_any<T, F: Future>(subject: Option<T>, start: impl FnOnce(T) -> F) -> F::Output {
    match subject {
        Some(subject) => start(subject).await,
        None => pending().await,
    }
}
