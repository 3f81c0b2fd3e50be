//! `mcp-pin reject`

use super::{Outcome, console, values};
use crate::base::exit;
use crate::ops::{Context, Error};
use crate::store::Change;

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = values::SERVER_HELP)]
    server: String,
    /// The change as `review` printed it
    #[arg(value_parser = values::change_prefix)]
    change: Option<String>,
}

/// It asks nothing, because no trust changes and the log keeps the change.
pub fn run(context: &Context, args: Args) -> Outcome {
    reject(context, &context.waiting(&args.server, args.change.as_deref())?)?;
    Ok(exit::OK)
}

pub fn reject(context: &Context, change: &Change) -> Result<(), Error> {
    context.store.lock()?.reject(&change.server, change.digest)?;
    let (digest, server) = (change.digest.short(), &change.server);
    let next = match change.seen {
        Some(_) => {
            "Its calls are refused until you put its approved version back. If you cannot, remove the server from your client."
        }
        None => "To use the server, give its entry the approved command and restart it.",
    };
    let next = if change.pin.is_some() {
        next
    } else {
        "Nothing of it is approved, so remove it from your client's config."
    };
    console::say(format!("Rejected change {digest} for {server}. {next}"))
}
