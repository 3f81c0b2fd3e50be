use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::*;
use crate::core::surface::Digest;
use crate::store::entry::UnchainedEntry;
use crate::store::event::Bulk;

#[test]
fn every_released_entry_is_written_again_from_its_type_to_the_byte() {
    let released = Store::at(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/v1/store"));
    let mut events = BTreeSet::new();
    for chain in [Chain::Log, Chain::Calls] {
        let text = fs::read_to_string(released.path_of(chain)).unwrap();
        for (entry, line) in released.entries(chain, None).unwrap().zip(text.split_inclusive('\n')) {
            let entry = entry.unwrap();
            let bulk =
                Bulk::ALL.into_iter().find_map(|bulk| Some((bulk.member(), entry.bulk::<Value>(bulk)?)));
            let before =
                ChainPosition { seq: entry.place.seq - 1, hash: entry.prev, ..ChainPosition::default() };
            assert_eq!(
                UnchainedEntry::with(entry.time, entry.server.as_ref(), &entry.event, bulk).seal(before).0,
                line
            );
            assert!(
                chain == Chain::Calls || LogEvent::IN_THE_LOG.iter().any(|(name, _)| *name == entry.name)
            );
            events.insert(entry.name.clone());
        }
    }
    assert!(events.len() >= 15, "{events:?}");
}

#[test]
fn events_and_members_of_a_later_release_are_kept_and_passed_over() {
    let store = Scratch::new();
    store.see("a", "v1");
    let later = [
        json!({ "event": "upgrade", "to": [1] }),
        json!({ "event": "disable", "tool": "t", "by": "policy" }),
    ];
    for mut entry in later {
        let head = store.lock().unwrap().index.head;
        (entry["version"], entry["seq"], entry["prev"]) = (1.into(), (head.seq + 1).into(), json!(head.hash));
        entry["server"] = json!(ServerId::of_name("a"));
        entry["hash"] = json!(Digest::of_json(&entry));
        store.append_to(Chain::Log, format!("{entry}\n").as_bytes());
        assert_eq!(*store.entries(Chain::Log, None).unwrap().last().unwrap().unwrap().to_json(), entry);
    }
    assert!(store.read(|now| Ok(now.disabled(&ServerId::of_name("a")))).unwrap().covers_tool("t"));
    assert!(store.see("a", "v1") == "matched" && store.is_whole());
    assert_eq!(store.events(), ["pin", "upgrade", "disable", "match"]);
}

#[test]
fn a_long_entry_is_followed_and_checked_like_a_short_one() {
    let start = Scratch::new();
    start.see("a", "v1");
    let index = fs::read(start.index_path()).unwrap();
    start.see("a", &"x".repeat(600_000));
    start.see("a", "v1");
    fs::write(start.index_path(), index).unwrap();
    assert!(start.copy().waiting("a").is_some());
    let damages: [fn(&mut String); 3] = [
        |line| line.replace_range(500_000..500_001, "y"),
        |line| line.replace_range(500_000..500_001, "\""),
        |line| line.insert(line.len() - 1, ' '),
    ];
    for damage in damages {
        let store = start.copy();
        store.edit_log(|lines| damage(&mut lines[1]));
        assert_eq!(store.see("b", "v1"), "damaged");
    }
}
