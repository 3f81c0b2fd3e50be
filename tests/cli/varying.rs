//! `approve --varying`, and the formats that hold its marks.

use serde_json::json;

use crate::world::*;

fn on_day(world: &World, day: u8) {
    world.offer(&weather(&format!("Today is 2026-12-{day}.")));
}

#[test]
fn it_is_suggested_when_the_same_field_moves_again_and_then_nothing_waits() {
    let world = World::new();
    let suggested_on = |day| {
        on_day(&world, day);
        world.blocked(&[]);
        world.json(&["review", "demo"])["suggestVarying"] == true
    };
    on_day(&world, 20);
    world.opened(&[]).close();
    assert!(!suggested_on(21) && suggested_on(22));
    world.ok(&["approve", "demo", "--yes"]);
    assert!(suggested_on(23));
    world.snapshot(
        "varying",
        &(world.ok(&["review"]) + &world.ok(&["approve", "demo", "--varying", "--yes"])),
    );

    on_day(&world, 24);
    assert!(world.opened(&[]).request("tools/list", json!({})).to_string().contains("2026-12-24"));
    assert_eq!(world.json(&["review"]), json!([]));
}

#[test]
fn marks_outlast_another_approval_and_the_loss_of_the_pin_file() {
    let world = World::new();
    on_day(&world, 20);
    world.opened(&[]).close();
    on_day(&world, 21);
    world.blocked(&[]);
    world.ok(&["approve", "demo", "--varying", "--yes"]);
    let upgraded = |day: u8| {
        let mut listing = weather(&format!("Today is 2026-12-{day}."));
        listing["tools"][1] = tool("alerts", "Upgraded.");
        world.offer(&listing);
    };
    upgraded(22);
    world.blocked(&[]);
    assert!(!world.ok(&["approve", "demo", "--yes"]).contains("Today"));
    std::fs::write(&world.pins()[0], "{").unwrap();
    world.ok(&["repair"]);
    upgraded(23);
    assert!(world.opened(&[]).request("tools/list", json!({})).to_string().contains("2026-12-23"));
    world.ok(&["verify"]);
}
