//! Which entries fit a tree, and what becomes of a server's data. No installer runs here.

use std::fs;
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use super::*;
use crate::lockfile::Cached;
use crate::surface::Installer;
use crate::surface::samples::code;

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
        assert_eq!(fits(&Request::of(&spec(line)).unwrap().unwrap(), tree), expected, "{line}");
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
        let wanted = Wanted { spec: &spec(&line), secrets: &[secret.into()], cooldown: None };
        assert!(
            matches!(wanted.request(), Err(CodeError::Unpinnable(cause)) if !cause.contains("a-password")),
            "{line}"
        );
    }
}

#[test]
fn other_launches_are_left_alone_whatever_their_options() {
    for line in ["docker run --unknown value image", "uv run --with more server.py", "node server.js"] {
        let wanted = Wanted { spec: &spec(line), secrets: &[], cooldown: None };
        assert!(matches!(wanted.request(), Ok(None)), "{line}");
    }
}

struct Nobody;

impl Person for Nobody {
    fn tell(&self, _: &str) {}

    fn allows(&self, _: &Need) -> Option<bool> {
        None
    }
}

struct Scratch {
    store: Store,
    server: Server,
    folder: TempDir,
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// For a write that must count as the newer one, however coarse the clock.
fn write_later(path: &Path, text: &str, seconds: u64) {
    write(path, text);
    let time = SystemTime::now() + Duration::from_secs(seconds);
    File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
}

fn read(path: PathBuf) -> Option<String> {
    fs::read_to_string(path).ok()
}

impl Scratch {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self { store: Store::at(folder.path().join("store")), server: Server::named("a"), folder }
    }

    fn own(&self) -> OwnCode<'_> {
        OwnCode { store: &self.store, server: &self.server }
    }

    fn install(&self, package: &PackageTree) -> PathBuf {
        let fill = |tree: &Path| {
            write(&tree.join("node_modules/server/index.js"), &package.version);
            write(&tree.join("node_modules/server/README.md"), &package.version);
            Ok(())
        };
        installed::ensure(&self.own().home_of(package), fill).unwrap()
    }

    /// The package's folder, and what a session holds while it runs.
    fn start(&self, version: &str) -> (PathBuf, File) {
        let package = code(version).package;
        let (claim, tree) = (claim(&self.own().home_of(&package)).unwrap(), self.install(&package));
        self.own().bring_data(&package, &tree, self.folder.path(), &Nobody).unwrap();
        (tree.join("node_modules/server"), claim)
    }

    fn displaced(&self) -> Vec<String> {
        let mut texts = Vec::new();
        installed::walk(&self.own().folder(), None, |file| {
            texts.extend(read(file.path).filter(|_| file.name.starts_with("displaced-")));
            Ok(())
        })
        .unwrap();
        texts.sort();
        texts
    }
}

#[test]
fn a_release_that_converts_its_data_leaves_the_one_before_its_own() {
    let scratch = Scratch::new();
    write(&scratch.start("1").0.join("memory.json"), "old");
    let second = scratch.start("2").0;
    fs::rename(second.join("memory.json"), second.join("memory.jsonl")).unwrap();
    assert_eq!(read(scratch.start("2").0.join("memory.json")), None);
    assert_eq!(read(scratch.start("1").0.join("memory.json")).as_deref(), Some("old"));
}

#[test]
fn data_under_two_names_is_told_in_both_directions() {
    let scratch = Scratch::new();
    let split = |version| scratch.own().split_data(&code(version).package).unwrap();
    let first = scratch.start("1").0;
    ["memory.json", "notes.db", "notes.db-wal"].iter().for_each(|name| write(&first.join(name), "old"));
    assert!(split("2").is_empty());
    let second = scratch.start("2").0;
    fs::rename(second.join("memory.json"), second.join("memory.jsonl")).unwrap();
    assert_eq!(split("1"), [[first.join("memory.json"), second.join("memory.jsonl")]]);
    scratch.start("1");
    assert_eq!(split("2"), [[first.join("memory.json"), first.join("memory.jsonl")]]);
}

