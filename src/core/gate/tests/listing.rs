use serde_json::{Value, json};

use super::rig::*;
use crate::core::gate::Note;
use crate::core::surface::Kind;
use crate::core::surface::samples::tool;

/// Opens a first session in which `tools/list` is answered by `page`, given the cursor.
fn list_with(mut page: impl FnMut(Option<&str>) -> Option<Value>) -> Rig {
    let mut rig = Rig::unpinned();
    rig.initialize();
    rig.serve_but("tools/list", |request| match page(request["params"]["cursor"].as_str()) {
        Some(page) => result(&request["id"], page),
        None => error(&request["id"], -32602),
    });
    rig
}

fn page(names: &[&str], cursor: Option<&str>) -> Option<Value> {
    Some(
        json!({ "tools": names.iter().map(|name| tool(name, "")).collect::<Vec<_>>(), "nextCursor": cursor }),
    )
}

fn tools_seen(rig: &Rig) -> Vec<&str> {
    rig.observations[0].surface[Kind::Tool].iter().map(|tool| tool.name()).collect()
}

#[test]
fn an_empty_cursor_is_followed_once() {
    let repeats =
        list_with(
            |cursor| if cursor == Some("2") { page(&["b"], Some("")) } else { page(&["a"], Some("2")) },
        );
    assert_eq!(tools_seen(&repeats), ["a", "b"]);
    let fails = list_with(|cursor| cursor.map_or(page(&["a"], Some("")), |_| None));
    assert_eq!(tools_seen(&fails), ["a"]);
    let real = list_with(|cursor| cursor.map_or(page(&["a"], Some("")), |_| page(&["b"], Some(""))));
    assert_eq!((tools_seen(&real), real.server_count("tools/list")), (vec!["a", "b"], 2));
    let shorter = list_with(|cursor| cursor.map_or(page(&["a", "b"], Some("")), |_| page(&["a"], None)));
    assert_eq!(tools_seen(&shorter), ["a", "a", "b"]);
}

#[test]
fn a_failed_tools_listing_pins_nothing_and_keeps_the_servers_words_from_the_client() {
    let failures = [
        list_with(|_| None),
        list_with(|_| Some(json!({}))),
        list_with(|_| Some(json!({ "tools": "none" }))),
        list_with(|cursor| cursor.map_or(page(&["a"], Some("2")), |_| None)),
    ];
    assert_eq!(failures[0].stop.as_ref().unwrap().server_said.as_deref(), Some("server's words"));
    for rig in failures {
        assert_eq!((rig.code_of(0), rig.stop_reason()), (Some(REFUSED), Some("listing-failed")));
        assert!(rig.observations.is_empty() && !rig.client_got[0].contains("server's words"));
    }
}

#[test]
fn an_unreadable_listing_is_refused_at_once() {
    let mut rig = Rig::unpinned();
    rig.initialize();
    rig.serve_except("tools/list");
    let id = rig.unanswered[0]["id"].clone();
    rig.server(format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"tools":[NaN]}}}}"#));
    assert_eq!(rig.stop_reason(), Some("listing-failed"));
}

#[test]
fn method_not_found_and_null_mean_empty() {
    assert!(tools_seen(&list_with(|_| Some(json!({ "tools": null })))).is_empty());
    let mut rig = Rig::pinned();
    rig.initialize();
    rig.serve_but("prompts/list", |request| error(&request["id"], -32601));
    assert!(rig.observations[0].surface[Kind::Prompt].is_empty());
    assert_eq!(rig.code_of(0), Some(CHANGE));
}

#[test]
fn method_not_found_on_a_later_page_is_a_failure() {
    let mut rig = Rig::unpinned();
    rig.initialize();
    rig.serve_but("tools/list", |request| match request["params"].get("cursor") {
        Some(_) => error(&request["id"], -32601),
        None => result(&request["id"], page(&["a"], Some("2")).unwrap()),
    });
    assert_eq!(rig.stop_reason(), Some("listing-failed"));
}

#[test]
fn prompts_that_cannot_be_listed_stay_as_pinned() {
    let mut failing = Rig::pinned();
    failing.initialize();
    failing.serve_but("prompts/list", |request| error(&request["id"], -32603));
    let mut silent = Rig::pinned();
    silent.initialize();
    silent.serve_except("prompts/list");
    silent.wait(1.9);
    assert!(silent.client_got.is_empty());
    silent.wait(0.2);
    for mut rig in [failing, silent] {
        assert!(rig.answer_to(0).get("result").is_some());
        assert!(matches!(rig.notes.as_slice(), [Note::KindUnlisted(Kind::Prompt)]));
        rig.script.lists[1][0]["description"] = POISON.into();
        rig.client(request(1, "prompts/list", json!({})));
        rig.serve();
        assert_eq!(rig.code_of(1), Some(CHANGE));
    }
}

#[test]
fn a_kind_is_listed_if_it_is_advertised_or_pinned() {
    for (mut rig, prompt_lists) in [(Rig::unpinned(), 0), (Rig::pinned(), 1)] {
        rig.script.capabilities = json!({ "tools": {}, "prompts": false, "resources": null });
        rig.initialize();
        rig.serve();
        assert_eq!((rig.server_count("tools/list"), rig.server_count("prompts/list")), (1, prompt_lists));
    }
}

#[test]
fn a_kind_that_was_never_advertised_is_still_checked_and_reviewed_in_full() {
    let mut rig = Rig::unpinned();
    (rig.script.capabilities, rig.script.page_size) = (json!({}), 1);
    let mut rig = rig.open();
    rig.client(request(1, "tools/list", json!({})));
    rig.serve();
    assert_eq!((rig.code_of(1), tools_seen(&rig)), (Some(CHANGE), vec!["alerts", "weather"]));
}

