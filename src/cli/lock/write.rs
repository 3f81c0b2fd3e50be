//! Shows what `lock` found, asks, and writes the lock.

use std::collections::{BTreeMap, BTreeSet};

use super::assessment::Assessment;
use super::project::Project;
use super::report::Unwrapped;
use super::survey::Locking;
use crate::base::advice::Problem;
use crate::base::exit;
use crate::base::text::{count, when};
use crate::cli::console;
use crate::clients::repository::config_order;
use crate::ops::{Error, Outcome};
use crate::trust::lock::{Lock, Locked};

pub fn write(assessments: Vec<Assessment>, survey: &Locking) -> Outcome {
    let Locking { args, project, .. } = *survey;
    let failed = failures(&assessments);
    if !failed.is_empty() {
        console::report_problems(&failed);
        let outcome = match write_denials_alone(survey)? {
            true => "only what is newly denied was written",
            false => "nothing was written",
        };
        let cause = format!("{} could not be locked, so {outcome}", count(failed.len(), "server"));
        return Err(Error::new(cause, "mend that and run it again"));
    }
    console::print(|page| assessments.iter().for_each(|assessment| assessment.write(page)))?;
    let differs = assessments.iter().any(Assessment::differs);
    if differs {
        console::confirm("Write the lock? [y/N]", args.yes)?;
    }
    let unwrapped = Unwrapped::among(&assessments, &args.wrap_command());
    let lock = new_lock(assessments, project);
    let has_trees = lock.launches().any(|(_, locked)| locked.code.package.is_some());
    // An upgrade that finds nothing new still puts back a tree file that has gone.
    if differs || !survey.trees.is_empty() {
        lock.write(&project.lock, &survey.trees)?;
    }
    let path = project.lock.display();
    console::print(|page| {
        page.say(match (differs, has_trees) {
            (true, true) => format!("Wrote {path} and {path}.d/. Commit both."),
            (true, false) => format!("Wrote {path}. Commit it."),
            (false, true) if args.upgrade.is_some() => format!(
                "The lock is up to date with the releases before {}; see --cooldown.",
                when(survey.cooldown)
            ),
            (false, _) => "The lock is up to date.".into(),
        });
        unwrapped.iter().for_each(|it| it.write(page));
    })?;
    console::report_problems(too_young(&lock).as_slice());
    Ok(exit::OK)
}

fn failures(assessments: &[Assessment]) -> Vec<Problem> {
    let named = |it: &Assessment| {
        it.problem
            .as_ref()
            .map(|problem| Problem::new(format!("{}: {}", it.title(), problem.cause), &problem.next))
    };
    assessments.iter().filter(|it| it.failed()).filter_map(named).collect()
}

/// A server that is denied cannot be locked again, and would go on running under the old lock. Says whether it wrote.
fn write_denials_alone(&Locking { args, project, .. }: &Locking) -> Result<bool, Error> {
    let mut new = project.new_lock().deny;
    new.retain(|rule| !project.old.deny.contains(rule));
    if new.is_empty() || project.old.servers.is_empty() {
        return Ok(false);
    }
    console::say(format!("Until the lock denies {}, that does not stop any server.", new.join(", ")))?;
    let is_wanted = args.yes || (console::is_attended() && console::agrees("Write that alone? [y/N]")?);
    if is_wanted {
        let deny = [project.old.deny.clone(), new].concat();
        Lock { deny, ..project.old.clone() }.write(&project.lock, &BTreeMap::new())?;
        console::say(format!("Wrote it to {}. Commit it.", project.lock.display()))?;
    }
    Ok(is_wanted)
}

/// A longer cooldown moves no tree by itself.
fn too_young(lock: &Lock) -> Option<Problem> {
    let young = lock.launches().filter(|(_, it)| it.code.is_younger_than(lock.cooldown_hours));
    let names = Vec::from_iter(BTreeSet::from_iter(young.map(|(name, _)| name))).join(", ");
    let cause = format!("the code of {names} was resolved with less of a cooldown than the policy's");
    (!names.is_empty()).then(|| Problem::new(cause, "run `mcp-pin lock --upgrade`"))
}

/// With the launches of any configs that this run is not of, as they were.
fn new_lock(assessments: Vec<Assessment>, project: &Project) -> Lock {
    let mut lock = project.new_lock();
    for Assessment { name, new, .. } in assessments {
        if let Some(new) = new {
            lock.servers.entry(name).or_default().push(new);
        }
    }
    for (name, old) in project.old.launches() {
        let is_taken = |config: &String| {
            project.covers(config) || lock.launches_of(name).iter().any(|it| it.configs.contains(config))
        };
        let configs: Vec<_> = old.configs.iter().filter(|it| !is_taken(it)).cloned().collect();
        if !configs.is_empty() {
            lock.servers.entry(name.into()).or_default().push(Locked { configs, ..old.clone() });
        }
    }
    for launches in lock.servers.values_mut() {
        launches.sort_by_key(|it| it.configs.first().map(|config| config_order(config)));
    }
    lock
}
