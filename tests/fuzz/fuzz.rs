//! Fuzz targets for everything that reads bytes from outside. `FUZZ_TARGET` picks one.
#![no_main]
#![allow(dead_code, unused_imports, reason = "only the readers of these modules are used")]

#[path = "../../src/base/mod.rs"]
mod base;
#[path = "../../src/clients/mod.rs"]
mod clients;
#[path = "../../src/core/mod.rs"]
mod core;
#[path = "../../src/launch/mod.rs"]
mod launch;
#[path = "../../src/options/mod.rs"]
mod options;
#[path = "../../src/packages/mod.rs"]
mod packages;
#[path = "../../src/store/mod.rs"]
mod store;
#[path = "../../src/ops/saved.rs"]
mod saved;

use std::fs;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::base::text;
use crate::core::{change, surface, wire};
use crate::launch::{runner, sandbox};

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("FUZZ_TARGET").as_deref() {
    Ok("lines") => lines,
    Ok("envelope") => envelope,
    Ok("strict") => strict,
    Ok("store") => store,
    Ok("config") => config,
    Ok("policy") => policy,
    Ok("listing") => listing,
    Ok("command") => command,
    _ => panic!("set FUZZ_TARGET to one of those that `run` lists"),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));

/// Lines are the same however the bytes are cut.
fn lines(bytes: &[u8]) {
    let read = |size: usize| {
        let (mut buffer, mut lines) = (wire::LineBuffer::default(), Vec::new());
        for chunk in bytes.chunks(size) {
            buffer.space().extend(chunk);
            lines.extend(std::iter::from_fn(|| buffer.next_line().unwrap()));
        }
        buffer.finish();
        lines.extend(buffer.next_line().unwrap());
        lines
    };
    let whole = read(usize::MAX);
    assert_eq!(read(1 + usize::from(bytes.first().copied().unwrap_or(0))), whole);
    assert!(whole.iter().all(|line| !line.contains('\n') && !line.ends_with('\r')));
}

/// What we take for a message, a parser that keeps the last member reads as the same message.
fn envelope(bytes: &[u8]) {
    wire::scan::assert_read_as_by_serde(&String::from_utf8_lossy(bytes));
    wire::read_line(String::from_utf8_lossy(bytes).into(), |message| {
        let Ok(message) = message else { return };
        assert!(!message.text().contains('\r'));
        if let Ok(other) = serde_json::from_str::<Value>(message.text()) {
            assert_eq!(other["method"].as_str(), message.method());
            assert_eq!(other.get("id").is_some(), message.id().is_some());
            assert_eq!(other["error"].is_object(), message.failed());
        }
        if message.id().is_some() {
            let id = wire::Id::Text("\"\n".into());
            let edited = message.with_id(&id);
            let read = wire::Message::parse(edited.text().into()).unwrap();
            assert_eq!((read.id(), read.body()), (Some(&id), edited.body()));
        }
    });
}

/// A digest survives storing, and a diff of anything can be shown, with nothing hidden in it.
fn strict(bytes: &[u8]) {
    let tree = wire::strict::parse(bytes, 99).ok();
    let direct = str::from_utf8(bytes).ok().and_then(|it| wire::canonical::Canonical::parse(it, 99).ok());
    assert_eq!(direct.map(|it| it.into_string()), tree.as_ref().map(wire::strict::canonical));
    let Some(value) = tree else { return };
    assert_eq!(wire::strict::canonical(&value), serde_json_canonicalizer::to_string(&value).unwrap());
    let surface_of = |part: &Value| {
        let definition =
            surface::Definition::from_value(&json!({ "name": "a", "inputSchema": part })).unwrap();
        let mut surface = surface::Surface::default();
        surface[surface::Kind::Tool] = [definition].into_iter().collect();
        surface
    };
    let (whole, part) = (surface_of(&value), surface_of(&value[0]));
    let stored: surface::Surface = serde_json::from_str(&text::readable_json(&whole)).unwrap();
    assert_eq!(stored.digest(), whole.digest());
    for new in [whole, surface_of(&value[1])] {
        let mut page = text::Page::new(text::Look { colour: false, width: Some(40) });
        change::Comparison::new(Some(&part.clone().into()), &new).write(&mut page);
        assert!(!page.to_string().chars().any(|c| c != '\n' && text::is_hidden(c)));
    }
}