#[test]
fn a_silent_server_times_out() {
    let mut rig = Rig::unpinned();
    rig.initialize();
    rig.serve_except("tools/list");
    rig.wait(59.0);
    assert_eq!(rig.stop_reason(), None);
    rig.wait(2.0);
    assert_eq!((rig.code_of(0), rig.stop_reason()), (Some(REFUSED), Some("timeout")));
}

#[test]
fn listings_have_limits() {
    let pages = |count: usize, each: Vec<Value>, padding: usize| {
        let mut sent = 0;
        let rig = list_with(|_| {
            sent += 1;
            Some(
                json!({ "tools": each, "pad": "x".repeat(padding), "nextCursor": (sent < count).then_some("c") }),
            )
        });
        rig.stop_reason().map(str::to_owned)
    };
    let tools = |count: usize| vec![json!({ "name": "a" }); count];
    let limit = Some("limit".to_owned());
    assert_eq!((pages(1000, tools(0), 0), pages(1001, tools(0), 0)), (None, limit.clone()));
    assert_eq!((pages(1, tools(20_000), 0), pages(1, tools(20_001), 0)), (None, limit.clone()));
    assert_eq!(pages(3, tools(6667), 0), limit);
    assert_eq!(pages(65, tools(0), 1 << 20), limit);
}

#[test]
fn tools_added_during_the_first_listing_are_part_of_the_first_pin() {
    let mut rig = Rig::unpinned();
    rig.initialize();
    rig.serve_except("prompts/list");
    rig.script.tools().push(tool("late", ""));
    rig.server(notification("notifications/tools/list_changed"));
    rig.serve();
    assert_eq!((tools_seen(&rig), rig.observations.len()), (vec!["alerts", "late", "weather"], 1));
}

#[test]
fn a_server_that_announces_a_change_in_every_listing_opens_and_gets_no_call_until_it_stops() {
    let announcing = |request: &Value| {
        json!([notification("notifications/tools/list_changed"), Script::default().answer(request)])
    };
    let mut rig = Rig::pinned();
    rig.initialize();
    rig.serve_but("tools/list", announcing);
    assert!(rig.answer_to(0).get("result").is_some());
    assert_eq!(rig.server_count("tools/list"), 5);
    rig.call(1, "weather");
    rig.serve_but("tools/list", announcing);
    assert_eq!((rig.code_of(1), rig.server_count("tools/call")), (Some(REFUSED), 0));
    rig.call(2, "weather");
    rig.serve();
    assert!(rig.answer_to(2).get("result").is_some());
}

#[test]
fn a_server_that_announces_after_each_list_of_one_kind_is_not_listed_for_ever() {
    let mut rig = Rig::pinned();
    rig.initialize();
    rig.serve_but("prompts/list", |request| {
        json!([Script::default().answer(request), notification("notifications/tools/list_changed")])
    });
    rig.call(1, "weather");
    rig.serve();
    assert!(rig.answer_to(1).get("result").is_some());
    assert_eq!(rig.server_count("prompts/list"), 1);
}

#[test]
fn slow_prompts_are_waited_for_when_there_is_no_pin_to_stand_for_them() {
    let mut rig = Rig::unpinned();
    rig.initialize();
    rig.serve_except("prompts/list");
    rig.wait(3.9);
    rig.serve();
    assert_eq!(rig.observations[0].surface[Kind::Prompt].len(), 1);
}

#[test]
fn an_open_call_holds_off_only_the_default_limit_on_the_tools() {
    for (strict_timeout, ignored, reason, calls) in [
        (true, "tools/list", json!("timeout"), 1),
        (false, "tools/list", Value::Null, 1),
        (false, "prompts/list", Value::Null, 2),
    ] {
        let mut rig = Rig::with(crate::core::gate::GateConfig { strict_timeout, ..config() }, None).open();
        rig.call(1, "weather");
        rig.unanswered.clear();
        rig.server(notification("notifications/tools/list_changed"));
        rig.call(2, "weather");
        rig.serve_except(ignored);
        rig.wait(61.0);
        assert_eq!((rig.reason_of(2), rig.server_count("tools/call")), (reason, calls));
    }
}

#[test]
fn a_first_use_waits_only_once_for_a_kind_that_is_ignored() {
    let mut rig = Rig::unpinned();
    rig.initialize();
    rig.serve_except("resources/templates/list");
    rig.server(notification("notifications/tools/list_changed"));
    rig.wait(4.0);
    rig.serve_except("resources/templates/list");
    assert!(rig.answer_to(0).get("result").is_some());
    assert_eq!((rig.server_count("tools/list"), rig.server_count("resources/templates/list")), (2, 1));
}

#[test]
fn a_list_that_comes_after_we_gave_up_is_judged_and_never_delivered() {
    let mut rig = Rig::unpinned();
    rig.initialize();
    rig.serve_except("prompts/list");
    rig.wait(5.0);
    let late = rig.unanswered.pop_front().unwrap();
    rig.pin = the_pin();
    rig.server(rig.script.answer(&late));
    rig.serve_except("prompts/list");
    rig.wait(2.0);
    assert_eq!(rig.observations.last().unwrap().surface[Kind::Prompt].len(), 1);
    assert!(rig.client_got.len() == 1 && !rig.notes.iter().any(|note| matches!(note, Note::StrayResponse)));
}
