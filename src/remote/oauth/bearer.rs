//! The token that a session sends. The keychain is asked only once a server has asked for one.

use oauth2::{RefreshToken, RequestTokenError};
use reqwest::{Response, Url};
use tokio::sync::Mutex;

use super::grant::http;
use super::{Grant, canonical, challenge};
use crate::remote::{RemoteError, Result};
use crate::store::{Server, Store};

pub struct Bearer {
    store: Store,
    server: Server,
    url: String,
    login_command: String,
    token: Mutex<Option<String>>,
}

impl Bearer {
    pub fn new(store: Store, server: Server, url: &Url, login_command: String) -> Self {
        Self { store, server, url: canonical(url), login_command, token: Mutex::default() }
    }

    pub(in crate::remote) async fn current(&self) -> Option<String> {
        self.token.lock().await.clone()
    }

    pub(in crate::remote) fn needs_login(&self, cause: &str) -> RemoteError {
        RemoteError {
            needs_login: true,
            ..RemoteError::new(cause, format!("run `{}` in a terminal", self.login_command))
        }
    }

    /// The lock and the login. Waiting for either must not stall the session.
    async fn stored(&self) -> Result<(std::fs::File, Grant)> {
        let (store, server) = (self.store.clone(), self.server.clone());
        let read = tokio::task::spawn_blocking(move || {
            Ok::<_, RemoteError>((Grant::lock(&store, &server)?, Grant::load(&server)?))
        })
        .await;
        match read.map_err(|_| self.needs_login("its login cannot be read"))? {
            Ok((lock, Some(grant))) if grant.url == self.url => Ok((lock, grant)),
            Ok(_) => Err(self.needs_login("it needs a login")),
            Err(error) => Err(self.needs_login(&format!("it needs a login, and {error}"))),
        }
    }

    /// A token other than the one that was turned down: another request's, another proxy's, or a fresh one.
    pub(in crate::remote) async fn replace(&self, rejected: Option<String>) -> Result<String> {
        let mut token = self.token.lock().await;
        if let Some(newer) = token.as_ref().filter(|_| *token != rejected) {
            return Ok(newer.clone());
        }
        let (_lock, mut grant) = self.stored().await?;
        if rejected.as_ref() == Some(&grant.access_token) {
            let expired = || self.needs_login("its login has expired");
            // Only ever to the endpoint that the login came from, whatever the server names now.
            let (client, refresh_token) =
                (grant.client()?, RefreshToken::new(grant.refresh_token.clone().ok_or_else(expired)?));
            let request = client
                .exchange_refresh_token(&refresh_token)
                .add_extra_param("resource", grant.resource.clone());
            let tokens = request.request_async(&http).await;
            grant.take_tokens(&tokens.map_err(|error| {
                if let RequestTokenError::Request(cause) = error { cause } else { expired() }
            })?);
            grant.save(&self.server)?;
        }
        Ok(token.insert(grant.access_token).clone())
    }

    /// Fails if the server wants more scopes, which the next login then asks for.
    pub(in crate::remote) async fn note_wanted_scope(&self, response: &Response) -> Result<()> {
        if challenge(response, "error").as_deref() != Some("insufficient_scope") {
            return Ok(());
        }
        let mut token = self.token.lock().await;
        let (_lock, mut grant) = self.stored().await?;
        grant.widen(
            challenge(response, "scope").unwrap_or_default().split_whitespace().take(32).map(Into::into),
        );
        grant.save(&self.server)?;
        // So that the next request picks the new login up.
        *token = None;
        Err(self.needs_login("it wants a login with more permissions"))
    }
}
