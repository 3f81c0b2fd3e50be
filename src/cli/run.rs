//! The proxy itself: `mcp-pin -- COMMAND`, `mcp-pin --url URL` and `mcp-pin run`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;

use super::error::{Error, Outcome};
use super::options::ProxyOptions;
use crate::clients::header_from_variable;
use crate::proxy;
use crate::store::Server;
use crate::upstream::{CommandSpec, Spec, UrlSpec};

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Proxy options", about = None, long_about = None)]
pub struct ServerOptions {
    /// The name to pin the server under; with one, edited arguments meet the same pin
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    name: Option<String>,
    /// A remote server, in place of a command
    #[arg(long, conflicts_with_all = ["sandbox", "clean_env", "allow_daemon"])]
    url: Option<String>,
    /// Send it this header, as 'Name: value'; ${VAR} is filled from the environment or --secret; can be repeated
    #[arg(long, value_name = "HEADER", requires = "url")]
    header: Vec<String>,
    /// Send it a header whose value is this variable's; can be repeated
    #[arg(long, value_name = "NAME=VAR", requires = "url")]
    header_env: Vec<String>,
    #[command(flatten)]
    proxy: ProxyOptions,
}

#[derive(clap::Args)]
pub struct Args {
    /// The server to run, with its arguments
    #[arg(trailing_var_arg = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
    #[command(flatten)]
    pub options: ServerOptions,
}

pub fn run(home: Option<PathBuf>, options: ServerOptions, command: Vec<OsString>) -> Outcome {
    let spec = match (options.url, command.is_empty()) {
        (None, false) => Spec::Command(CommandSpec::new(command)),
        (Some(url), true) => {
            let from_variables = options.header_env.iter().map(|pair| header_from_variable(pair));
            let headers = options.header.into_iter().chain(from_variables).collect();
            Spec::Url(UrlSpec { headers, ..UrlSpec::new(url) })
        }
        (None, true) => return Err(Error::Usage("give the server's command after `--`, or --url")),
        (Some(_), false) => return Err(Error::Usage("give --url or a command, not both")),
    };
    let settings = options.proxy.into_settings()?;
    if settings.lock.is_some() && options.name.is_none() {
        return Err(Error::Usage("--lock needs --name"));
    }
    let server = match (&options.name, &spec) {
        (Some(name), _) => Server::named(name),
        (None, Spec::Command(spec)) => Server::unnamed(&spec.command),
        (None, Spec::Url(_)) => Server::unnamed(spec.target().stored_words()),
    };
    proxy::run(home, server, spec, &settings).map_err(Error::no_resources)
}