/// A config that can be read keeps its text, and each entry has a launch.
fn config(bytes: &[u8]) {
    static PLACES: LazyLock<Vec<clients::Location>> = LazyLock::new(|| {
        clients::named_locations(["c.json", "c.toml", "c.yaml", "c.md"].map(Into::into))
    });
    for config in PLACES.iter().filter_map(|place| clients::Config::parse(place, bytes).ok()) {
        assert!(!config.is_edited());
        for entry in config.entries() {
            drop((entry.target().map(|it| it.launch()), clients::secrets::secrets_of(entry)));
        }
    }
}

/// A policy is read or refused, as the user's and as a project's.
fn policy(bytes: &[u8]) {
    static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());
    for name in ["policy.toml", options::PROJECT_POLICY] {
        fs::write(FOLDER.path().join(name), bytes).unwrap();
    }
    let line = options::ProxyLine { name: Some("a".into()), ..Default::default() };
    let policies = options::Policies::read(Some(&store::Store::at(FOLDER.path().into())));
    drop((policies.and_then(|it| it.merge(&line, None)), options::ProjectPolicy::read(FOLDER.path())));
}

/// A saved listing is read or refused.
fn listing(bytes: &[u8]) {
    drop(saved::Saved::parse(bytes, "listing".as_ref()));
}

/// The first line is a `deny` rule, and the others are a command's words. Its launch survives storing.
fn command(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (rule, words) = text.split_once('\n').unwrap_or_default();
    let target = runner::Target::from(Vec::from_iter(words.lines().map(String::from)));
    let launch = target.launch();
    assert_eq!(serde_json::from_value::<surface::Launch>(json!(launch)).unwrap(), launch);
    drop(
        packages::DenyList::from_iter(packages::DenyRule::parse(rule, String::new()).ok())
            .check_with_any_tree(&target),
    );
    drop((rule.parse::<sandbox::HostRule>(), launch::secrets::fit_to_store(words)));
}

/// The input is a list of edits to a real store. None may approve anything, and repair mends them all.
fn store(bytes: &[u8]) {
    static FILES: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| {
        let folder = tempfile::tempdir().unwrap();
        let store = store::Store::at(folder.path().into());
        for (name, text) in [("a", "1"), ("b", "1"), ("a", "2"), ("b", "1"), ("a", "3")] {
            if let (Ok(store::VerdictBasis::Drift(change)), "2") = (see(&store, name, text), text) {
                store.lock().unwrap().approve(&change.server, change.digest, Default::default()).unwrap();
            }
        }
        let pin = format!("pins.d/{}.json", store::ServerId::of_name("a"));
        ["log.ndjson".into(), "index.json".into(), pin]
            .map(|name| (name.clone(), fs::read(folder.path().join(name)).unwrap()))
            .into()
    });
    let mut files = FILES.clone();
    for edit in bytes.chunks_exact(5) {
        let file = &mut files[usize::from(edit[0]) % 3].1;
        let at = usize::from(u16::from_le_bytes([edit[1], edit[2]])) % (file.len() + 1);
        let end = file.len().min(at + usize::from(edit[4]) * 4);
        match edit[3] % 5 {
            0 => file.insert(at, edit[4]),
            1 => drop(file.drain(at..end)),
            2 => file.extend_from_within(at..end),
            3 => file.truncate(at),
            _ => file.get_mut(at).into_iter().for_each(|byte| *byte = edit[4]),
        }
    }
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("pins.d")).unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    let store = store::Store::at(folder.path().into());
    let is_stopped =
        || !matches!(see(&store, "a", "3"), Ok(store::VerdictBasis::FirstUse(_) | store::VerdictBasis::Match(_)));
    assert!(is_stopped());
    match store.repair() {
        Err(store::StoreError::Newer { .. }) => return,
        repaired => drop(repaired.unwrap()),
    }
    assert!(store.verify(&[], |_, _| {}).unwrap().damage.is_empty() && is_stopped());
}

fn see(store: &store::Store, name: &str, instructions: &str) -> Result<store::VerdictBasis, store::StoreError> {
    let mut surface = surface::Surface::default();
    surface.instructions = Some(instructions.into());
    let decided = store.decide(&store::DecisionInput {
        start: None,
        code: None,
        server: &store::Server::named(name),
        launch: &surface::Launch { program: "server".into(), ..Default::default() },
        observation: &surface::Observation { surface, ..Default::default() },
        on_drift: change::OnDrift::Block,
        first_use: change::FirstUse::Pin,
        scope: &Default::default(),
        paths: &[],
        known_pin: None,
    });
    let (_, basis) = decided?;
    if let store::VerdictBasis::Drift(change) = &basis {
        store.hold(change, Default::default(), std::time::Duration::ZERO)?;
    }
    Ok(basis)
}
