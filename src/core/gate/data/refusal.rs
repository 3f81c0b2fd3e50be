//! The errors that the client gets from mcp-pin itself.
//!
//! Some clients pass `error.message` to the model, so no message here holds text that the server wrote.

use serde_json::{Value, json};

use crate::base::exit;

const UNAPPROVED_CHANGE: i64 = -31042;
const REFUSED: i64 = -31043;
const AFTER_SENDING: &str = " This request had reached the server, and may have taken effect.";

/// The kinds of refusal. Their names are public, in the log and in `error.data`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    UnapprovedChange,
    UnapprovedTool,
    Withheld,
    Disabled,
    GreetingFailed,
    ListingFailed,
    Timeout,
    Malformed,
    Limit,
    ClientError,
    CannotStart,
    ServerExited,
    Remote,
    Secret,
    Sandbox,
    Lock,
    Code,
    Policy,
    Denied,
    PluginOff,
    Store,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::UnapprovedChange => "unapproved-change",
            Self::UnapprovedTool => "unapproved-tool",
            Self::Withheld => "withheld",
            Self::Disabled => "disabled",
            Self::GreetingFailed => "greeting-failed",
            Self::ListingFailed => "listing-failed",
            Self::Timeout => "timeout",
            Self::Malformed => "malformed",
            Self::Limit => "limit",
            Self::ClientError => "client-error",
            Self::CannotStart => "cannot-start",
            Self::ServerExited => "server-exited",
            Self::Remote => "remote",
            Self::Secret => "secret",
            Self::Sandbox => "sandbox",
            Self::Lock => "lock",
            Self::Code => "code",
            Self::Policy => "policy",
            Self::Denied => "denied",
            Self::PluginOff => "plugin-off",
            Self::Store => "store",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub reason: Reason,
    /// What mcp-pin did and why, as in "refused to run the server files: …".
    pub cause: String,
    pub next: String,
    /// The server's own words about it. They never go to the client.
    pub server_said: Option<String>,
    pub exit_status: i32,
    /// What ends a pause over it, if that is not a review.
    pub approval_step: Option<String>,
}

impl Refusal {
    pub fn new(reason: Reason, cause: impl Into<String>, next: impl Into<String>) -> Self {
        let exit_status = match reason {
            Reason::UnapprovedChange => exit::UNAPPROVED_CHANGE,
            Reason::CannotStart => exit::CANNOT_START,
            _ => exit::FAILURE,
        };
        Self {
            reason,
            cause: cause.into(),
            next: next.into(),
            server_said: None,
            exit_status,
            approval_step: None,
        }
    }

    /// For an unapproved change. `review_step` is how a person gets to see it.
    pub fn blocked(label: &str, summary: &str, review_step: &str) -> Self {
        let cause = format!("paused the server {label}: {summary}");
        Self::new(Reason::UnapprovedChange, cause, format!("{review_step}, then restart the server"))
    }

    pub fn to_error(&self) -> Value {
        self.error_ending_with("")
    }

    /// For a request that the server already has. Sending it again could do the same thing twice.
    pub fn to_error_after_sending(&self) -> Value {
        self.error_ending_with(AFTER_SENDING)
    }

    /// For a request during a pause. It begins with the command, because clients cut an error short.
    pub fn to_error_in_pause(&self, review_step: &str, was_sent: bool) -> Value {
        let (cause, end) = (&self.cause, if was_sent { AFTER_SENDING } else { "" });
        let step = self.approval_step.as_deref().unwrap_or(review_step);
        self.error(&format!(
            "A person must {step}. mcp-pin {cause}. It resumes once that is approved, with no restart.{end}"
        ))
    }

    /// For a request during a pause that no review can end.
    pub fn to_error_after_rejection(&self) -> Value {
        let cause = &self.cause;
        self.error(&format!(
            "A person must put the approved version of this server back, or remove it. mcp-pin {cause}. That change was rejected. If calls still fail once it is back, restart the server."
        ))
    }

    fn error_ending_with(&self, end: &str) -> Value {
        // A model may read this, and only a wrong call is the model's to fix.
        let who = if self.reason == Reason::UnapprovedTool { "The caller" } else { "A person" };
        let stop = if self.cause.ends_with('?') { "" } else { "." };
        self.error(&format!("mcp-pin {}{stop} {who} needs to {}.{end}", self.cause, self.next))
    }

    fn error(&self, message: &str) -> Value {
        let code = if self.reason == Reason::UnapprovedChange { UNAPPROVED_CHANGE } else { REFUSED };
        json!({ "code": code, "message": message, "data": { "reason": self.reason.name() } })
    }
}

/// Whether an error with this code is one of ours.
pub fn is_refusal_code(code: i64) -> bool {
    matches!(code, UNAPPROVED_CHANGE | REFUSED)
}
