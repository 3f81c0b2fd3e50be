//! Whether a wrapped entry would start, going by its pin or its lock.

use std::path::Path;

use super::code::check_code;
use super::{ServerEntry, Status, store_finding};
use crate::advice::{Commands, Problem};
use crate::clients::variables::{fill_or_keep, has_variable};
use crate::lockfile::{LOCK_AGAIN, Lock};
use crate::runner::{Invocation, Target, invocations_behind, may_hold_arguments, without_prefix, words};
use crate::store::{Cause, Store, StoreError};
use crate::surface::Launch;
use crate::upstream::CommandSpec;

/// An entry's status, and its finding with that finding's kind.
type Flagged = (Status, &'static str, Problem);
type Standing = Result<Status, Flagged>;

fn unreadable(error: &StoreError, commands: &Commands) -> Flagged {
    (Status::Unknown, store_finding(error), Problem::of(error, commands))
}

pub fn check_pin(it: &mut ServerEntry, store: &Store, commands: &Commands) -> Standing {
    let (server, launch) = (&it.server(), certain_launch(it));
    let read = store.read(|now| {
        let pin = now.pin(&server.id)?;
        let is_other =
            |(pin, launch)| now.other_launch(pin, launch).is_some() && !now.has_only_launcher_of(pin, launch);
        let unlisted = pin.as_ref().map(|pin| now.unlisted(pin)).unwrap_or_default();
        Ok((
            now.waiting(server)?.is_some(),
            pin.as_ref().zip(launch.as_ref()).is_some_and(is_other),
            unlisted,
            pin,
        ))
    });
    let (waits, is_other_launch, unlisted, pin) = read.map_err(|error| unreadable(&error, commands))?;
    let (review, held) =
        (commands.run_review(server.handle()), |problem| Err((Status::Held, "held", problem)));
    let code = check_code(it, store, pin.as_ref());
    let why_no_bodies = it.has(|options| !options.pin_prompts).then_some("pin-prompts is off");
    it.not_pinned.extend(pin.iter().flat_map(|pin| pin.approved().not_pinned(why_no_bodies)));
    it.not_pinned
        .extend(unlisted.iter().map(|kind| format!("any {}s, until a session has listed them", kind.noun())));
    let status = match &pin {
        _ if waits => held(Problem::new("a change waits for review", review)),
        Some(_) if is_other_launch => {
            let cause = "it launches another program or package than the pinned one";
            held(Problem::new(cause, format!("start it in its client, then {review}")))
        }
        Some(pin) if it.has(|options| options.tool_scope().leaves_no_tool(pin.approved().surfaces())) => {
            let problem = Problem::new("its only-tools matches no approved tool", "correct those globs");
            Err((Status::Pinned, "no-tools", problem))
        }
        Some(_) => Ok(Status::Pinned),
        None => Ok(Status::Wrapped),
    }?;
    let has_tree = pin.zip(it.launch()).is_some_and(|(pin, launch)| pin.code_for(&launch).is_some());
    code.map(|()| status).map_err(|error| {
        let problem = Problem::of(&error, &commands.about(server.handle()));
        if has_tree { (Status::Held, "held", problem) } else { (status, "code-not-pinned", problem) }
    })
}

/// `None` where only the client can tell, by filling a variable in.
fn certain_launch(it: &ServerEntry) -> Option<Launch> {
    let invocation = Invocation::of(it.command()).into_iter().chain(invocations_behind(it.command()));
    let mut naming: Vec<_> =
        invocation.flat_map(|it| [it.packages, it.unsure].concat()).map(|package| package.spec).collect();
    naming.extend(without_prefix(it.command()).first().cloned());
    naming.extend(it.target.as_ref().and_then(Target::url).map(Into::into));
    it.launch().filter(|_| {
        !naming.iter().any(|word| has_variable(word))
            && !it.command().first().is_some_and(|it| may_hold_arguments(it))
    })
}

pub fn check_lock(
    it: &mut ServerEntry,
    path: &Path,
    project: &Path,
    store: &Store,
    commands: &Commands,
) -> Standing {
    let held = |problem| (Status::Held, "not-as-locked", problem);
    let fault = |error| held(Problem::of(&error, commands));
    let mut lock = Lock::read_existing(path).map_err(fault)?;
    let listed = lock.servers.remove(it.name()).filter(|locked| locked.is_of(&it.entry));
    let listed =
        listed.ok_or_else(|| held(Problem::new("the lock does not list it with this entry", LOCK_AGAIN)))?;
    it.not_pinned = listed.not_pinned();
    let locked = it.locked.insert(listed);
    let fill = |text: &String| fill_or_keep(text, project);
    let cwd = project.join(it.entry.cwd.as_ref().map(fill).unwrap_or_default());
    let command = it.target.iter().flat_map(Target::command).map(|word| fill(word).into()).collect();
    let spec = CommandSpec { cwd: Some(cwd), ..CommandSpec::new(command) };
    let is_unfilled = words(&spec.command).iter().any(|word| has_variable(word));
    locked.code.check_files(&spec).map_err(|error| match fault(error) {
        (_, kind, Problem { cause, .. }) if is_unfilled => (
            Status::Unknown,
            kind,
            Problem::new(cause, "set the variables in its command, and run this again"),
        ),
        held => held,
    })?;
    let drift = Cause::Drift(locked.hash());
    let troubles = store.read(|now| Ok(now.troubles())).map_err(|error| unreadable(&error, commands))?;
    if troubles.iter().any(|(server, trouble)| server.id == it.server().id && trouble.cause == drift) {
        return Err(held(Problem::new(
            "at its last start, its definitions were not those in the lock",
            format!("{LOCK_AGAIN}, then restart the server"),
        )));
    }
    Ok(Status::Locked)
}
