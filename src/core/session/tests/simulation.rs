//! Drives a session as the tokio shell does. Of all that could happen next, chance picks one thing, and
//! time passes only when nothing can.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use super::peers::*;
use crate::core::change::OnDrift;
use crate::core::gate::tests::rig::*;
use crate::core::gate::{Event, Gate, GateConfig, OnBlock, Reason, Refusal};
use crate::core::session::{IoEvent, ProcessCommand, Session, Side};
use crate::core::wire::Id;

#[derive(Clone, Default)]
pub struct Scenario {
    pub seed: u64,
    pub client: ClientPlan,
    pub server: ServerPlan,
    pub on_drift: OnDrift,
    /// If set, a block is a pause. See [`ThePin`].
    pub looks_until_approval: Option<u8>,
    /// Once the client is greeted, the transport loses one request in this many. 0 for none.
    pub loses_one_in: u8,
    pub signal_after: Option<Duration>,
}

pub struct Outcome {
    pub status: i32,
    pub took: Duration,
    pub client_got: Vec<Value>,
    pub server_got: Vec<Value>,
    pub told: Vec<Told>,
    /// Each order for the server's process, and when it came.
    pub orders: Vec<(ProcessCommand, Duration)>,
    pub most_buffered: usize,
}

impl Outcome {
    pub fn answers_to(&self, id: u64) -> Vec<&Value> {
        self.client_got.iter().filter(|it| it["id"] == id && it.get("method").is_none()).collect()
    }

    pub fn stop_reason(&self) -> Option<&str> {
        self.told.iter().find_map(|told| if let Told::Stopped(reason) = told { Some(*reason) } else { None })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Process {
    Running,
    /// It has exited with this status, and the session has not heard yet.
    Exited(i32),
    Reaped,
}

#[derive(Clone, Copy)]
enum Move {
    PeerWrites(Side),
    SessionReads(Side),
    SessionWrites(Side),
    ClientReads,
    ClientHangUpIsSeen,
    ServerReads,
    ServerExits,
    ExitIsSeen(i32),
}

struct Simulation<'a> {
    scenario: &'a Scenario,
    session: Session<'a>,
    random: Rng,
    began: Instant,
    now: Instant,
    capacity: usize,
    /// By [`Side`].
    from: [Pipe; 2],
    to: [Pipe; 2],
    client_reads_from: Instant,
    requests_sent: usize,
    client_got: Vec<Value>,
    server: Server,
    process: Process,
    signal_at: Option<Instant>,
    orders: Vec<(ProcessCommand, Duration)>,
    most_buffered: usize,
}

const CLIENT: usize = Side::Client as usize;
const SERVER: usize = Side::Server as usize;

pub fn simulate(scenario: &Scenario) -> Outcome {
    let Scenario { seed, on_drift, looks_until_approval, .. } = *scenario;
    let (told, mut pin) =
        (RefCell::default(), ThePin { on_drift, approved: the_pin(), looks_until_approval, seen: None });
    let on_block = if looks_until_approval.is_some() { OnBlock::Pause } else { OnBlock::Fail };
    let gate = Gate::new(GateConfig { seed, on_drift, on_block, ..config() }, the_pin());
    let (mut observer, mut random, began) = (&told, Rng::with_seed(scenario.seed), Instant::now());
    let mut it = Simulation {
        scenario,
        session: Session::new(gate, &mut pin, &mut observer),
        capacity: [4 << 10, 64 << 10][random.usize(..2)],
        random,
        began,
        now: began,
        from: Default::default(),
        to: Default::default(),
        client_reads_from: began + scenario.client.stall,
        requests_sent: 0,
        client_got: Vec::new(),
        server: Server::default(),
        process: Process::Running,
        signal_at: scenario.signal_after.map(|after| began + after),
        orders: Vec::new(),
        most_buffered: 0,
    };
    let status = it.run();
    let Simulation { now, client_got, server, orders, most_buffered, .. } = it;
    Outcome {
        status,
        took: now - began,
        client_got,
        server_got: server.got,
        told: told.take(),
        orders,
        most_buffered,
    }
}

impl Simulation<'_> {
    fn run(&mut self) -> i32 {
        let input = &mut self.from[CLIENT];
        input.send(&request(0, "initialize", json!({})));
        input.send(&notification("notifications/initialized"));
        self.client_sends();
        self.tell(IoEvent::Started);
        loop {
            if let Some(status) = self.session.exit_status() {
                assert!(self.process == Process::Reaped, "the server outlives the session");
                while !self.to[CLIENT].inside.is_empty() {
                    self.make(Move::ClientReads);
                }
                return status;
            }
            if self.session.awaits_server() {
                assert!(self.process == Process::Reaped, "two servers run at once");
                (self.from[SERVER], self.to[SERVER]) = Default::default();
                self.process = Process::Running;
                self.tell(IoEvent::Started);
            }
            let moves = self.possible_moves();
            match self.random.choice(moves) {
                Some(next) => self.make(next),
                None => self.pass_time(),
            }
        }
    }

