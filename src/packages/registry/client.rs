//! HTTP to a registry, through the proxy and with the certificates and logins that its installer has.

use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use super::{Answer, Unanswered};
use crate::packages::settings::Settings;

#[cfg_attr(not(feature = "remote"), allow(dead_code))]
pub struct Connection {
    pub proxy: Option<String>,
    pub no_proxy: String,
    /// Files of certificates that are trusted beside the system's.
    pub certificates: Vec<PathBuf>,
    pub checks_certificates: bool,
}

impl Connection {
    /// As the entry's environment has it.
    pub fn of(settings: &Settings, certificate_variable: &str) -> Self {
        let variable = |name: &str| {
            let value = settings.variable(name).or_else(|| settings.variable(&name.to_lowercase()));
            value?.into_string().ok().filter(|it| !it.is_empty())
        };
        Self {
            proxy: ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"].into_iter().find_map(variable),
            no_proxy: variable("NO_PROXY").unwrap_or_default(),
            certificates: Vec::from_iter(variable(certificate_variable).map(PathBuf::from)),
            checks_certificates: true,
        }
    }
}

/// An `Authorization` header for the URLs that start so, their scheme aside.
pub struct Login {
    pub prefix: String,
    pub header: String,
}

impl Login {
    pub fn basic(prefix: String, user: &str, password: &str) -> Self {
        Self { prefix, header: format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))) }
    }

    /// Takes a login out of a registry's URL. It is for the whole host, since archives are often in another folder.
    pub fn take_from(url: &mut Url) -> Option<Self> {
        let [user, password] = [url.username(), url.password().unwrap_or_default()]
            .map(|it| percent_decode_str(it).decode_utf8_lossy().into_owned());
        url.set_username("").and(url.set_password(None)).ok()?;
        (!user.is_empty() || !password.is_empty())
            .then(|| Self::basic(format!("//{}/", url.authority()), &user, &password))
    }
}

pub struct Client {
    #[cfg(feature = "remote")]
    http: reqwest::blocking::Client,
    logins: Vec<Login>,
    /// A login goes over plain HTTP only to a registry that is set up so.
    origins: Vec<url::Origin>,
}

/// `base`, with these parts after its path. Each stays one part, whatever it holds.
pub fn below(base: &Url, parts: &[&str]) -> Url {
    let mut url = base.clone();
    url.path_segments_mut().into_iter().for_each(|mut path| _ = path.pop_if_empty().extend(parts));
    url
}

fn failed(cause: &str) -> Unanswered {
    Unanswered::Failed(cause.into())
}

impl Client {
    pub fn send(&self, url: &Url, accept: &str, body: Option<&Value>) -> Answer<Vec<u8>> {
        self.look_up(url, accept, body)?.ok_or(Unanswered::NotOffered)
    }

    pub fn json(&self, url: &Url, accept: &str, body: Option<&Value>) -> Answer<Value> {
        serde_json::from_slice(&self.send(url, accept, body)?)
            .map_err(|_| failed("the registry's answer is not JSON"))
    }

    #[cfg_attr(not(feature = "remote"), allow(dead_code))]
    fn login_for(&self, url: &Url) -> Option<&str> {
        let address = format!("//{}{}", url.authority(), url.path());
        let fitting = self.logins.iter().filter(|it| address.starts_with(&it.prefix));
        let is_safe = url.scheme() == "https" || self.origins.contains(&url.origin());
        fitting.max_by_key(|it| it.prefix.len()).filter(|_| is_safe).map(|it| it.header.as_str())
    }
}

#[cfg(not(feature = "remote"))]
impl Client {
    pub fn new(_: &Connection, _: Vec<Login>, _: &[&Url]) -> Answer<Self> {
        Err(Unanswered::NotOffered)
    }

    pub fn look_up(&self, _: &Url, _: &str, _: Option<&Value>) -> Answer<Option<Vec<u8>>> {
        Err(Unanswered::NotOffered)
    }
}

