use super::faults::{self, Fault};
use super::*;
use crate::core::surface::Digest;
use crate::store::entry::UnchainedEntry;

fn with_calls(ages: &[i64]) -> Scratch {
    let store = Scratch::new();
    store.see("a", "v1");
    store.record_calls(ages).unwrap();
    store
}

#[test]
fn a_torn_last_call_is_set_aside_and_other_damage_is_still_reported() {
    let store = with_calls(&[2, 1]);
    let whole = fs::read(store.calls_path()).unwrap();
    store.append_to(Chain::Calls, &whole[..200]);
    store.record_calls(&[0]).unwrap();
    assert_eq!(store.events_of(Chain::Calls), ["call", "call", "repair", "call"]);
    assert!(store.is_whole() && store.has_set_aside(&whole[..200]));

    store.append_to(Chain::Calls, &[b"scribble\n", &whole[..200]].concat());
    assert!(matches!(store.require_calls_writable(), Err(StoreError::Damaged(_))) && !store.is_whole());
}

#[test]
fn calls_wait_while_the_lock_is_held_or_the_disk_is_full() {
    let store = with_calls(&[1]);
    let (held, mut calls) = (store.lock_calls(Duration::ZERO).unwrap(), store.unwritten(&[0, 0]));
    assert!(store.require_calls_writable().is_ok() && calls.write(Duration::ZERO).is_err());
    drop(held);
    assert!(
        faults::with(Some((0, Fault::DiskFull)), || calls.write(Duration::ZERO)).0.is_err()
            && store.is_whole()
    );
    calls.write(Duration::ZERO).unwrap();
    assert!(calls.is_empty() && store.events_of(Chain::Calls) == ["call"; 3]);
}

#[test]
fn calls_beyond_the_buffer_are_counted() {
    let store = with_calls(&[0; 17_000]);
    let text = fs::read_to_string(store.calls_path()).unwrap();
    let last: LogEvent = serde_json::from_str(text.lines().last().unwrap()).unwrap();
    let count = 17_001 - text.lines().count() as u64;
    assert!((1..7000).contains(&count) && last == LogEvent::Omitted { what: "call".into(), count });
}

#[test]
fn prune_passes_a_call_from_the_future_and_names_any_other_that_holds_it_up() {
    for (ages, deleted, misdated, held_up) in [
        (&[9, -400, 9, 1][..], 3, 1, None),
        (&[9, -400], 1, 0, None),
        (&[9, 1, 9, 9, 0], 1, 0, Some((2, 2))),
        (&[1, 20_000], 0, 0, Some((1, 1))),
    ] {
        let store = with_calls(ages);
        let pruned = store.prune_calls(days_ago(5)).unwrap();
        assert_eq!(
            (pruned.deleted, pruned.misdated, pruned.held_up.map(|it| (it.calls, it.by))),
            (deleted, misdated, held_up)
        );
        let left = store.events_of(Chain::Calls).iter().filter(|event| *event == "call").count();
        assert!(store.is_whole() && left + deleted as usize == ages.len(), "{ages:?}");
    }
}

#[test]
fn prune_needs_the_calls_lock_only_at_its_end_and_keeps_what_came_meanwhile() {
    let store = with_calls(&[9, 1]);
    let session = store.store.clone();
    let record_meanwhile = move || {
        let mut calls = Scratch { store: session, ..Scratch::new() }.unwritten(&[0]);
        calls.write(Duration::ZERO).unwrap();
    };
    faults::before("create temporary", record_meanwhile, || store.prune_calls(days_ago(5)).unwrap());
    assert!(store.is_whole() && store.events_of(Chain::Calls) == ["call", "call", "prune"]);
}

#[test]
fn a_call_is_written_as_any_other_entry_would_be() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let mut maybe_text = || {
            let letters = ['a', '"', '\\', '\n', '\u{1}', 'é', '\u{e000}', '😀'];
            let text = String::from_iter((0..random.usize(..3)).filter_map(|_| random.choice(letters)));
            (random.u8(..4) > 0).then_some(text)
        };
        let [name, client, error, tool, outcome, digest, start] = [(); 7].map(|()| maybe_text());
        let call = Call {
            client,
            definitions: digest.as_ref().map(Digest::of),
            start: start.map(|_| LogTime(days_ago(1))),
            method: "tools/call".into(),
            tool: tool.unwrap_or_default(),
            arguments: (0..3).filter_map(|_| Some((maybe_text()?, "string".into()))).collect(),
            micros: random.u64(..1 << 50),
            outcome: outcome.unwrap_or_default(),
            result: digest.filter(|_| error.is_none()).map(Digest::of),
            error,
        };
        let (time, server) = (days_ago(0), Server { name, ..Server::named("a") });
        let direct = UnchainedEntry::of_call(time, &server, &call);
        let through_a_tree = UnchainedEntry::at(time, Some(&server), &LogEvent::Call(call));
        assert_eq!(direct.seal(Default::default()), through_a_tree.seal(Default::default()));
    }
}

#[test]
fn a_writer_notices_what_has_happened_to_the_record_since_its_last_write() {
    let store = with_calls(&[9]);
    let mut calls = store.unwritten(&[1]);
    calls.write(Duration::ZERO).unwrap();
    let mut write_again = || {
        let (client, definitions, start, method, tool, arguments, micros, outcome, result, error) =
            Default::default();
        calls.push(
            days_ago(0),
            Call { client, definitions, start, method, tool, arguments, micros, outcome, result, error },
        );
        calls.write(Duration::ZERO)
    };
    write_again().unwrap();
    store.record_calls(&[0]).unwrap();
    write_again().unwrap();
    assert!(store.is_whole() && store.events_of(Chain::Calls).len() == 5);

    // The same length, and another outcome.
    let text = fs::read_to_string(store.calls_path()).unwrap();
    let (before, after) = text.rsplit_once("outcome").unwrap();
    fs::write(store.calls_path(), [before, "outcomb", after].concat()).unwrap();
    assert!(matches!(write_again(), Err(StoreError::Damaged(_))));
}
