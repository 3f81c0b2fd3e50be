//! Reads the lock of mcp-pin 0.1.0 as one of today's.
//!
//! It was of one config, and held no options, headers or skills. So any that a project has are a change.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use super::setup::placed;
use super::{Lock, LockedCode, LockedLaunch, LockedSetup, LockedSurfaces, RedactedEntry};
use crate::clients::repository::USUAL_CONFIG;
use crate::core::surface::{Digest, Surface};
use crate::launch::runner::Target;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    #[serde(rename = "version")]
    _version: u64,
    servers: BTreeMap<String, Launch>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Launch {
    command: Target,
    #[serde(default)]
    env: Vec<String>,
    cwd: Option<String>,
    code: LockedCode,
    bare: Surface,
    capable: Option<Surface>,
    hash: Digest,
}

impl File {
    /// `None` if it fails its own digests.
    pub fn checked(self) -> Option<Lock> {
        let server = |(name, launch): (String, Launch)| Some((name.clone(), vec![launch.checked(&name)?]));
        Some(Lock {
            servers: self.servers.into_iter().map(server).collect::<Option<_>>()?,
            ..Lock::default()
        })
    }
}

impl Launch {
    fn checked(self, name: &str) -> Option<LockedLaunch> {
        let Self { command, env, cwd, code, bare, capable, hash } = self;
        let shown = LockedSurfaces { bare, capable, early: None };
        let [bare, capable, _] = shown.digests();
        let all = json!({ "name": name, "command": command, "env": env, "cwd": cwd, "code": code, "bare": bare, "capable": capable });
        let setup = LockedSetup {
            folder: placed(cwd.as_deref().unwrap_or_default(), "", ""),
            ..LockedSetup::default()
        };
        let (configs, redacted) = (vec![USUAL_CONFIG.into()], RedactedEntry { target: command, env, cwd });
        (Digest::of_json(&all) == hash).then_some(LockedLaunch { configs, redacted, setup, code, shown })
    }
}
