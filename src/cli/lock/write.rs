//! Shows what `lock` found, asks, and writes the lock.

use super::assessment::Assessment;
use super::project::Project;
use super::report::Unwrapped;
use super::survey::Survey;
use crate::advice::Problem;
use crate::cli::console;
use crate::cli::error::{Error, Outcome};
use crate::clients::repository::config_order;
use crate::exit;
use crate::lockfile::{Lock, Locked};
use crate::text::{count, when};

pub fn write(assessments: Vec<Assessment>, survey: &Survey) -> Outcome {
    let Survey { args, project, .. } = *survey;
    require_all_read(&assessments)?;
    console::print(|page| assessments.iter().for_each(|assessment| assessment.write(page)))?;
    let mut differs = assessments.iter().any(Assessment::differs);
    if project.old.is_format_1 {
        console::say(
            "This lock has format 1, which holds no options and lets any skill pass. Once it is written, mcp-pin 0.1.0 cannot read it.",
        )?;
    }
    if differs {
        console::confirm("Write the lock? [y/N]", args.yes)?;
    } else if project.old.is_format_1 {
        // A script that runs `lock` without `--yes` must go on finding it up to date.
        differs = args.yes || (console::is_attended() && console::agrees("Write the lock? [y/N]")?);
    }
    let unwrapped = Unwrapped::among(&assessments, &args.wrap_command());
    let lock = new_lock(assessments, project);
    let has_trees = lock.launches().any(|(_, locked)| locked.code.package.is_some());
    // An upgrade that finds nothing new still puts back a tree file that has gone.
    if differs || (!survey.trees.is_empty() && !project.old.is_format_1) {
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
    Ok(exit::OK)
}

fn require_all_read(assessments: &[Assessment]) -> Result<(), Error> {
    let named = |it: &Assessment| {
        it.problem
            .as_ref()
            .map(|problem| Problem::new(format!("{}: {}", it.title(), problem.cause), &problem.next))
    };
    let failed: Vec<_> = assessments.iter().filter(|it| it.failed()).filter_map(named).collect();
    if failed.is_empty() {
        return Ok(());
    }
    console::report_problems(&failed);
    let cause = format!("{} could not be locked, so nothing was written", count(failed.len(), "server"));
    Err(Error::new(cause, "mend that and run it again"))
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
