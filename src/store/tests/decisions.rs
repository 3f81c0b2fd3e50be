use super::*;

#[test]
fn pin_match_hold_approve_forget() {
    let store = Scratch::new();
    assert_eq!(["v1", "v1", "v2"].map(|text| store.see("a", text)), ["pinned", "matched", "held"]);
    assert_eq!(store.trusted("a").unwrap(), "v1");
    store.approve("a", false).unwrap();
    assert!(store.waiting("a").is_none());
    assert_eq!(["v2", "v1"].map(|text| store.see("a", text)), ["matched", "held"]);
    assert!(store.waiting("a").unwrap().approved_before);
    store.forget("a").unwrap();
    assert!(store.lock().unwrap().servers().unwrap().is_empty());
    assert_eq!(["v3", "v1"].map(|text| store.see("a", text)), ["pinned", "held"]);
    assert!(!store.waiting("a").unwrap().approved_before);
    assert_eq!(
        store.events(),
        ["pin", "match", "drift", "approve", "match", "drift", "forget", "pin", "drift"]
    );
    assert!(store.is_whole());
}

#[test]
fn keep_approves_a_variant_beside_the_pin() {
    let store = Scratch::new();
    store.see("a", "v1");
    store.see("a", "v2");
    store.approve("a", true).unwrap();
    assert_eq!(["v1", "v2", "v3"].map(|text| store.see("a", text)), ["matched", "matched", "held"]);
}

#[test]
fn only_the_change_that_was_shown_can_be_approved_or_rejected() {
    let (store, server) = (Scratch::new(), Server::named("a"));
    store.see("a", "v1");
    store.see("a", "v2");
    let shown = store.waiting("a").unwrap().digest;
    store.see("a", "v3");
    let mut ledger = store.lock().unwrap();
    assert!(matches!(ledger.approve(&server, shown, Manner::default()), Err(StoreError::Stale(_))));
    assert!(matches!(ledger.reject(&server, shown), Err(StoreError::Stale(_))));
}

#[test]
fn a_change_waits_through_a_match_until_it_is_rejected() {
    let (store, server) = (Scratch::new(), Server::named("a"));
    assert_eq!(["v1", "v2", "v1"].map(|text| store.see("a", text)), ["pinned", "held", "matched"]);
    assert!(store.lock().unwrap().status(&server).unwrap().held);
    let shown = store.waiting("a").unwrap().digest;
    store.lock().unwrap().reject(&server, shown).unwrap();
    assert!(!store.lock().unwrap().status(&server).unwrap().held);
    assert_eq!(store.see("a", "v2"), "held");
}

#[test]
fn a_change_seen_again_is_logged_by_digest_only() {
    let store = Scratch::new();
    for text in ["v1", "second", "third", "second"] {
        store.see("a", text);
    }
    assert_eq!(fs::read_to_string(store.log_path()).unwrap().matches("second").count(), 1);
    store.approve("a", false).unwrap();
    assert_eq!(store.trusted("a").unwrap(), "second");
}

#[test]
fn a_server_that_keeps_changing_gets_a_share_of_the_log_and_its_latest_change_can_be_approved() {
    for (size, in_full) in [(100, 8), (400_000, 2), (1_200_000, 1)] {
        let (store, text) = (Scratch::new(), |version: usize| format!("v{version} {}", "x".repeat(size)));
        store.see("a", "first");
        (0..in_full + 2).for_each(|version| _ = store.see("a", &text(version)));
        let log = fs::read_to_string(store.log_path()).unwrap();
        assert_eq!((log.matches("\"seen\":").count(), log.matches("\"latest\":").count()), (in_full, 2));
        store.approve("a", false).unwrap();
        assert!(store.trusted("a").unwrap() == text(in_full + 1) && store.waiting("a").is_none());
        assert!(store.is_whole() && !store.has_latest(&ServerId::of_name("a")));
    }
}

#[test]
fn the_latest_change_gives_way_to_a_later_one_in_the_log_and_can_be_rejected() {
    let (store, server) = (Scratch::new(), Server::named("a"));
    let waits = || {
        store
            .waiting("a")
            .map(|it| it.seen.unwrap().surface[Kind::Tool].named("t")[0].value()["description"].clone())
    };
    (0..12).for_each(|version| _ = store.see("a", &format!("v{version}")));
    assert_eq!(waits().unwrap(), "v11");
    store.see("a", "v1");
    assert_eq!(waits().unwrap(), "v1");
    for version in ["v12", "v13"] {
        store.see("a", version);
        assert!(store.read(|now| now.status(&server)).unwrap().held);
        let shown = store.waiting("a").unwrap().digest;
        store.lock().unwrap().reject(&server, shown).unwrap();
        assert!(waits().is_none() && !store.read(|now| now.status(&server)).unwrap().held);
    }
}

#[test]
fn first_use_can_wait_for_review() {
    let store = Scratch::new();
    assert!(matches!(store.decide("a", "v1", FirstUse::Review), Ok(Grounds::Drift(_))));
    assert!(!store.path_of("a").exists());
    assert_eq!(store.lock().unwrap().servers().unwrap(), [Server::named("a")]);
    store.approve("a", false).unwrap();
    assert_eq!(store.see("a", "v1"), "matched");
}