    fn possible_moves(&mut self) -> Vec<Move> {
        let (can, plan) = (self.session.transfers(), &self.scenario.server);
        let is_running = self.process == Process::Running;
        let has_input = |pipe: &Pipe| !pipe.inside.is_empty() || pipe.is_closed();
        let has_written_all = self.from[SERVER].unwritten.is_empty();
        let is_done = match plan.ending {
            Ending::AtEndOfInput => self.to[SERVER].writer_is_done && self.to[SERVER].inside.is_empty(),
            Ending::After(id) => self.server.got.iter().any(|request| request["id"] == id),
            Ending::OnTerminate | Ending::OnKill => false,
        };
        let server_reads =
            is_running && !is_done && !self.server.is_stuck && (has_written_all || !plan.is_serial);
        let status = if let Process::Exited(status) = self.process { Some(status) } else { None };
        let moves = [
            (Move::PeerWrites(Side::Client), self.from[CLIENT].can_fill(self.capacity)),
            (Move::PeerWrites(Side::Server), self.from[SERVER].can_fill(self.capacity)),
            (Move::SessionReads(Side::Client), can.from_client.is_some() && has_input(&self.from[CLIENT])),
            (Move::SessionReads(Side::Server), can.from_server.is_some() && has_input(&self.from[SERVER])),
            (
                Move::SessionWrites(Side::Client),
                can.to_client.is_some() && self.to[CLIENT].inside.len() < self.capacity,
            ),
            (
                Move::SessionWrites(Side::Server),
                can.to_server.is_some() && self.to[SERVER].inside.len() < self.capacity,
            ),
            (Move::ClientReads, self.client_reads_from <= self.now && !self.to[CLIENT].inside.is_empty()),
            (Move::ClientHangUpIsSeen, can.client_is_held_back && self.from[CLIENT].is_closed()),
            (Move::ServerReads, server_reads && !self.to[SERVER].inside.is_empty()),
            (Move::ServerExits, is_running && is_done && has_written_all),
            (Move::ExitIsSeen(status.unwrap_or(0)), status.is_some()),
        ];
        moves.into_iter().filter_map(|(it, is_possible)| is_possible.then_some(it)).collect()
    }

    fn make(&mut self, next: Move) {
        match next {
            Move::PeerWrites(side) => self.from[side as usize].fill(self.capacity),
            Move::SessionReads(side) => {
                let (can, bytes) =
                    (self.session.transfers(), std::mem::take(&mut self.from[side as usize].inside));
                let happened = if bytes.is_empty() { IoEvent::ReadEnded(side) } else { IoEvent::Read(side) };
                let buffer = if side == Side::Client { can.from_client } else { can.from_server };
                buffer.unwrap().append(&mut bytes.into());
                self.tell(happened);
            }
            Move::SessionWrites(Side::Server) if self.process != Process::Running => {
                self.tell(IoEvent::WriteFailed(Side::Server));
            }
            Move::SessionWrites(side) => {
                let (can, pipe) = (self.session.transfers(), &mut self.to[side as usize]);
                let bytes = if side == Side::Client { can.to_client } else { can.to_server }.unwrap();
                let length = bytes.len().min(self.capacity - pipe.inside.len());
                pipe.inside.extend(&bytes[..length]);
                self.tell(IoEvent::Wrote(side, length));
            }
            Move::ClientReads => self.client_reads(),
            Move::ClientHangUpIsSeen => self.tell(IoEvent::ClientHungUp),
            Move::ServerReads => self.server_reads(),
            Move::ServerExits => self.server_exits(0),
            Move::ExitIsSeen(status) => {
                self.process = Process::Reaped;
                self.tell(IoEvent::ServerExited(status));
            }
        }
    }

