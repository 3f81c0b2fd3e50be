//! `mcp-pin review`

use jiff::Timestamp;
use serde_json::Value;

use super::error::{Error, Outcome};
use super::{Context, approve, console, reject};
use crate::exit;
use crate::review::Review;
use crate::store::{Cause, Change, Server, Trouble};
use crate::text::{Style, when};

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or the start of an id [default: every server]
    server: Option<String>,
    /// Print JSON, and ask nothing
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, args: Args) -> Outcome {
    let server = args.server.map(|typed| context.server(&typed)).transpose()?;
    let changes: Vec<Change> = match &server {
        Some(server) => context.store.read(|now| now.waiting(server))?.into_iter().collect(),
        None => context.for_each_server(|now, server| now.waiting(server))?.into_iter().flatten().collect(),
    };
    if args.json {
        let mut reviews = changes.iter().map(|change| Review::new(change).to_json());
        console::print_json(&match server {
            Some(server) => reviews.next().unwrap_or_else(|| Review::nothing_to_json(&server)),
            None => reviews.collect::<Value>(),
        })?;
        return Ok(exit::OK);
    }
    if changes.is_empty() {
        console::say(
            server
                .as_ref()
                .map_or("No change waits for review.".into(), |it| format!("No change waits for {it}.")),
        )?;
    }
    for (number, change) in changes.iter().enumerate() {
        let review = Review::new(change);
        console::print(|page| {
            if number > 0 {
                page.blank();
            }
            review.write(page, &context.commands);
        })?;
        if console::is_attended() {
            ask_about(context, change)?;
        }
    }
    write_troubles(context, server.as_ref())?;
    Ok(exit::OK)
}

/// People come here from a client that says only "Disconnected", which has other causes too.
fn write_troubles(context: &Context, only: Option<&Server>) -> Result<(), Error> {
    let mut troubles = context.store.read(|now| Ok(now.troubles()))?;
    let is_recent = |trouble: &Trouble| Timestamp::now().duration_since(trouble.time).as_hours() < 24;
    troubles.retain(|(server, trouble)| only.map_or(is_recent(trouble), |only| only.id == server.id));
    console::print(|page| {
        for (server, trouble) in troubles {
            let what = match &trouble.cause {
                Cause::Refused(reason) if !trouble.is_with_lock() => format!("was refused ({reason})"),
                _ => "was not as a team's lock has it".into(),
            };
            page.blank();
            page.wrapped(
                "",
                "  ",
                &[
                    Style::Warning.of(server.to_string()),
                    Style::Plain.of(format!(" {what} at {}.", when(trouble.time))),
                ],
            );
            page.next_step(if trouble.is_with_lock() {
                "run `mcp-pin lock` in the project's folder, then restart the server"
            } else {
                "read the cause in the client's log for this server"
            });
        }
    })
}

fn ask_about(context: &Context, change: &Change) -> Result<(), Error> {
    loop {
        match console::ask("Approve it now? [y]es, [k]eep both, [r]eject, [N]ot now:")?.as_str() {
            "y" | "yes" => return approve::approve(context, change, false),
            "k" | "keep" => return approve::approve(context, change, true),
            "r" | "reject" => return reject::reject(context, change),
            "" | "n" | "no" => return console::say("It still waits."),
            _ => {}
        }
    }
}
