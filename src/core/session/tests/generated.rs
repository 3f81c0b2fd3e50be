//! Generated sessions with slow readers, full pipes, failing listings and a transport that loses requests.

use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use super::peers::*;
use super::simulation::*;
use crate::core::change::OnDrift;
use crate::core::gate::tests::rig::{POISON, session_count};

/// `mischief` has arguments that a call can have, beside those of an honest and healthy server.
fn scenarios(mischief: &[Value]) -> impl Iterator<Item = Scenario> {
    (0..session_count(60)).map(move |seed| {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let requests = (0..random.usize(1..16)).map(|_| match random.u8(..10) {
            0 => ("tools/list", json!({})),
            1 => ("prompts/get", json!({ "name": "forecast" })),
            2 => call(json!({ "size": random.u32(..400_000) })),
            3 => call(json!({ "padding": "x".repeat(random.usize(..300_000)) })),
            4 if mischief.is_empty() => call(json!({ "announce": "tools" })),
            5 => call(json!({ "announce": random.choice(["prompts", "resources"]) })),
            6 | 7 if !mischief.is_empty() => call(random.choice(mischief).unwrap().clone()),
            _ => call(json!({})),
        });
        let requests = requests.collect();
        let stall = Duration::from_secs(random.choice([0, 1, 500]).unwrap());
        let ending = random.choice([Ending::AtEndOfInput, Ending::OnTerminate, Ending::OnKill]).unwrap();
        Scenario {
            seed,
            client: ClientPlan {
                requests,
                waits_for_each_answer: random.bool(),
                closes_at_once: random.bool(),
                stall,
                ..ClientPlan::default()
            },
            server: ServerPlan { is_serial: random.bool(), ending, leaves_output_open: random.u8(..4) == 0 },
            on_drift: [OnDrift::Block, OnDrift::Graded, OnDrift::Withhold][seed as usize % 3],
            ..Scenario::default()
        }
    })
}

/// The one answer that each request must have.
fn answers<'a>(scenario: &Scenario, outcome: &'a Outcome) -> Vec<&'a Value> {
    let one = |id| match outcome.answers_to(id)[..] {
        [answer] => answer,
        ref other => panic!("request {id} has {} answers", other.len()),
    };
    (0..=scenario.client.requests.len() as u64).map(one).collect()
}

#[test]
fn an_honest_server_answers_everything_however_slow_the_client() {
    for scenario in scenarios(&[]) {
        let outcome = simulate(&scenario);
        assert!(answers(&scenario, &outcome).iter().all(|answer| answer.get("result").is_some()));
        assert_eq!((outcome.status, outcome.stop_reason()), (0, None));
        let calls = outcome.server_got.iter().filter(|it| it["method"] == "tools/call");
        assert!(calls.map(|call| call["id"].as_u64()).is_sorted());
    }
}

#[test]
fn failures_that_pass_cost_requests_and_never_the_session() {
    let mut went_on_after_a_refusal = 0;
    for scenario in scenarios(&[json!({ "announce": "tools", "failListings": 1 })]) {
        let scenario = Scenario { loses_one_in: 6, ..scenario };
        let outcome = simulate(&scenario);
        assert_eq!((outcome.status, outcome.stop_reason()), (0, None));
        let mut rest = answers(&scenario, &outcome).into_iter().skip_while(|it| it.get("error").is_none());
        went_on_after_a_refusal += u32::from(rest.any(|answer| answer.get("result").is_some()));
    }
    assert!(went_on_after_a_refusal > 15, "{went_on_after_a_refusal}");
}

#[test]
fn no_failure_lets_a_change_or_a_call_to_it_through() {
    let change = |failing: u8| json!({ "change": true, "announce": "tools", "failListings": failing });
    let (mut blocked, mut calls_held_back) = (0, 0);
    for scenario in scenarios(&[change(0), change(2)]) {
        let scenario = Scenario { loses_one_in: 8, ..scenario };
        let outcome = simulate(&scenario);
        assert!(answers(&scenario, &outcome).iter().all(|answer| !answer.to_string().contains(POISON)));
        blocked += u32::from(outcome.status == 42);
        let later = outcome.told.iter().skip_while(|told| **told != Told::ToolsAnnounced);
        for id in later.filter_map(|told| if let Told::Request(id) = told { Some(*id) } else { None }) {
            if scenario.on_drift == OnDrift::Block
                && scenario.client.requests[id as usize - 1].0 == "tools/call"
            {
                assert!(outcome.server_got.iter().all(|it| it["id"] != id), "call {id} went out unchecked");
                calls_held_back += 1;
            }
        }
    }
    assert!(blocked > 3 && calls_held_back > 3, "{blocked} and {calls_held_back}");
}

#[test]
fn a_pause_ends_in_one_new_server_that_gets_no_refused_call() {
    let mut calls_after_a_pause = 0;
    for mut scenario in scenarios(&[json!({ "change": true, "announce": "tools" })]) {
        (scenario.on_drift, scenario.looks_until_approval) = (OnDrift::Block, Some(scenario.seed as u8 % 4));
        scenario.client.stall_after_error = Duration::from_secs(scenario.seed % 5);
        let outcome = simulate(&scenario);
        assert!([0, 42].contains(&outcome.status) && outcome.stop_reason().is_none(), "{}", outcome.status);
        let answers = answers(&scenario, &outcome);
        let next_server = outcome.server_got.iter().skip(1).skip_while(|it| it["method"] != "initialize");
        for call in next_server.filter(|it| it["method"] == "tools/call") {
            assert!(answers[call["id"].as_u64().unwrap() as usize].get("result").is_some());
            assert_eq!(outcome.server_got.iter().filter(|it| it["id"] == call["id"]).count(), 1);
            calls_after_a_pause += 1;
        }
    }
    assert!(calls_after_a_pause > 10, "{calls_after_a_pause}");
}
