//! `mcp-pin disable` and `mcp-pin enable`

use super::{Outcome, console, values};
use crate::base::exit;
use crate::base::text::{count, did_you_mean, shell_word};
use crate::core::surface::{Disabled, Kind};
use crate::ops::{Context, Error};
use crate::store::LogEvent;

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = values::SERVER_HELP)]
    server: String,
    /// A tool's name, in which `*` is any text and `?` any character [default: the whole server]
    #[arg(value_name = "TOOL-GLOB", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    tools: Option<String>,
}

pub fn disable(context: &Context, args: Args) -> Outcome {
    let server = context.server(&args.server)?;
    context.store.lock()?.log(&server, &LogEvent::Disable { tool: args.tools.clone() })?;
    let pin = context.store.read(|now| now.pin(&server.id)).ok().flatten();
    let Some(glob) = args.tools else {
        console::say(format!(
            "Disabled {server}: running sessions now refuse its calls, prompts and resources."
        ))?;
        return Ok(exit::OK);
    };
    let only_this = Disabled::from_iter([Some(glob.clone())]);
    let effect = pin.map(|pin| {
        let names: Vec<_> = pin.approved().newest()[Kind::Tool].iter().map(|tool| tool.name()).collect();
        let matching = names.iter().filter(|name| only_this.covers_tool(name)).count();
        let hint = if matching == 0 { did_you_mean(&glob, &names) } else { String::new() };
        format!(", which matches {}{hint}", count(matching, "approved tool"))
    });
    let effect = effect.unwrap_or_default();
    let end = if effect.ends_with('?') { "" } else { "." };
    console::say(format!("Disabled {} of {server}{effect}{end}", shell_word(&glob)))?;
    Ok(exit::OK)
}

pub fn enable(context: &Context, args: Args) -> Outcome {
    let server = context.server(&args.server)?;
    let mut locked = context.store.lock()?;
    let disabled = locked.disabled(&server.id);
    if let Some(glob) = args.tools.as_ref().filter(|_| !disabled.has(&args.tools) && !disabled.is_empty()) {
        let next = format!(
            "name one of those, or {} to enable everything",
            context.commands.run(&format!("enable {}", server.handle()))
        );
        return Err(Error::new(format!("what is disabled for {server} is {disabled}, not {glob}"), next));
    }
    locked.log(&server, &LogEvent::Enable { tool: args.tools })?;
    let left = locked.disabled(&server.id);
    drop(locked);
    console::say(if left.is_empty() {
        format!("Nothing of {server} is disabled now.")
    } else {
        format!("Still disabled for {server}: {left}.")
    })?;
    Ok(exit::OK)
}
