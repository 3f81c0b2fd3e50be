//! Greets each remote server whose entry is to be converted. Its client can reach servers that the proxy cannot: by an
//! older transport, or with a login of its own.

use std::collections::HashMap;

use super::LogIn;
use crate::base::advice::Problem;
use crate::base::parallel::side_by_side;
use crate::base::text::{count, shell_word};
use crate::base::variables::{expand, expand_in_braces, has_variable};
use crate::clients::{
    ConfigOwner, Edited, Entry, EntryPlace, HEADER_VARIABLE, Location, Step, Transport, slug,
};
use crate::launch::keychain;
use crate::launch::remote::oauth::Bearer;
use crate::launch::remote::{Endpoint, RemoteError, greet};
use crate::launch::upstream::{Spec, UrlSpec};
use crate::ops::{Approver, Context, Error, Question};
use crate::proxy;
use crate::store::Server;

const AT_ONCE: usize = 16;

/// The entries that have to stay as they are, each with the reason. `secrets` are those that the entries are to get.
pub fn unserved(
    context: &Context,
    approver: &dyn Approver,
    secrets: &[String],
    log_in: LogIn,
    edits: &[Edited],
) -> Result<HashMap<EntryPlace, String>, Error> {
    Greeter { context, approver, secrets, log_in }.unserved(edits)
}

struct Greeter<'a> {
    context: &'a Context,
    approver: &'a dyn Approver,
    secrets: &'a [String],
    log_in: LogIn<'a>,
}

struct RemoteEntry<'a> {
    location: &'a Location,
    entry: &'a Entry,
    server: Server,
    spec: UrlSpec,
    /// A variable for lack of which a header is not sent.
    unset: Option<String>,
    /// Whether a header that is sent has a variable's value in it.
    has_filled_header: bool,
}

impl<'a> RemoteEntry<'a> {
    fn all_in(edits: &'a [Edited]) -> impl Iterator<Item = Self> {
        edits.iter().flat_map(|edited| {
            let location = &edited.config.location;
            edited.entries.iter().zip(&edited.steps).filter_map(move |(entry, step)| {
                let (Step::Wrap(wrapped) | Step::Copy(wrapped)) = step else { return None };
                let Spec::Url(spec) = entry.filled(location, &entry.project_folder(location))?.spec else {
                    return None;
                };
                let (server, spec) =
                    (Server::named(&wrapped.name), UrlSpec { url: entry.filled_url(location)?, ..spec });
                Some(Self { location, entry, server, spec, unset: None, has_filled_header: false })
            })
        })
    }

    /// A file that came with a repository or a plugin could name any of this person's secrets, and any host to send them to.
    fn needs_consent(&self) -> bool {
        let Transport::Remote { url, .. } = &self.entry.transport else { return false };
        matches!(self.location.owner, ConfigOwner::Project | ConfigOwner::Plugin(_))
            && (self.has_filled_header || has_variable(&self.location.url_with_braces(url)))
    }

    /// Fills the headers in as the client would, and hands them over as the converted entry will: each in a variable.
    /// One that only the client can fill, as from its `${input:token}`, is left out. Many servers list without it.
    fn fill_headers(&mut self) {
        let mut values = Vec::new();
        for (header, number) in std::mem::take(&mut self.spec.headers).iter().zip(1..) {
            let (name, written) = header.split_once(':').unwrap_or((header, ""));
            match expand_in_braces(&self.location.header_with_braces(written.trim()), |it| {
                self.spec.variable(it)
            }) {
                Ok(value) => {
                    self.has_filled_header |= value != written.trim();
                    self.spec.headers.push(format!("{name}: ${{{HEADER_VARIABLE}{number}}}"));
                    values.push((format!("{HEADER_VARIABLE}{number}").into(), value.into()));
                }
                Err(name) => self.unset = Some(name),
            }
        }
        self.spec.env.extend(values);
    }
}

fn without_value(name: &str) -> String {
    let assignment = shell_word(&format!("{name}=VALUE"));
    format!(
        "it cannot be greeted, since {name} has no value here; give it one, as with `env {assignment} mcp-pin wrap`"
    )
}