#[test]
fn another_launch_is_held_and_approving_it_approves_no_definition() {
    for (keep, old_launch) in [(false, "held"), (true, "matched")] {
        let store = Scratch::new();
        let Ok(Grounds::FirstUse(pin)) = store.decide("a", "v1", FirstUse::Pin) else { panic!() };
        let other =
            |pin: &Pin, program| store.read(|now| Ok(now.other_launch(pin, &launch(program)))).unwrap();
        assert!(other(&pin, "server").is_none());
        store.hold(&other(&pin, "other").unwrap(), Finding::default(), Duration::ZERO).unwrap();
        assert!(other(&store.approve("a", keep).unwrap(), "other").is_none());
        assert_eq!((store.trusted("a").unwrap().as_str(), store.see("a", "v1")), ("v1", old_launch));
    }
}

#[test]
fn a_pin_that_a_session_remembers_counts_only_while_it_stands() {
    let store = Scratch::new();
    let Ok(Grounds::FirstUse(pin)) = store.decide("a", "v1", FirstUse::Pin) else { panic!() };
    store.upgrade("a", "v2");
    let sighting = Sighting { surface: pin.approved().newest().clone(), ..Sighting::default() };
    let decision = store.judge("a", &sighting, FirstUse::Pin, Some(&pin));
    assert!(matches!(decision, Ok(Grounds::Drift(_))));
}

#[test]
fn a_start_reads_only_the_tail_of_the_log() {
    let store = Scratch::new();
    (0..60).for_each(|_| _ = store.see("a", "v1"));
    store.edit_log(|lines| lines[1..30].iter_mut().for_each(|line| *line = " ".repeat(line.len())));
    assert_eq!((store.see("a", "v1"), store.see("b", "v1")), ("matched", "pinned"));
    assert!(!store.is_whole());
}

#[test]
fn the_log_alone_rebuilds_every_pin() {
    let store = Scratch::new();
    store.see("a", "v1");
    store.upgrade("a", "v2");
    store.see("a", "v3");
    let pin = fs::read(store.path_of("a")).unwrap();
    fs::remove_dir_all(store.pins_folder()).unwrap();
    fs::remove_file(store.index_path()).unwrap();
    assert!(store.waiting("a").is_some());
    assert_eq!(fs::read(store.path_of("a")).unwrap(), pin);
}

#[test]
fn a_name_is_its_own_handle_only_if_a_shell_leaves_it_alone() {
    assert_eq!(Server::named("my-server.v2").handle(), "my-server.v2");
    for name in ["my server", "-rf", "a;b", "$(x)", "a\u{3164}"] {
        assert_eq!(Server::named(name).handle(), ServerId::of_name(name).as_str());
    }
    assert_ne!(Server::unnamed(["a b"]).id, Server::unnamed(["a", "b"]).id);
    assert!(ServerId::try_from("../../etc/passwd".to_owned()).is_err());
}

/// A sighting of one tool, and of prompts with these names if the server has listed its prompts.
fn with_prompts(listed: Option<&[&str]>) -> Sighting {
    let mut sighting = Sighting { surface: surface(&[tool("t", "v1")]), ..Sighting::default() };
    match listed {
        Some(names) => {
            sighting.surface[Kind::Prompt] = set(&Vec::from_iter(names.iter().map(|it| tool(it, ""))))
        }
        None => sighting.unlisted.push(Kind::Prompt),
    }
    sighting
}

#[test]
fn a_kind_that_was_never_listed_is_a_first_use_once() {
    for first_answer in [&["a"][..], &[]] {
        let store = Scratch::new();
        for listed in [None, None, Some(first_answer), Some(first_answer), Some(&["a", "b"])] {
            store.judge("s", &with_prompts(listed), FirstUse::Pin, None).unwrap();
        }
        assert_eq!(store.events(), ["pin", "match", "pin", "match", "drift"]);
        assert!(store.is_whole());
    }
}

#[test]
fn a_late_kind_is_no_first_use_under_review_or_beside_a_change() {
    let mut changed = with_prompts(Some(&["a"]));
    changed.surface.instructions = Some("New.".into());
    for (sighting, first_use) in [(with_prompts(Some(&["a"])), FirstUse::Review), (changed, FirstUse::Pin)] {
        let store = Scratch::new();
        store.judge("s", &with_prompts(None), FirstUse::Pin, None).unwrap();
        assert!(matches!(store.judge("s", &sighting, first_use, None), Ok(Grounds::Drift(_))));
    }
}

#[test]
fn an_approval_keeps_a_kind_open_only_if_it_was_open_and_is_still_unlisted() {
    let upgraded = |listed| {
        let mut sighting = with_prompts(listed);
        sighting.surface[Kind::Tool] = set(&[tool("t", "v2")]);
        sighting
    };
    for (at_first, at_upgrade, last) in
        [(None, None, "pin"), (Some(&[][..]), None, "drift"), (None, Some(&[][..]), "drift")]
    {
        let store = Scratch::new();
        store.judge("s", &with_prompts(at_first), FirstUse::Pin, None).unwrap();
        store.judge("s", &upgraded(at_upgrade), FirstUse::Pin, None).unwrap();
        store.approve("s", false).unwrap();
        store.judge("s", &upgraded(Some(&["a"])), FirstUse::Pin, None).unwrap();
        assert_eq!(store.events(), ["pin", "drift", "approve", last]);
    }
}