#[cfg(feature = "remote")]
mod over_http {
    use std::io::Read;
    use std::time::Duration;

    use flate2::read::GzDecoder;
    use reqwest::header::{ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE};
    use reqwest::{Certificate, NoProxy, Proxy, StatusCode};

    use super::*;
    use crate::launch::remote::{RemoteError, USER_AGENT, is_passing, set_up_tls};

    const LARGEST_ANSWER: u64 = 256 << 20;
    /// For connecting, and for each wait for more of an answer.
    const PATIENCE: Duration = Duration::from_secs(20);

    impl Client {
        pub fn new(connection: &Connection, logins: Vec<Login>, registries: &[&Url]) -> Answer<Self> {
            set_up_tls();
            let read = |path: &PathBuf| Certificate::from_pem_bundle(&std::fs::read(path).ok()?).ok();
            let mut builder = reqwest::blocking::Client::builder()
                .user_agent(USER_AGENT)
                .referer(false)
                .timeout(PATIENCE)
                .tls_certs_merge(connection.certificates.iter().filter_map(read).flatten())
                .tls_danger_accept_invalid_certs(!connection.checks_certificates);
            if let Some(proxy) = &connection.proxy {
                let direct =
                    NoProxy::from_string(&format!("localhost,127.0.0.0/8,::1,{}", connection.no_proxy));
                builder = builder.proxy(
                    Proxy::all(proxy).map_err(|_| failed("its proxy's URL cannot be read"))?.no_proxy(direct),
                );
            }
            let http = builder.build().map_err(|_| failed("TLS cannot be set up"))?;
            Ok(Self { http, logins, origins: registries.iter().map(|it| it.origin()).collect() })
        }

        /// It tries twice, since one lost request would make an upgrade wait for a person.
        /// `None` is for status 404.
        pub fn look_up(&self, url: &Url, accept: &str, body: Option<&Value>) -> Answer<Option<Vec<u8>>> {
            match self.send_once(url, accept, body) {
                Err(Unanswered::Failed(_)) => self.send_once(url, accept, body),
                answer => answer,
            }
        }

        fn send_once(&self, url: &Url, accept: &str, body: Option<&Value>) -> Answer<Option<Vec<u8>>> {
            let mut request = match body {
                Some(body) => self
                    .http
                    .post(url.clone())
                    .header(CONTENT_TYPE, "application/json")
                    .body(body.to_string()),
                None => self.http.get(url.clone()),
            };
            if let Some(login) = self.login_for(url) {
                request = request.header(AUTHORIZATION, login);
            }
            // Some servers call an archive's own compression an encoding, and its hash is of the bytes as they come.
            let is_a_document = accept.contains("json");
            let request = request
                .header(ACCEPT, accept)
                .header(ACCEPT_ENCODING, if is_a_document { "gzip" } else { "identity" });
            let response =
                request.send().map_err(|it| Unanswered::Failed(RemoteError::from(it).to_string()))?;
            let is_packed =
                is_a_document && response.headers().get(CONTENT_ENCODING).is_some_and(|it| it == "gzip");
            let source: Box<dyn Read> = match response.status() {
                status if is_passing(status) && status != StatusCode::NOT_IMPLEMENTED => {
                    return Err(Unanswered::Failed(format!("the registry answered {}", status.as_u16())));
                }
                StatusCode::NOT_FOUND => return Ok(None),
                status if !status.is_success() => return Err(Unanswered::NotOffered),
                _ if is_packed => Box::new(GzDecoder::new(response)),
                _ => Box::new(response),
            };
            let mut bytes = Vec::new();
            match source.take(LARGEST_ANSWER).read_to_end(&mut bytes) {
                Ok(length) if (length as u64) < LARGEST_ANSWER => Ok(Some(bytes)),
                Ok(_) => Err(failed("the registry's answer is over the size limit")),
                Err(_) => Err(failed("the connection to it broke")),
            }
        }
    }
}
