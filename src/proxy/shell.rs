//! Moves bytes and time between the operating system and a [`Session`]. It decides nothing.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Instant;

use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::memory::Memory;
use super::rare_events::RareEvents;
use super::signals::Signals;
use super::stdio::ClientStreams;
use crate::core::gate::{Event, Refusal};
use crate::core::session::{IoEvent, ProcessCommand, Session, Side, Transfers};
use crate::launch::upstream::{FromServer, Input, Output, Upstream};

/// All that a session waits for.
struct Sources {
    from_client: Input,
    to_client: Output,
    from_server: Option<FromServer>,
    to_server: Option<Output>,
    rare: RareEvents,
    /// Which of the two inputs and the rare events is asked first. They take turns, so that a flood starves none.
    turn: usize,
}

/// Runs a session to its end, and returns the exit status. `start` is called first, and after each pause.
pub async fn run(
    mut session: Session<'_>,
    ClientStreams { input, output, hang_up }: ClientStreams,
    mut start: impl FnMut() -> Result<Upstream, Refusal>,
    signals: Signals,
) -> i32 {
    let rare = RareEvents::new(signals).await;
    let mut sources =
        Sources { from_client: input, to_client: output, from_server: None, to_server: None, rare, turn: 0 };
    let mut memory = Memory::default();
    loop {
        let happened = if session.awaits_server() {
            start().map_or_else(|it| IoEvent::Event(Box::new(Event::Refused(it))), |it| sources.connect(it))
        } else {
            sources.rare.set_deadline(session.deadline().into_iter().chain(memory.deadline()).min());
            let mut can = session.transfers();
            let is_held_back = can.client_is_held_back;
            let next = poll_fn(|context| sources.poll(context, &mut can));
            match is_held_back {
                true => tokio::select! { it = next => it, () = hang_up.wait() => IoEvent::ClientHungUp },
                false => next.await,
            }
        };
        let now = Instant::now();
        memory.update(now, session.buffered(), session.is_cleared());
        session.handle(now, happened);
        memory.update(now, session.buffered(), session.is_cleared());
        session.take_orders().into_iter().for_each(|order| sources.obey(order));
        if let Some(status) = session.exit_status() {
            // Where stdout is written by a thread, the last write may still be under way.
            if session.has_client() {
                tokio::select! { _ = sources.to_client.flush() => {}, _ = sources.rare.signals.next() => {} }
            }
            return status;
        }
    }
}

impl Sources {
    fn connect(&mut self, server: Upstream) -> IoEvent {
        (self.to_server, self.from_server) = (Some(server.to_server), Some(server.from_server));
        self.rare.watch(server.process);
        IoEvent::Started
    }

    fn obey(&mut self, order: ProcessCommand) {
        match (order, self.rare.process()) {
            (ProcessCommand::CloseInput, _) => self.to_server = None,
            (ProcessCommand::Terminate, Some(process)) => process.terminate(),
            (ProcessCommand::Kill, Some(process)) => process.kill(),
            (ProcessCommand::Finish(_), _) => self.from_server = None,
            (ProcessCommand::Terminate | ProcessCommand::Kill, None) => {}
        }
    }

    /// Writes come first: one is nearly always possible at once, and only news can bring more to write.
    fn poll(&mut self, context: &mut Context, can: &mut Transfers) -> Poll<IoEvent> {
        let sinks = [
            (Side::Client, Some(&mut self.to_client), can.to_client),
            (Side::Server, self.to_server.as_mut(), can.to_server),
        ];
        for (side, sink, bytes) in sinks {
            if let Some((sink, bytes)) = sink.zip(bytes)
                && let ready @ Poll::Ready(_) = write(side, sink, bytes, context)
            {
                return ready;
            }
        }
        for _ in 0..3 {
            self.turn = (self.turn + 1) % 3;
            let polled = match (self.turn, &mut can.from_client, &mut can.from_server, &mut self.from_server)
            {
                (0, Some(buffer), ..) => read(Side::Client, &mut self.from_client, buffer, context),
                (1, _, Some(buffer), Some(source)) => hear(source, buffer, context),
                (2, ..) => self.rare.poll(),
                _ => Poll::Pending,
            };
            if polled.is_ready() {
                return polled;
            }
        }
        Poll::Pending
    }
}

fn write(side: Side, sink: &mut Output, bytes: &[u8], context: &mut Context) -> Poll<IoEvent> {
    Pin::new(sink).poll_write(context, bytes).map(|written| match written {
        Ok(length @ 1..) => IoEvent::Wrote(side, length),
        _ => IoEvent::WriteFailed(side),
    })
}

fn read(side: Side, source: &mut Input, buffer: &mut Vec<u8>, context: &mut Context) -> Poll<IoEvent> {
    pin!(source.read_buf(buffer)).poll(context).map(|read| match read {
        Ok(1..) => IoEvent::Read(side),
        _ => IoEvent::ReadEnded(side),
    })
}

fn hear(source: &mut FromServer, buffer: &mut Vec<u8>, context: &mut Context) -> Poll<IoEvent> {
    match source {
        FromServer::Bytes(source) => read(Side::Server, source, buffer, context),
        #[cfg(feature = "remote")]
        FromServer::Events(events) => events
            .poll_recv(context)
            .map(|it| it.map_or(IoEvent::ReadEnded(Side::Server), |it| IoEvent::Event(Box::new(it)))),
    }
}
