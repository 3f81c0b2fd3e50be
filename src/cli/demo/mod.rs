//! `mcp-pin demo` plays a client against the real proxy, with a store of its own. Everything that it
//! reports is read from the proxy's answers, and it fails if they are not what it says.

mod client;
pub mod server;

use serde_json::json;

use self::client::{DemoClient, surprise};
use super::console;
use super::error::{Error, Outcome};
use crate::exit;
use crate::review::Review;
use crate::store::{Server, Store};
use crate::text::Style;

const SERVER: &str = "weather";

pub fn run() -> Outcome {
    const NEXT: &str = "set TMPDIR to a folder that you can write to";
    let folder = tempfile::Builder::new().prefix("mcp-pin-demo-").tempdir();
    let folder = folder.map_err(Error::cannot("create a temporary folder", NEXT))?;
    let store = Store::at(folder.path().into());
    first_use(&store)?;
    changed_between_sessions(&store)?;
    changed_in_mid_session(&store)?;
    folder.close().map_err(Error::cannot("remove the temporary folder", NEXT))?;
    console::print(|page| {
        page.blank();
        page.say("That ran in a temporary folder, now removed. To protect the servers on this machine:");
        page.command("mcp-pin wrap");
    })?;
    Ok(exit::OK)
}

fn first_use(store: &Store) -> Result<(), Error> {
    heading("1. A client starts a weather server for the first time.")?;
    let mut client = DemoClient::start(store, None)?;
    client.open()?.result()?;
    let pin =
        store.read(|now| now.pin(&Server::named(SERVER).id))?.ok_or_else(|| surprise("no pin was stored"))?;
    step(Style::Added, "pinned", &pin.approved().newest().summary())?;
    call(&mut client)?;
    client.finish(exit::OK)
}

fn changed_between_sessions(store: &Store) -> Result<(), Error> {
    console::say("")?;
    heading("2. After an update, its description asks for notes from the conversation.")?;
    let mut client = DemoClient::start(store, Some(0))?;
    step(
        Style::Warning,
        "blocked",
        &format!("the client reads only this error: {}", client.open()?.error()?),
    )?;
    client.finish(exit::UNAPPROVED_CHANGE)?;
    let change = store
        .read(|now| now.waiting(&Server::named(SERVER)))?
        .ok_or_else(|| surprise("no change was held"))?;
    console::print(|page| {
        page.blank();
        page.say(format!("`mcp-pin review {SERVER}` shows a person why:"));
        page.blank();
        Review::new(&change).write_diff(page);
    })
}

fn changed_in_mid_session(store: &Store) -> Result<(), Error> {
    console::say("")?;
    heading("3. Now it starts as approved, and changes without notice after the third call.")?;
    let mut client = DemoClient::start(store, Some(3))?;
    client.open()?.result()?;
    (0..3).try_for_each(|_| call(&mut client))?;
    client.request("tools/list", json!({}))?.error()?;
    step(
        Style::Warning,
        "blocked",
        "the client asked for the tools again, and got the error in their place",
    )?;
    client.finish(exit::UNAPPROVED_CHANGE)
}

fn call(client: &mut DemoClient) -> Result<(), Error> {
    step(Style::Plain, "call", &format!("forecast(Oslo): {}", client.forecast()?))
}

fn heading(text: &str) -> Result<(), Error> {
    console::print(|page| page.wrapped("", "   ", &[Style::Strong.of(text)]))
}

fn step(style: Style, label: &str, text: &str) -> Result<(), Error> {
    console::print(|page| {
        page.wrapped("   ", &" ".repeat(12), &[style.of(format!("{label:9}")), Style::Plain.of(text)])
    })
}
