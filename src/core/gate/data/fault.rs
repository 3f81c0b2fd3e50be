//! What the gate itself finds wrong with a server or a client.

use super::refusal::{Reason, Refusal};
use crate::base::advice::SEE_LOG;
use crate::core::surface::{Definition, DefinitionError, Kind};
use crate::core::wire::members::Ambiguity;

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("it did not answer the opening request in time")]
    NoGreeting,
    #[error(
        "it does not write one JSON-RPC message on each line, but uses another framing, such as Content-Length headers"
    )]
    OtherFraming,
    #[error("its greeting cannot be checked: {0}")]
    BadGreeting(Ambiguity),
    #[error("its instructions are not well-formed text")]
    BadInstructions,
    #[error("it did not finish `tools/list` in time")]
    ListingTimeout,
    #[error("its session expires again and again before it has listed")]
    KeepsExpiring,
    #[error("it announced a change during each of five listings in a row")]
    KeepsAnnouncing,
    #[error("it answered `{}` with an error or without a list", .kind.list_method())]
    ListingFailed { kind: Kind, server_said: Option<String> },
    #[error("its answer to `{}` cannot be checked: {cause}", .kind.list_method())]
    BadListing { kind: Kind, cause: Ambiguity },
    #[error("a {} that it lists has no digest: {cause}", .kind.noun())]
    BadDefinition { kind: Kind, cause: DefinitionError },
    #[error("its answer to `{}` is over the limit of {limit}", .kind.list_method())]
    ListingTooLarge { kind: Kind, limit: &'static str },
    #[error("a message from the {0} is over the limit of 64 MiB")]
    MessageTooLarge(&'static str),
    #[error("more than 64 MiB of messages waited for its listing")]
    QueueFull,
    #[error("the client sent a request under an id that is still open, so answers could be mixed up")]
    IdReused,
    #[error("it exited with status {0} before it had answered")]
    ServerExited(i32),
    #[error("it exited when mcp-pin tried a prompt with made-up arguments, which will not be tried again")]
    DiedOfProbe,
    #[error("it had not answered 4 seconds after the end of the client's input")]
    InputEnded,
    #[error("its answer is not one unambiguous JSON-RPC message")]
    UnreadableAnswer,
    #[error("the client has sent neither `initialize` nor a protocol version in `_meta`")]
    NotOpened,
    #[error("the call does not name an approved tool")]
    UnapprovedTool,
    #[error("the call names a tool that --only-tools leaves out")]
    OutOfScope,
    #[error("after the approval it declined the opening request that the client had made")]
    NotReopened { server_said: Option<String> },
    #[error("what it asks for is withheld, because the server has changed")]
    Withheld,
    #[error("the prompt's answer is not approved")]
    OtherBody,
    #[error("it names a prompt that the server does not list")]
    UnlistedPrompt,
    #[error("its answer has a skill's file that nobody has read yet")]
    UnreadFile(Definition),
    #[error("its answer has a skill's file that is not the approved one")]
    OtherFile,
    #[error("the tool's page is not approved")]
    OtherPage,
    #[error("it answered the opening request with an error")]
    GreetingFailed { server_said: Option<String> },
    #[error("a person has disabled what it asks for")]
    Disabled,
}

/// What is lost by a fault.
#[derive(Clone, Copy)]
pub enum FaultScope {
    Request,
    Session,
}

impl Fault {
    /// `review_step` is how a person gets to see a change.
    pub fn refusal(&self, cost: FaultScope, label: &str, review_step: &str) -> Refusal {
        const SERVER_FAULT: &str = "report this to the server's maintainers";
        let (reason, next) = match self {
            Self::NoGreeting | Self::ListingTimeout => {
                (Reason::Timeout, "raise --timeout if the server is only slow")
            }
            Self::ListingFailed { .. } if matches!(cost, FaultScope::Request) => (
                Reason::ListingFailed,
                "try again, and if this stays, look for the server's message in the client's log",
            ),
            Self::ListingFailed { .. } => (Reason::ListingFailed, SEE_LOG),
            Self::KeepsAnnouncing => {
                (Reason::ListingFailed, "try again, and if this stays, report it to the server's maintainers")
            }
            Self::KeepsExpiring => (Reason::Remote, SERVER_FAULT),
            Self::OtherFraming => (
                Reason::Malformed,
                "set the server to newline-delimited JSON, which is MCP's framing for stdio",
            ),
            Self::InputEnded => (Reason::Timeout, "keep the input open until every answer has come"),
            Self::ServerExited(_) => (Reason::ServerExited, SEE_LOG),
            Self::DiedOfProbe => (Reason::ServerExited, "restart the server"),
            Self::BadGreeting(_)
            | Self::BadInstructions
            | Self::BadListing { .. }
            | Self::BadDefinition { .. }
            | Self::UnreadableAnswer => (Reason::Malformed, SERVER_FAULT),
            Self::MessageTooLarge(_) => (Reason::Limit, "restart the server, and ask for less at a time"),
            Self::ListingTooLarge { .. } | Self::QueueFull => (Reason::Limit, SERVER_FAULT),
            Self::IdReused | Self::NotOpened => {
                (Reason::ClientError, "report this to the client's maintainers")
            }
            Self::Disabled => (Reason::Disabled, "enable it again before it can be used"),
            Self::Withheld | Self::OtherBody | Self::OtherFile | Self::OtherPage | Self::UnreadFile(_) => {
                (Reason::Withheld, review_step)
            }
            Self::GreetingFailed { .. } => {
                (Reason::GreetingFailed, "mend what the server says, and restart it")
            }
            Self::NotReopened { .. } => (Reason::ListingFailed, "restart the server in the client"),
            Self::UnlistedPrompt => (Reason::UnapprovedTool, "list the prompts again and get one of those"),
            Self::UnapprovedTool | Self::OutOfScope => {
                (Reason::UnapprovedTool, "list the tools again and call one of those")
            }
        };
        let what = match (self, cost) {
            (Self::ServerExited(_) | Self::DiedOfProbe, _) => "lost",
            (Self::GreetingFailed { .. }, _) => "could not open",
            (_, FaultScope::Request) => "refused a request to",
            (_, FaultScope::Session) => "refused to run",
        };
        let server_said = match self {
            Self::ListingFailed { server_said, .. }
            | Self::NotReopened { server_said }
            | Self::GreetingFailed { server_said } => server_said.clone(),
            _ => None,
        };
        Refusal { server_said, ..Refusal::new(reason, format!("{what} the server {label}: {self}"), next) }
    }
}