#[test]
fn what_was_written_under_the_runner_meanwhile_is_told_and_replaces_nothing() {
    let (scratch, package) = (Scratch::new(), code("1").package);
    let (first, cache) = (scratch.start("1").0, scratch.folder.path().join("cache"));
    let copy = || Some(Cached { version: "1".into(), time: jiff::Timestamp::now(), folder: cache.clone() });
    write(&cache.join("README.md"), "shipped");
    write_later(&cache.join("notes.txt"), "before", 10);
    write_later(&first.join("notes.txt"), "pinned", 20);
    assert!(scratch.own().data_with_runner(&package, copy).unwrap().is_none());
    let left = scratch.own().data_in_own_tree(&package, copy).unwrap().unwrap();
    assert_eq!(left.place, Some(cache.join("notes.txt")));
    write_later(&cache.join("notes.txt"), "unwrapped", 30);
    let stray = scratch.own().data_with_runner(&package, copy).unwrap().unwrap();
    assert_eq!((stray.files, stray.place), (vec![cache.join("notes.txt")], Some(first.join("notes.txt"))));
    assert_eq!(read(scratch.start("1").0.join("notes.txt")).as_deref(), Some("pinned"));
}

#[test]
fn the_way_back_takes_the_newer_data_and_sets_a_stale_journal_aside() {
    let scratch = Scratch::new();
    let first = scratch.start("1").0;
    write(&first.join("data/notes.db"), "one note");
    write(&first.join("data/notes.db-wal"), "journal");
    let second = scratch.start("2").0;
    fs::remove_file(second.join("data/notes.db-wal")).unwrap();
    write(&second.join("data/notes.db"), "two notes");
    scratch.start("1");
    let found = ["notes.db", "notes.db-wal"].map(|name| read(first.join("data").join(name)));
    assert_eq!(found, [Some("two notes".into()), None]);
    assert_eq!(scratch.displaced(), ["journal", "one note"]);
}

#[test]
fn what_a_session_on_the_old_tree_writes_late_is_not_lost() {
    let scratch = Scratch::new();
    let (first, running) = scratch.start("1");
    write(&first.join("notes.txt"), "early");
    let second = scratch.start("2").0;
    write_later(&first.join("notes.txt"), "late", 10);
    drop(running);
    scratch.start("2");
    assert_eq!(read(second.join("notes.txt")).as_deref(), Some("late"));
}

#[test]
fn the_runners_copy_gives_its_data_and_never_code_or_a_shipped_file() {
    let (scratch, package) = (Scratch::new(), code("1").package);
    let cached = scratch.folder.path().join("cache");
    for name in ["notes.json", "index.js", "more.js", "README.md", "node_modules/other/list.json"] {
        write(&cached.join(name), "cached");
    }
    scratch.own().note(|notes| scratch.own().expect_data_in(notes, &package, cached)).unwrap();
    let first = scratch.start("1").0;
    assert_eq!(
        scratch.own().data_in_own_tree(&package, || None).unwrap().unwrap().files,
        [first.join("notes.json")]
    );
    assert!(installed::verify(&scratch.store).is_empty());
}

#[test]
fn another_package_under_the_same_name_gets_no_data() {
    let scratch = Scratch::new();
    write(&scratch.start("1").0.join("notes.txt"), "private");
    let other = PackageTree { name: "other".into(), ..code("2").package };
    let tree = scratch.install(&other);
    scratch.own().bring_data(&other, &tree, scratch.folder.path(), &Nobody).unwrap();
    assert!(data::data_in_tree(&tree).unwrap().is_empty());
}

#[test]
fn a_trial_leaves_no_file_that_could_pass_for_data() {
    let (scratch, package) = (Scratch::new(), code("2").package);
    let tree = scratch.install(&package);
    let notes = tree.join("node_modules/server/notes.txt");
    scratch.own().leaving_no_data(&package, &tree, || write(&notes, "empty")).unwrap();
    assert!(!notes.exists());
    scratch.start("2");
    scratch.own().leaving_no_data(&package, &tree, || write(&notes, "a session's")).unwrap();
    assert!(notes.exists());
}

#[test]
fn cleaning_up_spares_a_tree_in_use_and_all_data() {
    let scratch = Scratch::new();
    let (first, running) = scratch.start("1");
    write(&first.join("notes.txt"), "mine");
    scratch.own().clean_up().unwrap();
    assert!(first.join("index.js").exists());
    FileExt::unlock(&running).unwrap();
    scratch.own().clean_up().unwrap();
    assert_eq!(disk::files_in(&first).unwrap(), [first.join("notes.txt")]);
    assert_eq!(read(scratch.start("2").0.join("notes.txt")).as_deref(), Some("mine"));
}

#[test]
fn damaged_notes_count_as_empty_and_newer_ones_are_refused() {
    let scratch = Scratch::new();
    let path = scratch.own().folder().join("notes.json");
    write(&path, "{ not json");
    assert_eq!(scratch.own().notes().unwrap(), Notes::default());
    write(&path, r#"{"version": 2}"#);
    assert!(scratch.own().note(|notes| notes.obstacle = Some("any".into())).is_err());
    assert_eq!(read(path).as_deref(), Some(r#"{"version": 2}"#));
}