    fn client_reads(&mut self) {
        let Some(message) = self.to[CLIENT].receive() else { return };
        if message["result"].get("text").is_some() {
            self.client_reads_from = self.now + self.scenario.client.stall;
        }
        if message.get("error").is_some() {
            self.client_reads_from = self.now + self.scenario.client.stall_after_error;
        }
        self.client_got.push(message);
        self.client_sends();
    }

    fn client_sends(&mut self) {
        let ClientPlan { requests, waits_for_each_answer, closes_at_once, .. } = &self.scenario.client;
        let answers = self.client_got.iter().filter(|message| message.get("id").is_some()).count();
        let due = if *waits_for_each_answer { answers } else { usize::MAX };
        for (method, params) in requests.iter().take(due).skip(self.requests_sent) {
            self.requests_sent += 1;
            self.from[CLIENT].send(&request(self.requests_sent, method, params.clone()));
        }
        let has_sent_all = self.requests_sent == requests.len();
        self.from[CLIENT].writer_is_done = has_sent_all && (*closes_at_once || answers > requests.len());
    }

    fn server_reads(&mut self) {
        let Some(message) = self.to[SERVER].receive() else { return };
        let one_in = self.scenario.loses_one_in;
        let is_lost = one_in > 0 && self.session.is_cleared() && self.random.u8(..one_in) == 0;
        match message.get("id").filter(|_| is_lost).and_then(|id| Id::from_json(&id.to_string())) {
            Some(id) => {
                let refusal = Refusal::new(Reason::Remote, "away", "wait");
                self.tell(IoEvent::Event(Box::new(Event::Failed { id, refusal, expected: false })));
            }
            None => self.server.take(message, &mut self.from[SERVER]),
        }
    }

    fn server_exits(&mut self, status: i32) {
        if self.process == Process::Running {
            self.process = Process::Exited(status);
            self.from[SERVER].unwritten.clear();
            self.from[SERVER].writer_is_done = !self.scenario.server.leaves_output_open;
            self.to[SERVER].inside.clear();
        }
    }

    fn pass_time(&mut self) {
        let stall_ends = Some(self.client_reads_from).filter(|at| *at > self.now);
        let next = [self.session.deadline(), stall_ends, self.signal_at].into_iter().flatten().min();
        self.now = next.expect("the session is stuck").max(self.now);
        assert!(self.now - self.began < Duration::from_secs(36_000), "the session never ends");
        if self.signal_at.take_if(|at| *at <= self.now).is_some() {
            self.tell(IoEvent::Signal(15));
        } else if self.session.deadline().is_some_and(|due| due <= self.now) {
            self.tell(IoEvent::Tick);
            assert!(
                self.session.deadline().is_none_or(|due| due > self.now),
                "the same tick is asked for again"
            );
        }
    }

    fn tell(&mut self, happened: IoEvent) {
        self.session.handle(self.now, happened);
        self.most_buffered = self.most_buffered.max(self.session.buffered());
        for order in self.session.take_orders() {
            self.orders.push((order, self.now - self.began));
            match order {
                ProcessCommand::CloseInput => self.to[SERVER].writer_is_done = true,
                ProcessCommand::Terminate if self.scenario.server.ending != Ending::OnKill => {
                    self.server_exits(128 + 15)
                }
                ProcessCommand::Kill => self.server_exits(128 + 9),
                ProcessCommand::Terminate | ProcessCommand::Finish(_) => {}
            }
        }
    }
}
