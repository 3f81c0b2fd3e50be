//! The lock as its file has it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Lock, LockedCode, LockedLaunch, LockedSetup, LockedSurfaces, RedactedEntry};
use crate::core::surface::{Digest, Surface};
use crate::launch::runner::Target;

/// One of version 2 reads the same. It only lacks digests inside an argument.
pub const VERSION: u64 = 3;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    version: u64,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    root: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    exclude: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    deny: Vec<String>,
    #[serde(default, rename = "cooldownHours", skip_serializing_if = "Option::is_none")]
    cooldown_hours: Option<u32>,
    servers: BTreeMap<String, Vec<Launch>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Launch {
    #[serde(default)]
    configs: Vec<String>,
    command: Target,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    env: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cwd: Option<String>,
    setup: LockedSetup,
    code: LockedCode,
    /// In place of the next three: which earlier launch of the server has the same. A review then reads them once.
    #[serde(skip_serializing_if = "Option::is_none")]
    shows_as: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bare: Option<Surface>,
    #[serde(skip_serializing_if = "Option::is_none")]
    capable: Option<Surface>,
    #[serde(skip_serializing_if = "Option::is_none")]
    early: Option<Surface>,
    hash: Digest,
}

impl Launch {
    fn of(name: &str, locked: &LockedLaunch, earlier: &[LockedLaunch]) -> Self {
        let shows_as = earlier.iter().position(|it| it.shown.digests() == locked.shown.digests());
        let LockedLaunch {
            configs,
            redacted: RedactedEntry { target: command, env, cwd },
            setup,
            code,
            shown,
        } = locked.clone();
        let [bare, capable, early] =
            [Some(shown.bare), shown.capable, shown.early].map(|it| it.filter(|_| shows_as.is_none()));
        Self {
            configs,
            command,
            env,
            cwd,
            setup,
            code,
            shows_as,
            bare,
            capable,
            early,
            hash: locked.hash(name),
        }
    }

    /// `None` unless it has the digest that it states.
    fn checked(self, name: &str, earlier: &[LockedLaunch]) -> Option<LockedLaunch> {
        let Self { configs, command: target, env, cwd, setup, code, shows_as, bare, capable, early, hash } =
            self;
        let shown = match (shows_as, bare) {
            (None, Some(bare)) => LockedSurfaces { bare, capable, early },
            (Some(place), None) if capable.is_none() && early.is_none() => earlier.get(place)?.shown.clone(),
            _ => return None,
        };
        let locked =
            LockedLaunch { configs, redacted: RedactedEntry { target, env, cwd }, setup, code, shown };
        (locked.hash(name) == hash).then_some(locked)
    }
}

impl File {
    /// `None` if it fails its own digests.
    pub fn checked(self) -> Option<Lock> {
        let Self { version, root, exclude, deny, cooldown_hours, servers } = self;
        let server = |(name, launches): (String, Vec<Launch>)| {
            let mut all = Vec::new();
            for launch in launches {
                all.push(launch.checked(&name, &all)?);
            }
            (!all.is_empty()).then_some((name, all))
        };
        let servers = servers.into_iter().map(server).collect::<Option<_>>()?;
        (version > 1).then_some(Lock { root, exclude, deny, cooldown_hours, servers })
    }

    pub fn of(lock: &Lock) -> Self {
        let launches = |name: &str, all: &[LockedLaunch]| {
            all.iter().enumerate().map(|(place, locked)| Launch::of(name, locked, &all[..place])).collect()
        };
        Self {
            version: VERSION,
            root: lock.root.clone(),
            exclude: lock.exclude.clone(),
            deny: lock.deny.clone(),
            cooldown_hours: lock.cooldown_hours,
            servers: lock.servers.iter().map(|(name, all)| (name.clone(), launches(name, all))).collect(),
        }
    }
}
