//! Where a remote server is, and the HTTP client that may talk to it.

use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::{Attempt, Policy};
use reqwest::{Client, Response, StatusCode, Url};

use super::{RemoteError, Result};
use crate::base::variables::expand;
use crate::launch::runner::is_loopback;
use crate::launch::upstream::UrlSpec;

pub const USER_AGENT: &str = concat!("mcp-pin/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Endpoint {
    pub url: Url,
    pub headers: HeaderMap,
    pub client: Client,
}

impl Endpoint {
    pub fn new(spec: &UrlSpec) -> Result<Self> {
        let fill = |text: &str| {
            let unset = |name| {
                RemoteError::new(
                    format!("the variable {name} has no value"),
                    "set it in the environment, or for the proxy give it with --secret",
                )
            };
            expand(text, |name| spec.variable(name)).map_err(unset)
        };
        let url = secure_url(&fill(&spec.url)?)?;
        let mut headers = HeaderMap::new();
        for header in &spec.headers {
            let malformed =
                || RemoteError::new("a header is not `Name: value` on one line", "correct that --header");
            let (name, value) = header.split_once(':').ok_or_else(malformed)?;
            let mut value = HeaderValue::try_from(fill(value.trim())?).map_err(|_| malformed())?;
            value.set_sensitive(true);
            headers.append(HeaderName::try_from(name.trim()).map_err(|_| malformed())?, value);
        }
        Ok(Self { client: client_for(&url)?, url, headers })
    }
}

pub fn secure_url(text: &str) -> Result<Url> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url)));
    url.ok_or_else(|| RemoteError::new("a URL must be https, or http to this machine", "use an https URL"))
}

/// Comes before any client is built.
pub fn set_up_tls() {
    #[cfg(not(any(windows, target_os = "macos")))]
    #[allow(
        deprecated,
        reason = "it lacks post-quantum key exchange, but the other provider needs much more to build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// It follows a redirect only within the origin, and only one that keeps the request as it is.
pub fn client_for(url: &Url) -> Result<Client> {
    set_up_tls();
    let origin = url.origin();
    let redirect = move |attempt: Attempt| match attempt.url().origin() == origin
        && matches!(attempt.status().as_u16(), 307 | 308)
    {
        true if attempt.previous().len() > 5 => attempt.error("too many redirects"),
        true => attempt.follow(),
        false => attempt.stop(),
    };
    let builder = Client::builder().user_agent(USER_AGENT).referer(false);
    let builder = builder
        .redirect(Policy::custom(redirect))
        .retry(reqwest::retry::never())
        .connect_timeout(CONNECT_TIMEOUT);
    let builder = if is_loopback(url) { builder.no_proxy() } else { builder };
    builder
        .build()
        .map_err(|_| RemoteError::new("TLS cannot be set up", "install the system's root certificates"))
}

/// Whether the same request may well work a little later.
pub fn is_passing(status: StatusCode) -> bool {
    status.is_server_error() || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
}

/// A whole body of at most `limit` bytes.
pub async fn body(mut response: Response, limit: usize) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        if body.len() > limit {
            return Err(too_large());
        }
    }
    Ok(body)
}

pub fn too_large() -> RemoteError {
    RemoteError::new("its answer is over the size limit", "ask for less at a time")
}
