//! Every decision, interrupted at every file operation.

use super::faults::{self, Fault};
use super::*;

/// Runs `work` on a copy of `start` for each fault at each operation, and hands over the result.
fn interrupt(start: &Scratch, work: impl Fn(&Scratch) -> bool, check: impl Fn(&Scratch, bool, Fault)) {
    let undisturbed = start.copy();
    let (reported, operations) = faults::with(None, || work(&undisturbed));
    assert!(reported);
    for (at, operation) in operations.iter().enumerate() {
        for fault in [Fault::Once, Fault::DiskFull, Fault::Crash] {
            println!("{fault:?} at {at}, {operation}");
            let store = start.copy();
            let (reported, _) = faults::with(Some((at, fault)), || work(&store));
            check(&store, reported, fault);
        }
    }
}

fn holds_old_or_new(store: &Scratch, reported: bool, fault: Fault, [old, new]: [&str; 2]) {
    let check = |trusted: String| {
        assert!(trusted == new || (trusted == old && !reported), "{trusted}, reported: {reported}");
        trusted
    };
    let repaired = store.copy();
    repaired.repair().unwrap();
    assert!(repaired.is_whole());
    let after_repair = check(repaired.trusted("a").unwrap());
    match store.trusted("a") {
        Ok(trusted) => assert_eq!(check(trusted), after_repair),
        Err(error) => assert!(fault == Fault::Crash && matches!(error, StoreError::Damaged(_)), "{error}"),
    }
    for store in [store, &repaired] {
        let outcome = store.see("a", "hostile");
        assert!(matches!(outcome, "held" | "damaged") || after_repair == "new", "{outcome}");
    }
}

#[test]
fn a_first_pin() {
    let beside_another = Scratch::new();
    beside_another.see("other", "v1");
    for start in [Scratch::new(), beside_another] {
        let check =
            |store: &Scratch, reported, fault| holds_old_or_new(store, reported, fault, ["new", "v1"]);
        interrupt(&start, |store| store.see("a", "v1") == "pinned", check);
    }
}

#[test]
fn a_match_and_a_drift() {
    let start = Scratch::new();
    start.see("a", "v1");
    for (description, outcome) in [("v1", "matched"), ("v2", "held")] {
        let check = |store: &Scratch, reported, fault| holds_old_or_new(store, reported, fault, ["v1", "v1"]);
        interrupt(&start, |store| store.see("a", description) == outcome, check);
    }
}

#[test]
fn an_approval() {
    let start = Scratch::new();
    start.see("a", "v1");
    start.see("a", "v2");
    let check = |store: &Scratch, reported, fault| holds_old_or_new(store, reported, fault, ["v1", "v2"]);
    interrupt(&start, |store| store.approve("a", false).is_ok(), check);
}

#[test]
fn a_forget() {
    let start = Scratch::new();
    start.see("a", "v1");
    let check = |store: &Scratch, reported, fault| holds_old_or_new(store, reported, fault, ["v1", "new"]);
    interrupt(&start, |store| store.forget("a").is_ok(), check);
}

#[test]
fn a_repair() {
    let start = Scratch::new();
    for name in ["early", "replaced", "forgotten", "unknowable"] {
        start.see(name, "v1");
    }
    let old_pins =
        ["replaced", "forgotten", "unknowable"].map(|name| (name, fs::read(start.path_of(name)).unwrap()));
    start.see("late", "v1");
    start.upgrade("replaced", "v2");
    start.upgrade("unknowable", "v2");
    start.forget("forgotten").unwrap();
    old_pins.iter().for_each(|(name, bytes)| fs::write(start.path_of(name), bytes).unwrap());
    fs::write(start.path_of("early"), "scribble").unwrap();
    start.edit_log(|lines| [1, 8].into_iter().for_each(|line| lines[line] = "scribble\n".into()));

    let expected =
        [("early", "v1"), ("late", "v1"), ("replaced", "v2"), ("forgotten", "new"), ("unknowable", "review")];
    interrupt(
        &start,
        |store| store.repair().is_ok(),
        |store, reported, _| {
            assert!(!reported || store.is_whole());
            for (name, trusted) in expected {
                assert!(store.copy().trusted(name).map_or(!reported, |found| found == trusted), "{name}");
            }
            store.repair().unwrap();
            assert!(store.is_whole());
            expected
                .iter()
                .for_each(|(name, trusted)| assert_eq!(store.trusted(name).unwrap(), *trusted, "{name}"));
            let kept: Vec<_> = store.files().into_iter().map(|(_, bytes)| bytes).collect();
            let is_cache = |path: &Path| path.ends_with("index.json") || *path == start.path_of("late");
            assert!(
                start.files().iter().all(|(path, bytes)| is_cache(path) || kept.contains(bytes)),
                "bytes were lost"
            );
        },
    );
}

/// A power cut loses what was not synced, so the order is what makes a report true.
#[test]
fn the_entry_is_durable_before_the_pin_and_the_pin_before_the_report() {
    let store = Scratch::new();
    store.see("other", "v1");
    let (_, operations) = faults::with(None, || store.see("a", "v1"));
    let (log, pin) = (["write", "sync"], ["create temporary", "write", "sync", "rename", "sync folder"]);
    let index = ["sync", "create temporary", "write", "rename"];
    assert_eq!(operations, [&["open", "open"][..], &log, &pin, &index].concat());
}

#[test]
fn a_new_log_is_made_durable_in_its_folder() {
    let store = Scratch::new();
    let (_, operations) = faults::with(None, || store.see("a", "v1"));
    assert_eq!(operations[..6], ["create folder", "sync folder", "open", "open", "sync folder", "write"]);
}

#[test]
fn the_wait_for_the_lock_goes_on_only_while_the_log_grows_and_has_an_end() {
    let store = Scratch::new();
    let _held = store.lock().unwrap();
    let looks_at_a_log = |growth: u64| {
        let mut looks = 0;
        let log_length = || {
            looks += 1;
            looks * growth
        };
        assert!(matches!(store.take_lock_watching(log_length), Err(StoreError::Busy { .. })));
        looks
    };
    assert_eq!([looks_at_a_log(0), looks_at_a_log(1)], [2, u64::from(LOCK_ATTEMPTS)]);
}

#[test]
fn a_held_lock_gives_others_an_error() {
    let store = Scratch::new();
    let _held = store.lock().unwrap();
    assert!(matches!(store.lock(), Err(StoreError::Busy { .. })));
}