impl Greeter<'_> {
    fn unserved(&self, edits: &[Edited]) -> Result<HashMap<EntryPlace, String>, Error> {
        let (mut unserved, mut to_greet) = (HashMap::new(), Vec::new());
        for mut remote in RemoteEntry::all_in(edits) {
            match self.obstacle(&mut remote)? {
                Some(reason) => drop(unserved.insert(remote.entry.place_in(remote.location), reason)),
                None => to_greet.push(remote),
            }
        }
        if !to_greet.is_empty() {
            self.approver.tell(&format!("greeting {}", count(to_greet.len(), "remote server")));
        }
        let context = self.context;
        let answers = side_by_side(&to_greet, AT_ONCE, |remote| greet_once(context, remote));
        for (remote, answer) in to_greet.iter().zip(answers) {
            let reason = match answer {
                Ok(Ok(())) => None,
                Ok(Err(_)) if let Some(name) = &remote.unset => Some(without_value(name)),
                Ok(Err(failure)) if failure.needs_login() => self.after_a_login(remote)?,
                Ok(Err(failure)) => Some(self.reason(&failure.into())),
                Err(error) => return Err(Error::no_resources(error)),
            };
            unserved.extend(reason.map(|it| (remote.entry.place_in(remote.location), it)));
        }
        Ok(unserved)
    }

    fn obstacle(&self, remote: &mut RemoteEntry) -> Result<Option<String>, Error> {
        for name in self.secrets {
            match keychain::get(&remote.server, name) {
                Ok(value) => remote.spec.env.push((name.into(), value.into())),
                Err(error) => return Ok(Some(self.reason(&error.into()))),
            }
        }
        let url = match expand(&remote.spec.url, |name| remote.spec.variable(name)) {
            Ok(url) => url::Url::parse(&url),
            Err(name) => return Ok(Some(without_value(&name))),
        };
        if let Some(name) = url.ok().and_then(|it| remote.location.withheld_network_variable(&it)) {
            return Ok(Some(format!(
                "its client may keep {name} from mcp-pin; wrap with that variable unset if this server does not \
                 need it, or else write the entry with --url by hand, with {name} in its `env`"
            )));
        }
        remote.fill_headers();
        let (name, origin) = (&remote.entry.name, remote.spec.origin().unwrap_or_default());
        let is_refused = remote.needs_consent()
            && !self.approver.agrees(Question::SendVariables { server: name, origin: &origin })?;
        Ok(is_refused.then(|| "it was not greeted".into()))
    }

    /// Why it still cannot be served, if it cannot.
    fn after_a_login(&self, remote: &RemoteEntry) -> Result<Option<String>, Error> {
        let (Context { commands, .. }, name) = (self.context, remote.server.handle());
        // Another client's entry for it may have had its login by now.
        let greets = || greet_once(self.context, remote).map_err(Error::no_resources);
        if greets()?.is_ok() {
            return Ok(None);
        }
        let origin = remote.spec.origin().unwrap_or_default();
        if !self.approver.agrees(Question::LogIn { server: name, origin: &origin })? {
            let is_found = name == slug(&remote.entry.name) && remote.location.owner == ConfigOwner::User;
            let login = commands.run(&format!(
                "login {}{}",
                shell_word(name),
                if is_found { "" } else { " --url URL" }
            ));
            return Ok(Some(format!(
                "it wants a login, and its client's does not carry over; {login}, and then `wrap` again"
            )));
        }
        let outcome = (self.log_in)(&remote.server, &remote.spec).and_then(|()| Ok(greets()??));
        Ok(outcome.err().map(|error| format!("the login did not work: {}", self.reason(&error))))
    }

    fn reason(&self, error: &Error) -> String {
        let Problem { cause, next } = Problem::of(error, &self.context.commands);
        format!("{cause}; {next}")
    }
}

fn greet_once(
    Context { store, commands, .. }: &Context,
    remote: &RemoteEntry,
) -> std::io::Result<Result<(), RemoteError>> {
    proxy::block_on(async {
        let (endpoint, login) =
            (Endpoint::new(&remote.spec)?, commands.spell(&format!("login {}", remote.server.handle())));
        let bearer = Bearer::new(store.clone(), remote.server.clone(), &endpoint.url, login);
        greet(endpoint, bearer).await
    })
}
