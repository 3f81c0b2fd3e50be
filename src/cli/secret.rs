//! `mcp-pin secret`

use std::io::{self, IsTerminal};

use super::{Outcome, console, values};
use crate::base::exit;
use crate::base::text::{Style, did_you_mean};
use crate::launch::keychain;
use crate::ops::{Context, Error};
use crate::options::variable_name;

const SERVER_HELP: &str = "The name that the server runs under";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Store a secret, read from a prompt or stdin
    Set {
        #[command(flatten)]
        secret: Secret,
        /// Taken only to be refused without being printed.
        #[arg(hide = true, allow_hyphen_values = true)]
        value: Vec<String>,
    },
    /// Remove a secret
    Rm(Secret),
    /// List the names of a server's secrets
    List {
        #[arg(help = SERVER_HELP)]
        server: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Args)]
pub struct Secret {
    #[arg(help = SERVER_HELP)]
    server: String,
    /// The variable that the server gets it in
    name: String,
}

pub fn run(context: &Context, command: Command) -> Outcome {
    match command {
        Command::Set { secret, value } if value.is_empty() => set(context, secret)?,
        Command::Set { .. } => {
            return Err(Error::Usage(
                "a secret is read from a prompt or stdin, never from arguments, which your shell's history keeps",
            ));
        }
        Command::Rm(secret) => remove(context, secret)?,
        Command::List { server, json } => list(context, &server, json)?,
    }
    Ok(exit::OK)
}

fn set(context: &Context, Secret { server, name }: Secret) -> Result<(), Error> {
    variable_name(&name).map_err(Error::Usage)?;
    let server = values::new_or_known(context, &server);
    // With no keychain, nobody should type a secret first.
    keychain::names(&server)?;
    keychain::set(&server, &name, &read_value(&name)?)?;
    console::say(format!("Stored {name} for {server}. Give it to the server with --secret {name}."))
}

fn remove(context: &Context, Secret { server, name }: Secret) -> Result<(), Error> {
    variable_name(&name).map_err(Error::Usage)?;
    let server = values::new_or_known(context, &server);
    let names = keychain::names(&server)?;
    if !names.contains(&name) {
        let hint = did_you_mean(&name, &names.iter().map(String::as_str).collect::<Vec<_>>());
        let next = format!("run `mcp-pin secret list {}`", server.handle());
        return Err(Error::new(format!("the keychain has no secret {name} for {server}{hint}"), next));
    }
    keychain::remove(&server, &name)?;
    console::say(format!("Removed {name} for {server}."))
}

fn list(context: &Context, typed: &str, json: bool) -> Result<(), Error> {
    let server = values::new_or_known(context, typed);
    let names = keychain::names(&server)?;
    if json {
        console::print_json(&names)
    } else if names.is_empty() {
        console::say(format!("The keychain has no secret for {server}."))
    } else {
        console::print(|page| names.iter().for_each(|name| page.line(&[Style::Plain.of(name)])))
    }
}

fn read_value(name: &str) -> Result<String, Error> {
    const NEXT: &str = "give it as UTF-8 text, on stdin or at the prompt";
    let typed = if io::stdin().is_terminal() {
        rpassword::prompt_password(format!("{name}: "))
    } else {
        io::read_to_string(io::stdin())
    };
    let typed = typed.map_err(Error::cannot("read the secret", NEXT))?;
    let value = typed.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
    if value.is_empty() || value.contains('\0') {
        return Err(Error::new("the secret is empty or is not UTF-8 text, so nothing was stored", NEXT));
    }
    Ok(value.into())
}
