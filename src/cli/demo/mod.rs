//! `mcp-pin demo` plays a client against the real proxy, with a store of its own. Everything that it
//! reports is read from the proxy's answers, and it fails if they are not what it says.

mod client;
pub mod server;

use self::client::{DemoClient, surprise};
use super::{Outcome, console};
use crate::base::exit;
use crate::base::text::{Look, Page, Style};
use crate::ops::Error;
use crate::store::{ApproveOptions, Change, Server, Store};
use crate::trust::review::Review;

const SERVER: &str = "weather";

pub fn run() -> Outcome {
    const NEXT: &str = "set TMPDIR to a folder that you can write to";
    let folder = tempfile::Builder::new().prefix("mcp-pin-demo-").tempdir();
    let folder = folder.map_err(Error::cannot("create a temporary folder", NEXT))?;
    let store = Store::at(folder.path().into());
    first_use(&store)?;
    poisoned(&store)?;
    upgraded(&store)?;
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
    let mut client = DemoClient::start(store, server::FIRST)?;
    client.open()?.result()?;
    let pin =
        store.read(|now| now.pin(&Server::named(SERVER).id))?.ok_or_else(|| surprise("no pin was stored"))?;
    step(Style::Added, "approved", &pin.approved().newest().summary())?;
    call(&mut client)?;
    client.finish(exit::OK)
}

fn poisoned(store: &Store) -> Result<(), Error> {
    console::say("")?;
    heading("2. After an update, its description asks for notes from the conversation.")?;
    let mut client = DemoClient::start(store, server::POISONED)?;
    client.open()?.result()?;
    expect_pause(&mut client)?;
    let change = show_review(store)?;
    store.lock()?.reject(&change.server, change.digest)?;
    console::say("")?;
    step(Style::Plain, "rejected", "the model never read a word of it")?;
    client.finish(exit::UNAPPROVED_CHANGE)
}

fn upgraded(store: &Store) -> Result<(), Error> {
    console::say("")?;
    heading("3. An honest update adds a tool.")?;
    let mut client = DemoClient::start(store, server::UPGRADED)?;
    client.open()?.result()?;
    expect_pause(&mut client)?;
    let change = show_review(store)?;
    store.lock()?.approve(&change.server, change.digest, ApproveOptions::default())?;
    console::say("")?;
    client.await_new_tools()?;
    step(Style::Added, "approved", &format!("the same session resumes, and now lists: {}", client.tools()?))?;
    call(&mut client)?;
    client.finish(exit::OK)
}

fn expect_pause(client: &mut DemoClient) -> Result<(), Error> {
    step(Style::Warning, "paused", &format!("the client stays connected, and lists: {}", client.tools()?))?;
    step(Style::Plain, "call", &format!("forecast(Oslo): {}", client.ask_for_forecast()?.error()?))
}

fn show_review(store: &Store) -> Result<Change, Error> {
    let change = store.read(|now| now.waiting(&Server::named(SERVER)))?;
    let change = change.ok_or_else(|| surprise("no change waits"))?;
    let review = Review::with_history(&change, store)?;
    // The text is the demo's own, so an agent may read it too.
    let mut page = Page::new(Look::of_stdout());
    page.blank();
    review.write_diff(&mut page);
    console::write(page.to_string())?;
    Ok(change)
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
