//! Moves bytes and time between the operating system and a [`Session`]. It decides nothing.

use std::future::pending;
use std::time::Instant;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::memory::Memory;
use super::signals::Signals;
use super::stdio::ClientStreams;
use crate::core::gate::{Event, Refusal};
use crate::core::session::{IoEvent, ProcessCommand, Session, Side};
use crate::launch::upstream::{FromServer, Input, Output, Process, Upstream};

/// Runs a session to its end, and returns the exit status. `start` is called first, and after each pause.
pub async fn run(
    mut session: Session<'_>,
    mut client: ClientStreams,
    mut start: impl FnMut() -> Result<Upstream, Refusal>,
    mut signals: Signals,
) -> i32 {
    let (mut to_server, mut from_server, mut process) = (None, None, None);
    let mut memory = Memory::default();
    loop {
        let happened = if session.awaits_server() {
            match start() {
                Ok(it) => {
                    (to_server, from_server, process) =
                        (Some(it.to_server), Some(it.from_server), Some(it.process));
                    IoEvent::Started
                }
                Err(refusal) => IoEvent::Event(Box::new(Event::Refused(refusal))),
            }
        } else {
            let deadline = session.deadline().into_iter().chain(memory.deadline()).min();
            let can = session.transfers();
            let news = async {
                tokio::select! {
                    it = if_any(can.from_client, |buffer| read(Side::Client, &mut client.input, buffer)) => it,
                    it = if_any(from_server.as_mut().zip(can.from_server), |(source, buffer)| hear(source, buffer)) => it,
                    () = client.hang_up.wait(), if can.client_is_held_back => IoEvent::ClientHungUp,
                    status = if_any(process.as_mut(), Process::wait) => IoEvent::ServerExited(status),
                    () = if_any(deadline, |due| tokio::time::sleep_until(due.into())) => IoEvent::Tick,
                    number = signals.next() => IoEvent::Signal(number),
                }
            };
            // A write is nearly always possible at once, and only news can bring more to write.
            tokio::select! {
                biased;
                it = if_any(can.to_client, |bytes| write(Side::Client, &mut client.output, bytes)) => it,
                it = if_any(to_server.as_mut().zip(can.to_server), |(sink, bytes)| write(Side::Server, sink, bytes)) => it,
                it = news => it,
            }
        };
        let now = Instant::now();
        memory.update(now, session.buffered(), session.is_cleared());
        if matches!(happened, IoEvent::ServerExited(_)) {
            process = None;
        }
        session.handle(now, happened);
        memory.update(now, session.buffered(), session.is_cleared());
        for order in session.take_orders() {
            match (order, &mut process) {
                (ProcessCommand::CloseInput, _) => to_server = None,
                (ProcessCommand::Terminate, Some(process)) => process.terminate(),
                (ProcessCommand::Kill, Some(process)) => process.kill(),
                (ProcessCommand::Finish(_), _) => from_server = None,
                (ProcessCommand::Terminate | ProcessCommand::Kill, None) => {}
            }
        }
        if let Some(status) = session.exit_status() {
            // Where stdout is written by a thread, the last write may still be under way.
            if session.has_client() {
                tokio::select! { _ = client.output.flush() => {}, _ = signals.next() => {} }
            }
            return status;
        }
    }
}

// Each of these can be dropped at its await without losing a byte.

async fn write(side: Side, sink: &mut Output, bytes: &[u8]) -> IoEvent {
    match sink.write(bytes).await {
        Ok(length @ 1..) => IoEvent::Wrote(side, length),
        _ => IoEvent::WriteFailed(side),
    }
}

async fn read(side: Side, source: &mut Input, buffer: &mut Vec<u8>) -> IoEvent {
    match source.read_buf(buffer).await {
        Ok(1..) => IoEvent::Read(side),
        _ => IoEvent::ReadEnded(side),
    }
}

async fn hear(source: &mut FromServer, buffer: &mut Vec<u8>) -> IoEvent {
    match source {
        FromServer::Bytes(source) => read(Side::Server, source, buffer).await,
        #[cfg(feature = "remote")]
        FromServer::Events(events) => {
            events.recv().await.map_or(IoEvent::ReadEnded(Side::Server), |it| IoEvent::Event(Box::new(it)))
        }
    }
}

async fn if_any<T, F: Future>(subject: Option<T>, start: impl FnOnce(T) -> F) -> F::Output {
    match subject {
        Some(subject) => start(subject).await,
        None => pending().await,
    }
}
