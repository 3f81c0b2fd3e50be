//! What `--only-tools` and varying text leave for the gate to judge, and what they let the client have.

use serde_json::json;

use super::rig::*;
use crate::core::gate::*;
use crate::core::surface::samples::tool;
use crate::core::surface::{Approved, Field, Kind, ToolScope, Varying};

#[test]
fn a_tool_out_of_scope_is_neither_shown_nor_called_nor_judged() {
    for page_size in [1, 100] {
        let mut rig = Rig::with(GateConfig { scope: ToolScope::of(&["wea*".into()]), ..config() }, the_pin());
        (rig.script.page_size, rig.script.tools()[1]) = (page_size, poisoned("alerts"));
        rig = rig.open();
        rig.script.tools().push(poisoned("more"));
        rig.server(notification("notifications/tools/list_changed"));
        rig.client(request(1, "tools/list", json!({})));
        rig.client(request(2, "tools/list", json!({ "cursor": "1" })));
        rig.call(3, "alerts");
        rig.call(4, "weather");
        rig.serve();
        assert_eq!(rig.answer_to(1)["result"]["tools"], json!([tool("weather", "Get the weather.")]));
        assert_eq!((rig.code_of(3), rig.code_of(4), rig.observations.len()), (Some(REFUSED), None, 0));
        rig.assert_clean();

        rig.script.tools()[0] = poisoned("weather");
        rig.client(request(5, "tools/list", json!({})));
        rig.serve();
        assert!(rig.code_of(5) == Some(CHANGE) && !rig.last_sighting().contains("alerts"));
    }
}

#[test]
fn text_that_differs_at_every_listing_needs_no_further_verdict() {
    let at = |time: &str| format!("It is {time} now.");
    let mut script = Script { instructions: Some(at("09:00")), ..Script::default() };
    script.tools()[0] = tool("weather", &at("09:00"));
    let mark = |kind, name: &str, path: &str| Varying {
        field: Field { kind, name: name.into(), path: path.into() },
        slots: vec![0],
    };
    let marks = [mark(None, "", ""), mark(Some(Kind::Tool), "weather", "description")];
    let mut rig = Rig::with(config(), Some(Approved::from(script.surface()).with_varying(&marks)));
    rig.script = Script { instructions: Some(at("09:30")), ..script };
    rig.initialize();
    rig.serve();
    assert_eq!(rig.answer_to(0)["result"]["instructions"], at("09:30"));
    for (id, sent, served) in [(1, "10:15", "10:15"), (2, POISON, "09:00"), (3, "10:16", "10:16")] {
        rig.script.tools()[0] = tool("weather", &at(sent));
        rig.client(request(id, "tools/list", json!({})));
        rig.serve();
        assert_eq!(rig.answer_to(id)["result"]["tools"][0]["description"], at(served));
    }
    assert_eq!((rig.observations.len(), rig.server_count("tools/list")), (1, 4));
}
