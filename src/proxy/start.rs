//! Starts a local server, or connects to a remote one.

use std::fmt::Display;
use std::time::Duration;

use super::server_store::ServerStore;
use crate::core::gate::{Reason, Refusal};
use crate::launch::upstream::{self, Spec, Upstream, UrlSpec};

/// `program` is what to call the server's program in an error.
pub fn start(
    store: &ServerStore,
    spec: &Spec,
    program: &str,
    timeout: Option<Duration>,
) -> Result<Upstream, Refusal> {
    match spec {
        Spec::Command(spec) => upstream::spawn(spec).map_err(|error| cannot_start(store, program, &error)),
        Spec::Url(spec) => connect(store, spec, timeout),
    }
}

pub fn cannot_start(store: &ServerStore, program: &str, error: &impl Display) -> Refusal {
    Refusal::new(
        Reason::CannotStart,
        format!("cannot start `{program}` for the server {}: {error}", store.server.handle()),
        "check the command in the client's config; a client's PATH can be shorter than a terminal's",
    )
}

#[cfg(feature = "remote")]
fn connect(store: &ServerStore, spec: &UrlSpec, timeout: Option<Duration>) -> Result<Upstream, Refusal> {
    use crate::launch::remote::oauth::Bearer;
    use crate::launch::remote::{self, Endpoint};

    let handle = store.server.handle();
    let endpoint = Endpoint::new(spec).map_err(|error| store.refusal(Reason::Remote, &error))?;
    let login = store.commands.spell(&format!("login {handle}"));
    let bearer = Bearer::new(store.get()?.clone(), store.server.clone(), &endpoint.url, login);
    Ok(remote::connect(endpoint, bearer, handle, timeout))
}

#[cfg(not(feature = "remote"))]
fn connect(store: &ServerStore, _: &UrlSpec, _: Option<Duration>) -> Result<Upstream, Refusal> {
    let problem = crate::base::advice::Problem::new(
        "this mcp-pin was built without the `remote` feature",
        "install one that has it",
    );
    Err(store.refusal(Reason::Remote, &problem))
}
