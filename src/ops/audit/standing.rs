//! Whether a wrapped entry would start, going by its pin or its lock.

use super::code::check_code;
use super::in_force::{Unseated, resolve};
use super::{CodeStanding, ServerEntry, Status, store_finding};
use crate::base::advice::{Commands, Problem, SEE_LOG};
use crate::base::paths::path_from;
use crate::base::variables::{fill_or_keep, has_variable};
use crate::clients::{Entry, Location};
use crate::core::surface::Launch;
use crate::launch::runner::{
    Invocation, Target, invocations_behind, may_hold_arguments, without_prefix, words,
};
use crate::launch::upstream::CommandSpec;
use crate::options::{Policies, ProjectPolicy};
use crate::packages::PackageError;
use crate::store::{Cause, Store, StoreError, Trouble};
use crate::trust::code_pin::OwnCode;
use crate::trust::lock::{InProject, LOCK_AGAIN, Seat, trees_folder};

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
        Ok((
            now.waiting(server)?.is_some(),
            pin.as_ref().zip(launch.as_ref()).is_some_and(|(pin, it)| now.other_launch(pin, it).is_some()),
            now.trouble(server).is_some_and(Trouble::is_an_exit),
            pin,
        ))
    });
    let (waits, is_other_launch, has_exited, pin) = read.map_err(|error| unreadable(&error, commands))?;
    let (review, held) =
        (commands.run_review(server.handle()), |problem| Err((Status::Held, "held", problem)));
    it.has_pin = pin.is_some();
    let code = check_code(it, store, pin.as_ref());
    let pins_prompts = it.has(|options| options.pin_prompts);
    it.not_pinned.extend(pin.iter().flat_map(|pin| pin.not_pinned(pins_prompts)));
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
        None if has_exited => {
            let mut next = format!("{SEE_LOG}, and restart it");
            if it.code.pinned().is_some() {
                let upgrade = commands.run(&format!("upgrade {}", commands.about(server.handle()).server()));
                next += &format!("; if it needs a newer release, {upgrade}");
            }
            let problem = Problem::new("at its last start it exited before it had listed anything", next);
            Err((Status::Wrapped, "did-not-start", problem))
        }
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

/// Call it once the entry's code is known.
pub fn check_denied(it: &ServerEntry, store: &Store) -> Result<(), Flagged> {
    let of_policies = || Policies::read(Some(store)).map(|it| it.denied()).unwrap_or_default();
    let denied = it.in_force.as_ref().map_or_else(of_policies, |in_force| in_force.denied.clone());
    let Some(words) = it.target.as_ref().map(Target::stored_words) else { return Ok(()) };
    let project = it.entry.project_folder(&it.location);
    let target = Target::from(Vec::from_iter(words.iter().map(|word| fill_or_keep(word, &project))));
    let of_lock =
        it.seat.as_ref().and_then(|it| Some((it.locked.code.package.as_ref()?, trees_folder(&it.path))));
    let of_pin = it
        .code
        .pinned()
        .map(|pinned| (&pinned.code.package, OwnCode { store, server: &it.server() }.folder()));
    let outcome = match (of_lock.or(of_pin), &it.code) {
        (Some((package, folder)), _) => {
            package.require_allowed(&denied, &target, || package.read_tree(&folder))
        }
        (None, CodeStanding::Pending) => denied.admit_with_any_tree(&target).map_err(PackageError::Denied),
        (None, _) => denied.admit(&target, None).map_err(PackageError::Denied),
    };
    outcome.map_err(|error| (Status::Held, "denied", Problem::of(&error, &Commands::default())))
}

pub fn check_lock(
    it: &mut ServerEntry,
    seat: Result<Seat, Unseated>,
    store: &Store,
    commands: &Commands,
) -> Standing {
    let held = |problem| (Status::Held, "not-as-locked", problem);
    let fault = |error| held(Problem::of(&error, commands));
    let seat = seat.map_err(|unseated| match unseated {
        Unseated::Lock(error) => fault(error),
        Unseated::Variable(name) => {
            let cause = format!("its lock cannot be found, because {name} has no value here");
            (Status::Unknown, "not-as-locked", Problem::new(cause, "set that variable, and run this again"))
        }
    })?;
    if !seat.locked.is_of(&it.entry) {
        return Err(held(Problem::new("the lock does not list it with this entry", LOCK_AGAIN)));
    }
    it.not_pinned = seat.locked.not_pinned();
    it.seat = Some(seat.clone());
    let (project, Seat { locked, hash, .. }) = (&it.entry.project_folder(&it.location), &seat);
    let fill = |text: &String| fill_or_keep(text, project);
    let cwd = it.entry.working_folder(project);
    let command = it.target.iter().flat_map(Target::command).map(|word| fill(word).into()).collect();
    let spec = CommandSpec { cwd: Some(cwd), ..CommandSpec::new(command) };
    let is_unfilled = words(&spec.command).iter().any(|word| has_variable(word));
    let files =
        locked.code.check_notifier(&seat.site()).and_then(|()| locked.code.check_files(&spec, &seat.site()));
    files.map_err(|error| match fault(error) {
        (_, kind, Problem { cause, .. }) if is_unfilled => (
            Status::Unknown,
            kind,
            Problem::new(cause, "set the variables in its command, and run this again"),
        ),
        held => held,
    })?;
    let drift = Cause::Drift(*hash);
    let has_drifted = store.read(|now| Ok(now.trouble(&it.server()).is_some_and(|it| it.cause == drift)));
    if has_drifted.map_err(|error| unreadable(&error, commands))? {
        return Err(held(Problem::new(
            "at its last start, its definitions were not those in the lock",
            format!("{LOCK_AGAIN}, then restart the server"),
        )));
    }
    check_setup(&it.location, &it.entry, &seat).map(|()| Status::Locked)
}

/// The server starts all the same, with what the lock has.
fn check_setup(location: &Location, entry: &Entry, seat: &Seat) -> Result<(), Flagged> {
    if !seat.locked.configs.contains(&path_from(&seat.project, &location.path)) {
        return Ok(());
    }
    let flagged = |problem| (Status::Locked, "not-as-locked", problem);
    let policy = ProjectPolicy::read(&seat.project);
    let policy = policy
        .map_err(|error| (Status::Locked, "broken-policy", Problem::of(&error, &Commands::default())))?;
    let setup = InProject::of(entry, location, &seat.project, &policy).setup().map_err(flagged)?;
    let cause = "its entry or mcp-pin.toml has other settings than the lock, whose own apply";
    let is_same = setup == seat.locked.setup && policy.denied().texts() == seat.denied.texts();
    if is_same { Ok(()) } else { Err(flagged(Problem::new(cause, LOCK_AGAIN))) }
}

/// Whether it has settings that its lock does not have yet.
pub fn awaits_its_lock(location: &Location, entry: &Entry, store: &Store) -> bool {
    let resolved = entry.wrapper().and_then(|wrapper| resolve(location, entry, &wrapper, store).ok());
    resolved.and_then(|it| it.seat?.ok()).is_some_and(|seat| check_setup(location, entry, &seat).is_err())
}
