//! Starts a local server, or connects to a remote one.

use std::fmt::Display;
use std::time::Duration;

use super::journal::Journal;
use crate::gate::{Reason, Refusal};
use crate::upstream::{self, Spec, Upstream, UrlSpec};

/// `program` is what to call the server's program in an error.
pub fn start(
    journal: &Journal,
    spec: &Spec,
    program: &str,
    timeout: Option<Duration>,
) -> Result<Upstream, Refusal> {
    match spec {
        Spec::Command(spec) => upstream::spawn(spec).map_err(|error| cannot_start(journal, program, &error)),
        Spec::Url(spec) => connect(journal, spec, timeout),
    }
}

pub fn cannot_start(journal: &Journal, program: &str, error: &impl Display) -> Refusal {
    Refusal::new(
        Reason::CannotStart,
        format!("cannot start `{program}` for the server {}: {error}", journal.server.handle()),
        "check the command in the client's config; a client's PATH can be shorter than a terminal's",
    )
}

#[cfg(feature = "remote")]
fn connect(journal: &Journal, spec: &UrlSpec, timeout: Option<Duration>) -> Result<Upstream, Refusal> {
    use crate::remote::oauth::Bearer;
    use crate::remote::{self, Endpoint};

    let handle = journal.server.handle();
    let endpoint = Endpoint::new(spec).map_err(|error| journal.refusal(Reason::Remote, &error))?;
    let login = journal.commands.spell(&format!("login {handle}"));
    let bearer = Bearer::new(journal.store()?.clone(), journal.server.clone(), &endpoint.url, login);
    Ok(remote::connect(endpoint, bearer, handle, timeout))
}

#[cfg(not(feature = "remote"))]
fn connect(journal: &Journal, _: &UrlSpec, _: Option<Duration>) -> Result<Upstream, Refusal> {
    let problem = crate::advice::Problem::new(
        "this mcp-pin was built without the `remote` feature",
        "install one that has it",
    );
    Err(journal.refusal(Reason::Remote, &problem))
}
