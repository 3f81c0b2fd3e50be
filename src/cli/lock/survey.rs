//! Reads each server of a config as it is now, and sets that against the lock.

use std::collections::BTreeMap;

use super::Args;
use super::configured::Configured;
use super::verdict::{Status, Verdict};
use crate::advice::Problem;
use crate::cli::Context;
use crate::cli::error::Error;
use crate::clients::secrets::{secret_in, secret_in_argument};
use crate::lockfile::{Code, Contents, LOCK_AGAIN, LockError, Locked, Package, Resolving};
use crate::proxy::{Probe, Profile};
use crate::runner;
use crate::surface::{Digest, Surface};
use crate::upstream::Spec;

pub struct Survey<'a> {
    pub args: &'a Args,
    pub context: &'a Context,
    /// The trees resolved so far.
    pub trees: BTreeMap<Digest, String>,
}

impl Survey<'_> {
    pub fn compare(&mut self, name: &str, server: &Configured, old: Option<&Locked>) -> Verdict {
        // A check runs nothing that the lock does not already allow: the config may come from a pull request.
        match old {
            None if self.args.check => {
                return Verdict::of_problem(
                    name,
                    Status::Added,
                    Problem::new("it is in the config and not in the lock", LOCK_AGAIN),
                );
            }
            Some(old) if self.args.check && old.command != server.spelled => {
                return Verdict::of_command(name, old, &server.spelled);
            }
            _ => {}
        }
        match self.read(name, server, old) {
            Ok(new) => Verdict::between(name, old, new, |code| self.contents(code).into_keys().collect()),
            Err(error) => {
                let differs = matches!(
                    error,
                    Error::Lock(LockError::Changed(_) | LockError::Altered(_) | LockError::File { .. })
                );
                let status = if differs && self.args.check { Status::Changed } else { Status::Unreadable };
                Verdict::of_problem(name, status, Problem::of(&error, &self.context.commands.about(name)))
            }
        }
    }

    fn contents(&self, code: &Code) -> Contents {
        let Some(package) = &code.package else { return Contents::new() };
        let tree = self.trees.get(&package.tree).cloned().or_else(|| package.read_tree(&self.args.lock).ok());
        package.contents(&tree.unwrap_or_default())
    }

    fn read(&mut self, name: &str, server: &Configured, old: Option<&Locked>) -> Result<Locked, Error> {
        let (args, spec) = (self.args, server.spec(name, false)?);
        let is_named = |names: &[String]| names.iter().any(|it| it == name);
        let upgrade =
            args.upgrade.as_ref().is_some_and(|only| only.as_deref().is_none_or(|only| only == name));
        let upgrade_by_name = upgrade && args.upgrade != Some(None);
        let code = match old.map(|old| &old.code) {
            Some(code) if args.check => code.clone(),
            _ if is_named(&args.definitions_only) || runner::remote_url(&server.command).is_some() => {
                Code::none()
            }
            Some(code) if code.definitions_only && !upgrade_by_name => Code::none(),
            old => {
                let old = old.and_then(|old| old.package.as_ref());
                let (install_scripts, published_before) = (is_named(&args.allow_scripts), args.cooldown);
                Code::pin(
                    &server.spelled,
                    &spec,
                    Resolving { old, upgrade, install_scripts, published_before, trees: &mut self.trees },
                )?
            }
        };
        let (before, after) =
            (old.map(|old| self.contents(&old.code)).unwrap_or_default(), self.contents(&code));
        if let Some((release, _)) = before
            .iter()
            .find(|(release, hashes)| after.get(*release).is_some_and(|now| !hashes.is_subset(now)))
        {
            let next = "find out why; to accept it, take this server out of the lock and run `mcp-pin lock`";
            return Err(Error::new(
                format!("the registry now serves other bytes for {release} than were locked"),
                next,
            ));
        }
        let tree = |package: &Package| {
            self.trees.get(&package.tree).cloned().map_or_else(|| package.read_tree(&args.lock), Ok)
        };
        let tree = code.package.as_ref().map(tree).transpose()?;
        let spec = code.prepare(spec, &args.lock, tree.as_deref(), &self.context.store)?;
        let probe = Probe {
            label: name,
            spec: &spec,
            store: &self.context.store,
            known: old.map(Locked::approved),
            timeout: args.timeout,
        };
        let list = |profile: Profile| -> Result<Surface, Error> {
            let seen = probe.list(profile)?;
            require_no_secret(&seen, &spec)?;
            // Keeping the old bytes keeps the lock still under a server that shuffles its lists.
            let unchanged = old
                .map(|old| old.surfaces()[profile as usize])
                .filter(|it| it.unordered_digest() == seen.unordered_digest());
            Ok(unchanged.cloned().unwrap_or(seen))
        };
        Ok(Locked::new(name, server.spelled.clone(), code, list(Profile::Bare)?, list(Profile::Capable)?))
    }
}

fn require_no_secret(seen: &Surface, spec: &Spec) -> Result<(), Error> {
    let (text, command) = (seen.to_json().to_string(), runner::words(&spec.command));
    let in_env = spec.env.iter().filter_map(|(name, value)| secret_in(name.to_str()?, value.to_str()?));
    let mut secrets =
        command.windows(2).filter_map(|pair| secret_in_argument(&pair[0], &pair[1])).chain(in_env);
    if secrets.any(|secret| secret.len() >= 12 && text.contains(secret)) {
        return Err(Error::new(
            "its definitions repeat a secret that it was given",
            "report that to its maintainers; it cannot be locked",
        ));
    }
    Ok(())
}
