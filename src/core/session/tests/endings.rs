use std::time::Duration;

use serde_json::json;

use super::peers::*;
use super::simulation::*;
use crate::core::session::ProcessCommand;

fn closing(requests: Vec<(&'static str, serde_json::Value)>, ending: Ending) -> Scenario {
    Scenario {
        client: ClientPlan { requests, closes_at_once: true, ..ClientPlan::default() },
        server: ServerPlan { ending, ..ServerPlan::default() },
        ..Scenario::default()
    }
}

fn pushes(outcome: &Outcome) -> Vec<(ProcessCommand, u64)> {
    let pushes = outcome.orders.iter().filter(|(order, _)| !matches!(order, ProcessCommand::Finish(_)));
    pushes.map(|(order, at)| (*order, at.as_secs())).collect()
}

#[test]
fn a_server_is_pushed_only_as_far_as_it_takes() {
    let all = [(ProcessCommand::CloseInput, 0), (ProcessCommand::Terminate, 2), (ProcessCommand::Kill, 3)];
    for (ending, count) in [(Ending::AtEndOfInput, 1), (Ending::OnTerminate, 2), (Ending::OnKill, 3)] {
        let outcome = simulate(&closing(vec![call(json!({}))], ending));
        assert_eq!((pushes(&outcome), outcome.status), (all[..count].to_vec(), 0));
        assert!(outcome.answers_to(1)[0].get("result").is_some());
    }
}

#[test]
fn the_end_of_input_is_noticed_behind_a_backlog() {
    // The second call fills the session's buffer, and the third then stays in the pipe before the end.
    let requests =
        vec![call(json!({ "stick": true })), call(json!({ "a": "x".repeat(600_000) })), call(json!({}))];
    for seed in 0..4 {
        let outcome = simulate(&Scenario { seed, ..closing(requests.clone(), Ending::OnTerminate) });
        assert_eq!(pushes(&outcome), [(ProcessCommand::CloseInput, 4), (ProcessCommand::Terminate, 6)]);
        assert_eq!(
            (outcome.status, outcome.stop_reason(), outcome.answers_to(3).len()),
            (1, Some("timeout"), 1)
        );
    }
}

#[test]
fn a_slow_client_gets_every_answer_that_the_server_wrote_before_it_exited() {
    for seed in 0..8 {
        let last = json!({ "announce": (seed % 2 == 0).then_some("tools") });
        let requests = vec![call(json!({ "size": 900_000 })), call(json!({})), call(last)];
        let mut scenario = Scenario { seed, ..closing(requests, Ending::After(3)) };
        scenario.client =
            ClientPlan { stall: Duration::from_secs(100), closes_at_once: seed < 4, ..scenario.client };
        let outcome = simulate(&scenario);
        assert!((1..=3).all(|id| outcome.answers_to(id)[0].get("result").is_some()), "seed {seed}");
        assert_eq!((outcome.status, outcome.stop_reason()), (0, None));
    }
}

#[test]
fn a_signal_ends_the_session_whoever_is_stuck() {
    let mut scenario = closing(vec![call(json!({ "size": 900_000 })); 2], Ending::OnKill);
    (scenario.client.stall, scenario.signal_after) =
        (Duration::from_secs(100), Some(Duration::from_secs(10)));
    let outcome = simulate(&scenario);
    assert_eq!((outcome.status, outcome.took.as_secs()), (143, 11));
}

#[test]
fn output_that_a_daemon_holds_open_is_not_waited_for() {
    let mut scenario = closing(vec![call(json!({}))], Ending::AtEndOfInput);
    scenario.server.leaves_output_open = true;
    let outcome = simulate(&scenario);
    assert_eq!((outcome.status, outcome.took), (0, Duration::from_millis(500)));
}

#[test]
fn a_slow_client_slows_the_server_down_instead_of_filling_memory() {
    let mut requests = vec![call(json!({ "size": 400_000 })); 20];
    requests[0] = call(json!({ "announce": "tools" }));
    let mut scenario = closing(requests, Ending::AtEndOfInput);
    (scenario.client.stall, scenario.server.is_serial) = (Duration::from_secs(100), true);
    let outcome = simulate(&scenario);
    assert!((1..=20).all(|id| outcome.answers_to(id)[0].get("result").is_some()));
    assert!(outcome.most_buffered < 1 << 20, "{}", outcome.most_buffered);
}

#[test]
fn a_change_that_the_client_was_about_to_see_is_judged_even_at_a_signal() {
    let requests = vec![call(json!({ "change": true })), ("tools/list", json!({ "stickAfter": true }))];
    let scenario = closing(requests, Ending::OnTerminate);
    let outcome = simulate(&Scenario { signal_after: Some(Duration::from_secs(2)), ..scenario });
    assert_eq!((outcome.status, outcome.stop_reason()), (143, Some("unapproved-change")));
}
