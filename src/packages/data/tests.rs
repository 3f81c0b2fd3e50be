//! What becomes of a server's data as it moves between trees, and to and from its runner.

use std::fs;

use super::*;
use crate::core::surface::samples::code;
use crate::packages::CachedRelease;
use crate::packages::installed::tests::{SERVER, Scratch, Session, let_the_clock_pass, read, write};
use crate::packages::installed::{files_in, uninstall_unless_in_use};
use crate::packages::person::Nobody;

impl Scratch {
    fn data(&self) -> ServerData<'_> {
        ServerData { owner: self.owner(), package: "server" }
    }

    pub fn run(&self, version: &str) -> Session {
        self.try_start(version, |tree| self.data().bring_to(tree, || self.runners(), &Nobody).unwrap())
            .unwrap()
    }

    /// A whole session, which writes one file.
    fn note(&self, version: &str, name: &str, text: &str) {
        let session = self.run(version);
        write(&session.path(name), text);
        session.end();
    }

    fn seen_by(&self, version: &str, name: &str) -> Option<String> {
        read(self.run(version).end().join(SERVER).join(name))
    }

    fn in_runners(&self, name: &str) -> PathBuf {
        self.folder.path().join("npx").join(SERVER).join(name)
    }

    fn runners(&self) -> Option<CachedRelease> {
        CachedRelease::of_npx(&self.folder.path().join("npx"), "server")
    }

    /// As npx does for a new release, it wipes what was there.
    fn install_for_runner(&self, version: &str) {
        let _ = fs::remove_dir_all(self.in_runners(""));
        write(&self.in_runners("package.json"), &format!(r#"{{"version": "{version}", "by": "npx"}}"#));
        ["index.js", "README.md", "CHANGELOG.md"]
            .iter()
            .for_each(|name| write(&self.in_runners(name), version));
        let lock = self.folder.path().join("npx/package-lock.json");
        write(&lock, "{}");
        let_the_clock_pass(&lock);
    }

    fn hand_back(&self) {
        self.data().give_to(self.runners(), &Nobody).unwrap();
    }

    fn conflicting_texts(&self) -> Vec<String> {
        let files =
            conflicts(&self.store, &self.server).into_iter().flat_map(|it| files_in(&it, None).unwrap());
        files.filter_map(|file| read(file.path)).collect()
    }
}

fn lines(names: &str) -> String {
    names.split(' ').map(|name| format!("{{\"name\":\"{name}\"}}\n")).collect()
}

#[test]
fn what_is_added_changed_or_deleted_follows_the_server_both_ways() {
    let scratch = Scratch::new();
    scratch.note("1", "notes.txt", "first");
    scratch.note("1", "old.txt", "to be deleted");
    let second = scratch.run("2");
    assert_eq!(read(second.path("notes.txt")).as_deref(), Some("first"));
    write(&second.path("notes.txt"), "second");
    ["old.txt", "README.md"].iter().for_each(|name| fs::remove_file(second.path(name)).unwrap());
    second.end();
    for version in ["1", "2", "3"] {
        let seen = ["notes.txt", "old.txt", "README.md"].map(|name| scratch.seen_by(version, name));
        assert_eq!(seen, [Some("second".into()), None, None], "{version}");
    }
    assert!(scratch.conflicting_texts().is_empty());
}

#[test]
fn a_release_that_ships_the_data_file_replaces_nothing_and_both_are_kept() {
    let scratch = Scratch::new();
    scratch.note("1", "notes.txt", "mine");
    let next = scratch.install(&code("2").package, &[("node_modules/server/notes.txt", "sample")]);
    let [Overlap { own, shipped }] = &scratch.data().preview(&next).unwrap().overlaps[..] else { panic!() };
    assert_eq!(scratch.seen_by("2", "notes.txt").as_deref(), Some("mine"));
    assert_eq!([read(own.clone()), read(shipped.clone())], [Some("mine".into()), Some("sample".into())]);
}

#[test]
fn a_download_stays_behind_with_its_marker_and_data_beside_it_does_not() {
    let scratch = Scratch::new();
    let first = scratch.run("1");
    for (name, text) in
        [("bin/tool", "\x7fELF"), ("bin/LICENSE", "text"), (".setup-done", "1"), ("bin/notes.db", "mine")]
    {
        write(&first.path(name), text);
    }
    first.end();
    let second = scratch.run("2");
    assert_eq!(
        ["bin/tool", "bin/LICENSE", ".setup-done", "bin/notes.db"].map(|it| second.path(it).exists()),
        [false, false, false, true]
    );
}

#[test]
fn data_never_takes_the_place_of_a_new_releases_code() {
    let scratch = Scratch::new();
    scratch.note("1", "tool", "mine");
    scratch.install(&code("2").package, &[("node_modules/server/tool", "#!/bin/sh")]);
    assert_eq!(scratch.seen_by("2", "tool").as_deref(), Some("#!/bin/sh"));
    assert_eq!(scratch.conflicting_texts(), ["mine"]);
}

#[test]
fn a_file_that_a_release_renames_goes_back_under_its_old_name() {
    let scratch = Scratch::new();
    scratch.note("1", "memory.json", &lines("a b"));
    let second = scratch.run("2");
    fs::remove_file(second.path("memory.json")).unwrap();
    write(&second.path("memory.jsonl"), &lines("a b c"));
    second.end();
    assert_eq!(scratch.seen_by("1", "memory.json"), Some(lines("a b c")));
    scratch.note("1", "memory.json", &lines("a b c d"));
    assert_eq!(scratch.seen_by("2", "memory.jsonl"), Some(lines("a b c d")));
}

#[test]
fn a_release_that_never_wrote_its_list_gets_it_under_the_name_in_its_code() {
    let scratch = Scratch::new();
    scratch.note("2", "memory.jsonl", &lines("a"));
    scratch.install(&code("1").package, &[("node_modules/server/index.js", "open('memory.json')")]);
    assert_eq!(scratch.seen_by("1", "memory.json"), Some(lines("a")));
    scratch.note("1", "memory.json", &lines("a b"));
    assert_eq!(scratch.seen_by("2", "memory.jsonl"), Some(lines("a b")));
}

#[test]
fn a_release_that_converts_its_data_leaves_the_one_before_its_own_and_that_is_told() {
    let scratch = Scratch::new();
    scratch.note("1", "notes.txt", "old");
    let (first, second) = (scratch.run("1").end(), scratch.run("2"));
    fs::rename(second.path("notes.txt"), second.path("notes.db")).unwrap();
    let pair = [first.join(SERVER).join("notes.txt"), second.path("notes.db")];
    second.end();
    assert_eq!(scratch.data().preview(&first).unwrap().converted, [pair]);
    assert_eq!(scratch.seen_by("1", "notes.txt").as_deref(), Some("old"));
}

#[test]
fn a_journal_goes_with_its_database_or_not_at_all() {
    let scratch = Scratch::new();
    scratch.note("1", "notes.db", "one note");
    scratch.note("1", "notes.db-wal", "journal");
    let second = scratch.run("2");
    assert_eq!(read(second.path("notes.db-wal")).as_deref(), Some("journal"));
    fs::remove_file(second.path("notes.db-wal")).unwrap();
    write(&second.path("notes.db"), "two notes");
    second.end();
    assert_eq!(
        ["notes.db", "notes.db-wal"].map(|it| scratch.seen_by("1", it)),
        [Some("two notes".into()), None]
    );
}

#[test]
fn what_an_old_session_writes_late_is_taken_in() {
    let scratch = Scratch::new();
    let old = scratch.run("1");
    write(&old.path("notes.txt"), "early");
    scratch.run("2").end();
    write(&old.path("notes.txt"), "late");
    old.end();
    assert_eq!(scratch.seen_by("2", "notes.txt").as_deref(), Some("late"));
}

#[test]
fn lists_that_two_sessions_have_changed_are_joined() {
    let scratch = Scratch::new();
    let old = scratch.run("1");
    write(&old.path("memory.jsonl"), &lines("a b"));
    scratch.note("2", "memory.jsonl", &lines("a b new"));
    write(&old.path("memory.jsonl"), &lines("b old b"));
    old.end();
    assert_eq!(scratch.seen_by("2", "memory.jsonl"), Some(lines("b new b old")));
    assert!(scratch.conflicting_texts().is_empty());
}

#[test]
fn copies_that_cannot_be_one_are_both_kept_and_told_of_before_and_after() {
    let scratch = Scratch::new();
    let old = scratch.run("1");
    scratch.note("2", "notes.txt", "new");
    write(&old.path("notes.txt"), "old");
    assert_eq!(scratch.data().coming_conflicts().unwrap(), [old.path("notes.txt")]);
    old.end();
    for version in ["2", "2", "1"] {
        assert_eq!(scratch.seen_by(version, "notes.txt").as_deref(), Some("new"));
        assert_eq!(scratch.conflicting_texts(), ["old"]);
    }
    assert!(scratch.data().coming_conflicts().unwrap().is_empty());
}

#[test]
fn the_runners_copy_gives_its_data_and_never_code_or_what_it_came_with() {
    let scratch = Scratch::new();
    scratch.install_for_runner("0");
    ["notes.json", "index.js", "more.js"].iter().for_each(|name| write(&scratch.in_runners(name), "written"));
    let tree = scratch.run("1").end();
    let data = folder::DataFolder::of_tree(&tree, None, false).unwrap();
    assert_eq!(Vec::from_iter(data.files.keys()), ["node_modules/server/notes.json"]);
}

#[test]
fn data_goes_to_the_runner_and_comes_back_with_what_was_written_there() {
    let scratch = Scratch::new();
    scratch.install_for_runner("1");
    write(&scratch.in_runners("deleted.txt"), "stale");
    let session = scratch.run("1");
    write(&session.path("notes.txt"), "pinned");
    fs::remove_file(session.path("deleted.txt")).unwrap();
    let tree = session.end();
    assert!(scratch.data().has_to_be_handed_back().unwrap());
    scratch.hand_back();
    assert_eq!(
        ["notes.txt", "deleted.txt"].map(|it| read(scratch.in_runners(it))),
        [Some("pinned".into()), None]
    );
    assert!(tree.join(SERVER).join("notes.txt").exists() && !scratch.data().has_to_be_handed_back().unwrap());
    write(&scratch.in_runners("notes.txt"), "unwrapped");
    assert_eq!(scratch.seen_by("1", "notes.txt").as_deref(), Some("unwrapped"));
    assert!(scratch.conflicting_texts().is_empty());
}

#[test]
fn what_0_2_0_took_from_the_runner_is_not_taken_again_and_what_came_later_is() {
    let scratch = Scratch::new();
    scratch.install_for_runner("1");
    write(&scratch.in_runners("memory.jsonl"), &lines("a deleted"));
    let (tree, folder) = (scratch.install(&code("1").package, &[]), scratch.data().folder());
    let noted =
        serde_json::json!({ "data": { "server": { "now": { "tree": scratch.data().noted_path(&tree) } } } });
    write(&folder.join("notes.json"), &noted.to_string());
    write(&folder.join("lock"), "");
    let_the_clock_pass(&folder.join("lock"));
    write(&tree.join(SERVER).join("memory.jsonl"), &lines("a b"));
    write(&scratch.in_runners("later.txt"), "later");
    let seen = ["memory.jsonl", "later.txt"].map(|name| scratch.seen_by("1", name));
    assert_eq!(seen, [Some(lines("a b")), Some("later".into())]);
}

#[test]
fn a_runner_that_wipes_its_copy_has_deleted_nothing() {
    let scratch = Scratch::new();
    scratch.install_for_runner("1");
    scratch.note("1", "notes.txt", "mine");
    scratch.hand_back();
    write(&scratch.in_runners("notes.txt"), "newer");
    scratch.data().copy_from_runner(&Nobody).unwrap();
    scratch.install_for_runner("2");
    assert_eq!(scratch.seen_by("1", "notes.txt").as_deref(), Some("newer"));
}

#[test]
fn another_package_or_another_name_gets_no_data() {
    let mut scratch = Scratch::new();
    scratch.note("1", "notes.txt", "private");
    let tree = scratch.install(&code("2").package, &[]);
    ServerData { package: "other", ..scratch.data() }.bring_to(&tree, || None, &Nobody).unwrap();
    assert!(!tree.join(SERVER).join("notes.txt").exists());
    scratch.server = Server::named("b");
    assert_eq!(scratch.seen_by("1", "notes.txt"), None);
}

#[test]
fn a_trial_leaves_no_file_that_could_pass_for_data() {
    let scratch = Scratch::new();
    let tree = scratch.install(&code("2").package, &[]);
    let [notes, shipped] = ["notes.txt", "README.md"].map(|name| tree.join(SERVER).join(name));
    scratch.data().leaving_no_data(&tree, || [&notes, &shipped].map(|it| write(it, "empty"))).unwrap();
    assert!(!notes.exists() && read(shipped).as_deref() == Some("shipped"));
    scratch.run("2");
    scratch.data().leaving_no_data(&tree, || write(&notes, "a session's")).unwrap();
    assert!(notes.exists());
}

#[test]
fn data_outlasts_the_removal_of_its_tree_and_a_damaged_record_of_where_it_is() {
    let scratch = Scratch::new();
    scratch.note("1", "README.md", "mine");
    assert!(!uninstall_unless_in_use(&scratch.owner().home(&code("1").package)).unwrap());
    assert_eq!(scratch.seen_by("2", "README.md").as_deref(), Some("mine"));
    scratch.note("2", "README.md", "newer");
    write(&scratch.data().folder().join(record::RECORD), "{ damaged");
    assert_eq!(scratch.seen_by("3", "README.md").as_deref(), Some("newer"));
}
