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
    // Only a crash in a store's very first entry needs a person.
    match store.trusted("a") {
        Ok(trusted) => assert!(check(trusted) == after_repair && store.is_whole()),
        Err(error) => assert!(
            fault == Fault::Crash && !store.index_path().exists() && matches!(error, StoreError::Damaged(_)),
            "{error}"
        ),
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

#[test]
fn setting_a_torn_line_aside() {
    const TORN: &[u8] = b"{\"event\":\"pin\",\"hash\":\"0";
    let start = Scratch::new();
    start.see("a", "v1");
    start.record_calls(&[0]).unwrap();
    for chain in [Chain::Log, Chain::Calls] {
        start.append_to(chain, TORN);
    }
    let work = |store: &Scratch| {
        store.see("a", "v1") == "matched" && store.unwritten(&[0]).write(Duration::ZERO).is_ok()
    };
    interrupt(&start, work, |store, _, _| {
        assert!(work(store) && store.is_whole() && store.has_set_aside(TORN));
    });
}

#[test]
fn taking_up_what_others_left_pending() {
    let start = Scratch::new();
    start.see("a", "v1");
    let locks = (start.lock().unwrap(), start.lock_calls(Duration::ZERO).unwrap());
    assert_eq!([start.see("a", "v1"), start.see("a", "v2")], ["matched", "held"]);
    start.record_calls(&[3, 2, 1]).unwrap();
    drop(locks);
    let work = |store: &Scratch| store.lock().is_ok() && store.lock_calls(Duration::ZERO).is_ok();
    interrupt(&start, work, |store, _, _| {
        // A start sets a torn line aside, and leaves the pending calls for later.
        store.require_calls_writable().unwrap();
        assert!(work(store) && store.is_whole() && store.waiting("a").is_some());
        let without_repairs =
            |chain| Vec::from_iter(store.events_of(chain).into_iter().filter(|it| it != "repair"));
        assert_eq!(without_repairs(Chain::Log), ["pin", "match", "drift"]);
        assert_eq!(without_repairs(Chain::Calls), ["call"; 3]);
    });
}

#[test]
fn recording_calls() {
    let start = Scratch::new();
    start.see("a", "v1");
    start.record_calls(&[0]).unwrap();
    interrupt(
        &start,
        |store| store.record_calls(&[2, 1, 0]).is_ok(),
        |store, reported, _| {
            store.record_calls(&[0]).unwrap();
            let calls = store.events_of(Chain::Calls).iter().filter(|event| *event == "call").count();
            assert!(store.is_whole() && (calls == 5 || (!reported && (2..5).contains(&calls))), "{calls}");
        },
    );
}

#[test]
fn a_prune() {
    let start = Scratch::new();
    start.see("a", "v1");
    start.record_calls(&[9, 9, 1]).unwrap();
    interrupt(
        &start,
        |store| store.prune_calls(days_ago(5)).is_ok(),
        |store, reported, _| {
            store.record_calls(&[0]).unwrap();
            let events = store.events_of(Chain::Calls);
            assert!(
                events == ["call", "prune", "call"] || (!reported && events == ["call"; 4]),
                "{events:?}"
            );
            let copies = store
                .files()
                .into_iter()
                .filter(|(_, bytes)| String::from_utf8_lossy(bytes).contains("tools/call"));
            assert!(copies.count() == 1 && store.is_whole());
        },
    );
}

#[test]
fn keeping_the_latest_change() {
    let start = Scratch::new();
    (0..10).for_each(|version| _ = start.see("a", &format!("v{version}")));
    interrupt(
        &start,
        |store| store.see("a", "last") == "held",
        |store, reported, _| {
            store.approve("a", false).unwrap();
            let trusted = store.trusted("a").unwrap();
            assert!(store.is_whole() && (trusted == "last" || (!reported && trusted == "v9")), "{trusted}");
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
        assert!(matches!(
            store.take_lock_watching(store.lock_wait, log_length),
            Err(StoreError::Busy { .. })
        ));
        looks
    };
    assert_eq!([looks_at_a_log(0), looks_at_a_log(1)], [2, u64::from(LOCK_ATTEMPTS)]);
}

#[test]
fn a_held_lock_gives_a_decision_an_error() {
    let store = Scratch::new();
    let _held = store.lock().unwrap();
    assert!(matches!(store.lock(), Err(StoreError::Busy { .. })));
}
