//! The server's life as a state machine: events in, orders out, no I/O and no clock.
//!
//! ```text
//! Starting -> Running -> Draining -> Stopping (input closed -> terminated -> killed) -> Exited -> Gone
//! ```
//!
//! It only moves to the right, and may skip states. The end of a pause starts it over, from `Gone` alone, so
//! there are never two servers. Every state from `Draining` on has a timer or waits for
//! an exit that a kill has made certain, so a life that has begun to end always reaches `Gone`. A server is
//! `Gone` only once its process has exited and its output has been read, so nothing that it wrote is lost.
//!
//! The caller carries out each [`ProcessCommand`], and sends [`LifecycleEvent::Tick`] at [`Lifecycle::deadline`]. Its times are
//! those of the [listening clock](super::clock).

use std::time::{Duration, Instant};

/// After the end of the client's input, how long open requests may go without any being answered.
const DRAIN: Duration = Duration::from_secs(4);
const BEFORE_TERMINATE: Duration = Duration::from_secs(2);
const BEFORE_KILL: Duration = Duration::from_secs(1);
/// After the server's exit, how long its output may stay open and silent.
const LAST_OUTPUT: Duration = Duration::from_millis(500);
/// And how long it is read at all. A daemon can have inherited it.
const LAST_OUTPUT_AT_MOST: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifecycle {
    /// The server has not been started, and may never be.
    Starting,
    Running,
    /// The client has no more to say, and its open requests are given time.
    Draining {
        give_up_at: Instant,
    },
    /// The server is being pushed towards its exit.
    Stopping {
        push: StopStage,
        cause: StopCause,
        output: Output,
    },
    /// The process is gone, and the rest of its output is being read.
    Exited {
        end: End,
        quiet_until: Instant,
        give_up_at: Instant,
    },
    Gone,
}

/// The last push that a stopping server has had, and when the next is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopStage {
    InputClosed { terminate_at: Instant },
    Terminated { kill_at: Instant },
    Killed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopCause {
    /// Nothing was left to wait for.
    Done,
    /// Requests were still open when the time for draining ran out.
    OutOfTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    Open,
    Ended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct End {
    /// The server's own exit status, or 0 if it was our signal that ended it.
    pub status: i32,
    pub cause: StopCause,
}

#[derive(Clone, Copy, Debug)]
pub enum LifecycleEvent {
    Started,
    /// The client will send nothing more.
    InputEnded,
    /// One of the client's requests has been answered.
    Answered,
    /// No request is open any more, or nobody is left to read an answer.
    Drained,
    /// The server has written something.
    Spoke,
    OutputEnded,
    Exited(i32),
    /// The session was refused or paused, or we were told to go.
    Stop,
    /// A pause has ended.
    Restart,
    Tick,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcessCommand {
    CloseInput,
    Terminate,
    Kill,
    /// The server has ended, and nothing more is to be read from it.
    Finish(End),
}

impl Lifecycle {
    pub fn deadline(&self) -> Option<Instant> {
        match *self {
            Self::Draining { give_up_at } => Some(give_up_at),
            Self::Stopping { push: StopStage::InputClosed { terminate_at }, .. } => Some(terminate_at),
            Self::Stopping { push: StopStage::Terminated { kill_at }, .. } => Some(kill_at),
            Self::Exited { quiet_until, give_up_at, .. } => Some(quiet_until.min(give_up_at)),
            Self::Starting | Self::Running | Self::Stopping { push: StopStage::Killed, .. } | Self::Gone => {
                None
            }
        }
    }

    pub fn step(&mut self, now: Instant, event: LifecycleEvent) -> Vec<ProcessCommand> {
        use LifecycleEvent as On;
        if matches!(event, On::Tick) && self.deadline().is_none_or(|due| now < due) {
            return Vec::new();
        }
        let input_closed = StopStage::InputClosed { terminate_at: now + BEFORE_TERMINATE };
        let terminated = StopStage::Terminated { kill_at: now + BEFORE_KILL };
        let stopping = |push, cause, output| Self::Stopping { push, cause, output };
        let exited =
            |end| Self::Exited { end, quiet_until: now + LAST_OUTPUT, give_up_at: now + LAST_OUTPUT_AT_MOST };
        let (next, orders) = match (*self, event) {
            (Self::Starting, On::Started) => (Self::Running, vec![]),
            (Self::Starting, On::Stop) => (Self::Gone, vec![ProcessCommand::CloseInput]),

            (Self::Running, On::InputEnded) | (Self::Draining { .. }, On::Answered) => {
                (Self::Draining { give_up_at: now + DRAIN }, vec![])
            }
            (Self::Draining { .. }, On::Drained) => {
                (stopping(input_closed, StopCause::Done, Output::Open), vec![ProcessCommand::CloseInput])
            }
            (Self::Draining { .. }, On::Tick) => {
                (stopping(input_closed, StopCause::OutOfTime, Output::Open), vec![ProcessCommand::CloseInput])
            }
            (Self::Running | Self::Draining { .. }, On::OutputEnded) => {
                (stopping(input_closed, StopCause::Done, Output::Ended), vec![ProcessCommand::CloseInput])
            }
            (Self::Running | Self::Draining { .. }, On::Stop) => (
                stopping(terminated, StopCause::Done, Output::Open),
                vec![ProcessCommand::CloseInput, ProcessCommand::Terminate],
            ),
            (Self::Running | Self::Draining { .. }, On::Exited(status)) => {
                (exited(End { status, cause: StopCause::Done }), vec![ProcessCommand::CloseInput])
            }

            (Self::Stopping { push: StopStage::InputClosed { .. }, cause, output }, On::Stop | On::Tick) => {
                (stopping(terminated, cause, output), vec![ProcessCommand::Terminate])
            }
            (Self::Stopping { push: StopStage::Terminated { .. }, cause, output }, On::Tick) => {
                (stopping(StopStage::Killed, cause, output), vec![ProcessCommand::Kill])
            }
            (Self::Stopping { push, cause, .. }, On::OutputEnded) => {
                (stopping(push, cause, Output::Ended), vec![])
            }
            (Self::Stopping { push, cause, output }, On::Exited(status)) => {
                let by_our_signal = status > 128 && !matches!(push, StopStage::InputClosed { .. });
                let end = End { status: if by_our_signal { 0 } else { status }, cause };
                match output {
                    Output::Open => (exited(end), vec![]),
                    Output::Ended => (Self::Gone, vec![ProcessCommand::Finish(end)]),
                }
            }

            (Self::Exited { end, give_up_at, .. }, On::Spoke) => {
                (Self::Exited { end, quiet_until: now + LAST_OUTPUT, give_up_at }, vec![])
            }
            (Self::Exited { end, .. }, On::OutputEnded | On::Tick) => {
                (Self::Gone, vec![ProcessCommand::Finish(end)])
            }

            (Self::Gone, On::Restart) => (Self::Starting, vec![]),

            (unchanged, _) => (unchanged, vec![]),
        };
        *self = next;
        orders
    }
}
