//! Only against files and loopback listeners that the tests make.

#[cfg(target_os = "linux")]
mod files;
#[cfg(target_os = "linux")]
mod granting;
#[cfg(target_os = "linux")]
mod network;

use crate::world::*;

#[cfg(not(target_os = "linux"))]
#[test]
fn the_server_does_not_start_where_it_cannot_be_held() {
    assert!(World::new().connect(&["--sandbox"]).refused(REFUSED).0.contains("container"));
}

#[cfg(target_os = "linux")]
pub mod helpers {
    use std::process::Command;

    use serde_json::json;

    use super::*;

    pub const SANDBOX: [&str; 3] = ["--sandbox", "--allow-read", "listing.json"];

    /// Not every Linux has Landlock. Where one lacks it, the refusal is all there is to test. CI sets
    /// REQUIRE_SANDBOX, so that no fault of ours passes for that.
    pub fn able_world() -> Option<World> {
        let answer = World::new().connect(&SANDBOX).open();
        let Some(refusal) = answer["error"]["message"].as_str() else { return Some(World::new()) };
        assert!(
            refusal.contains("cannot enforce") && std::env::var_os("REQUIRE_SANDBOX").is_none(),
            "{refusal}"
        );
        None
    }

    pub fn sandboxed(world: &World, options: &[&str]) -> Client {
        world.opened(&[&SANDBOX, options].concat())
    }

    /// As on a system that does not allow this call.
    pub fn without(call: i64, mcp_pin: &Command) -> Command {
        let mut command = Command::new(test_server());
        command.args(["--without", &call.to_string()]).arg(mcp_pin.get_program()).args(mcp_pin.get_args());
        for (name, value) in mcp_pin.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command.current_dir(mcp_pin.get_current_dir().unwrap());
        command
    }

    impl Client {
        /// Each line is what the server tries, such as `move a b`.
        #[track_caller]
        fn attempts(&mut self, lines: &str, should_work: bool) {
            for line in lines.lines().map(str::trim).filter(|line| !line.is_empty()) {
                let (how, target) = line.split_once(' ').unwrap();
                let outcome = self.call(json!({ how: target }));
                let is_denied = ["denied", "not permitted", "refused", "cross-device"]
                    .iter()
                    .any(|it| outcome.contains(it));
                assert!(if should_work { outcome == "done" } else { is_denied }, "{line}: {outcome}");
            }
        }

        #[track_caller]
        pub fn can(&mut self, lines: &str) {
            self.attempts(lines, true);
        }

        #[track_caller]
        pub fn cannot(&mut self, lines: &str) {
            self.attempts(lines, false);
        }
    }
}
