//! Which entries fit a tree, and what the store keeps of a server's code. No installer runs here.

use super::*;
use crate::core::surface::Installer;
use crate::core::surface::samples::code;
use crate::options::Options;
use crate::packages::fits;
use crate::packages::installed::tests::{SERVER, Scratch, read, write};

fn spec(line: &str) -> CommandSpec {
    CommandSpec::new(line.split(' ').map(Into::into).collect())
}

#[test]
fn an_entry_fits_unless_it_asks_for_something_else() {
    let npm = code("1.2.0").package;
    let uv = PackageTree { installer: Installer::Uv, requested: vec!["server".into()], ..npm.clone() };
    let ranged = PackageTree { requested: vec!["server@^1".into()], ..npm.clone() };
    for (tree, line, expected) in [
        (&npm, "npx -y server@latest a", true),
        (&npm, "bunx server", true),
        (&npm, "pnpm dlx server@1.2.0", true),
        (&ranged, "npx server@^1", true),
        (&ranged, "npx server", true),
        (&uv, "uvx server==1.2.0", true),
        (&uv, "pipx run server", true),
        (&npm, "npx server@1.3.0", false),
        (&npm, "npx server@next", false),
        (&ranged, "npx server@^2", false),
        (&npm, "npx -p server other-program", false),
        (&npm, "npx -p server -p more server", false),
        (&npm, "uvx server", false),
        (&uv, "uvx server[all]", false),
        (&uv, "uvx --python 3.9 server", false),
        (&uv, "uvx --with more server", false),
    ] {
        assert_eq!(fits(&PackageRequest::of(&spec(line)).unwrap().unwrap(), tree), expected, "{line}");
    }
}

#[test]
fn what_a_pin_must_not_repeat_or_a_tree_cannot_follow_is_not_pinned() {
    let commit = "a".repeat(40);
    for (line, secret) in [
        ("npx https://example.test/server.tgz".into(), ""),
        (format!("npx git+https://me:a-password@example.test/server.git#{commit}"), ""),
        ("npx --node-options=--inspect server".into(), ""),
        ("uvx --env-file .env server".into(), ""),
        ("npx server".into(), "NPM_CONFIG_REGISTRY"),
    ] {
        let options = &Options { secret: vec![secret.into()], ..Options::default() };
        let wanted = RequestedCode { spec: &spec(&line), options, cooldown: None };
        assert!(
            matches!(wanted.request(), Err(CodeError::Unpinnable(cause)) if !cause.contains("a-password")),
            "{line}"
        );
    }
}

#[test]
fn other_launches_are_left_alone_whatever_their_options() {
    for line in ["docker run --unknown value image", "uv run --with more server.py", "node server.js"] {
        let wanted = RequestedCode { spec: &spec(line), options: &Options::default(), cooldown: None };
        assert!(matches!(wanted.request(), Ok(None)), "{line}");
    }
}

impl Scratch {
    fn own(&self) -> PinnedPackages<'_> {
        PinnedPackages { store: &self.store, server: &self.server }
    }
}

#[test]
fn cleaning_up_spares_a_tree_in_use_and_all_data() {
    let scratch = Scratch::new();
    let running = scratch.run("1");
    write(&running.path("notes.txt"), "mine");
    scratch.own().clean_up().unwrap();
    assert!(running.path("index.js").exists());
    let first = running.end().join(SERVER);
    scratch.own().clean_up().unwrap();
    assert_eq!(disk::files_in(&first).unwrap(), [first.join("notes.txt")]);
    assert_eq!(read(scratch.run("2").path("notes.txt")).as_deref(), Some("mine"));
}

#[test]
fn damaged_notes_count_as_empty_and_newer_ones_are_refused() {
    let scratch = Scratch::new();
    let path = scratch.own().folder().join("notes.json");
    write(&path, "{ not json");
    assert_eq!(scratch.own().notes().unwrap(), CodeNotes::default());
    write(&path, r#"{"version": 3}"#);
    assert!(scratch.own().note(|notes| notes.obstacle = Some("any".into())).is_err());
    assert_eq!(read(path).as_deref(), Some(r#"{"version": 3}"#));
}
