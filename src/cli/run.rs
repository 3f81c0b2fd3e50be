//! The proxy itself: `mcp-pin -- COMMAND`, `mcp-pin --url URL` and `mcp-pin run`.

use std::ffi::OsString;
use std::path::PathBuf;

use super::Outcome;
use super::values::OPPOSITES_HELP;
use crate::clients::header_from_variable;
use crate::launch::upstream::{CommandSpec, Spec, UrlSpec};
use crate::ops::Error;
use crate::options::ProxyLine;
use crate::proxy;
use crate::store::Store;

#[derive(clap::Args)]
#[command(after_help = OPPOSITES_HELP)]
pub struct Args {
    /// The server to run, with its arguments
    #[arg(trailing_var_arg = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
    #[command(flatten)]
    pub options: ProxyLine,
}

pub fn run(home: Option<PathBuf>, line: ProxyLine, command: Vec<OsString>) -> Outcome {
    let spec = match (&line.url, command.is_empty()) {
        (None, false) => Spec::Command(CommandSpec::new(command)),
        (Some(url), true) => {
            let from_variables = line.header_env.iter().map(|pair| header_from_variable(pair));
            let headers = line.header.iter().cloned().chain(from_variables).collect();
            Spec::Url(UrlSpec { headers, ..UrlSpec::new(url.clone()) })
        }
        (None, true) => return Err(Error::Usage("give the server's command after `--`, or --url")),
        (Some(_), false) => return Err(Error::Usage("give --url or a command, not both")),
    };
    proxy::run(Store::locate(home), line, spec)?.map_err(Error::no_resources)
}
