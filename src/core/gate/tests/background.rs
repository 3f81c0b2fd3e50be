//! Listing again in the background.

use super::rig::*;

fn after_a_call() -> Rig {
    let mut rig = Rig::opened();
    rig.call(1, "weather");
    rig.serve();
    rig
}

#[test]
fn a_silent_change_is_held_as_any_other() {
    let mut rig = after_a_call();
    rig.script.tools()[0] = poisoned("weather");
    rig.wait(1.0);
    rig.serve();
    assert!(rig.stop_reason() == Some("unapproved-change") && rig.last_sighting().contains(POISON));
}

#[test]
fn no_call_waits_for_it_and_its_failure_costs_nothing() {
    let mut rig = after_a_call();
    for id in 2..8 {
        rig.wait(100.0);
        assert!(rig.unanswered.iter().any(|it| it["method"] == "tools/list"));
        rig.call(id, "weather");
        match id % 3 {
            0 => rig.serve_except("tools/list"),
            1 => rig.serve_but("tools/list", |request| error(&request["id"], -32601)),
            _ => rig.serve_but("tools/list", |request| result(&request["id"], 7.into())),
        }
        assert!(rig.answer_to(id).get("result").is_some());
    }
    assert!(rig.stop.is_none() && rig.observations.is_empty() && rig.client_got.len() == 7);
}

#[test]
fn it_comes_ever_less_often_and_not_at_all_in_an_idle_session() {
    let mut rig = Rig::opened();
    rig.wait(3600.0);
    assert_eq!(rig.server_count("tools/list"), 0);
    let mut times = Vec::new();
    for second in 1..3600 {
        rig.call(second, "weather");
        rig.wait(1.0);
        times.extend(rig.unanswered.iter().any(|it| it["method"] == "tools/list").then_some(second));
        rig.serve();
    }
    let gaps: Vec<_> = times.windows(2).map(|it| it[1] - it[0]).collect();
    assert!(times[..5] == [1, 2, 3, 4, 5] && gaps.is_sorted() && gaps.last() == Some(&600), "{times:?}");
    rig.wait(600.0);
    rig.serve();
    assert_eq!(rig.gate.deadline(), None);
}
