//! An entry's status: what [`admit`] says of its next start, and what its last start left behind.

use std::cell::RefCell;
use std::path::PathBuf;

use super::{EntryStatus, FindingKind, ServerEntry, Waiting};
use crate::base::advice::{Commands, Problem, SEE_LOG};
use crate::base::paths::path_from;
use crate::base::text::when;
use crate::base::variables::has_variable;
use crate::clients::{Entry, Location};
use crate::store::{Chain, FailureCause, LastFailure, Snapshot, Store, StoreError};
use crate::trust::lock::{EntryInProject, LOCK_AGAIN, LockEntry};
use crate::trust::{Admitted, NotAdmitted, NotInLock, ReadOnce, ResolvedServer, admit, resolve_entry};

/// An entry's status, and the finding that explains it.
type Flagged = (EntryStatus, FindingKind, Problem);

fn unusable(error: &StoreError, commands: &Commands) -> Flagged {
    (EntryStatus::Unknown, FindingKind::of_store(error), Problem::of(error, commands))
}

/// What all entries share, so that the time for one does not grow with their number.
#[derive(Default)]
pub struct Shared<'a> {
    pub files: ReadOnce,
    /// The usual store, if it can be read.
    pub now: Option<(&'a Store, &'a Snapshot<'a>)>,
    /// The chains of each store that a session could add to.
    pub writable: RefCell<Vec<(PathBuf, Chain)>>,
}

impl Shared<'_> {
    fn require_writable(&self, store: &Store, chain: Chain) -> Result<(), StoreError> {
        let (mut known, asked) = (self.writable.borrow_mut(), (store.home().into(), chain));
        if !known.contains(&asked) {
            store.require_writable(chain)?;
            known.push(asked);
        }
        Ok(())
    }

    /// What looks damaged in an earlier snapshot may only be newer, so it is read again.
    fn read<T>(
        &self,
        store: &Store,
        work: impl Fn(&Snapshot) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let now = self.now.filter(|(usual, _)| usual.home() == store.home());
        now.and_then(|(_, now)| work(now).ok()).map_or_else(|| store.read(&work), Ok)
    }
}

/// Also fills in what is pinned for the entry, and what is not.
pub fn status_of(
    it: &mut ServerEntry,
    resolved: &ResolvedServer,
    store: &Store,
    shared: &Shared,
    commands: &Commands,
) -> Result<EntryStatus, Flagged> {
    it.disabled = shared.read(store, |now| Ok(now.disabled(&resolved.server.id))).unwrap_or_default();
    let status = match &resolved.lock {
        None => under_pin(it, resolved, store, shared, &commands.about(resolved.server.handle())),
        Some(Ok(lock_entry)) => under_lock(it, resolved, lock_entry, store, shared, commands),
        Some(Err(why @ NotInLock::Variable(_))) => {
            Err((EntryStatus::Unknown, FindingKind::NotAsLocked, why.problem()))
        }
        Some(Err(why)) => Err((EntryStatus::Held, FindingKind::NotAsLocked, why.problem())),
    };
    // A server starts only if what it does can be recorded.
    let chains = [Chain::Log].into_iter().chain((!resolved.options().no_call_log).then_some(Chain::Calls));
    let unwritable = chains.filter_map(|chain| shared.require_writable(store, chain).err()).next();
    let status = status.and_then(|it| unwritable.map_or(Ok(it), |error| Err(unusable(&error, commands))));
    // A `deny` that needs no pin and no lock to apply is the graver reason.
    status.map_err(|flagged| match admit(resolved, None, store) {
        Err(denied @ NotAdmitted::Denied(_)) => flag(&denied, commands),
        _ => flagged,
    })
}

fn flag(why: &NotAdmitted, commands: &Commands) -> Flagged {
    let kind = match why {
        NotAdmitted::PluginOff => {
            return (EntryStatus::Off, FindingKind::StaleCopy, Problem::of(why, commands));
        }
        NotAdmitted::Denied(_) => FindingKind::Denied,
        NotAdmitted::NoOrigin | NotAdmitted::NoProgram => FindingKind::BadOptions,
        NotAdmitted::OtherLaunch | NotAdmitted::Code(_) => FindingKind::Held,
        NotAdmitted::Lock(_) => FindingKind::NotAsLocked,
    };
    (EntryStatus::Held, kind, Problem::of(why, commands))
}

fn under_pin(
    it: &mut ServerEntry,
    resolved: &ResolvedServer,
    store: &Store,
    shared: &Shared,
    commands: &Commands,
) -> Result<EntryStatus, Flagged> {
    let (server, options) = (&resolved.server, resolved.options());
    let read = shared.read(store, |now| {
        let has_exited = now.trouble(server).is_some_and(LastFailure::is_an_exit);
        Ok((now.pin(&server.id)?, now.waiting(server)?, now.was_held(&server.id), has_exited))
    });
    let (pin, change, was_held, has_exited) = read.map_err(|error| unusable(&error, commands))?;
    let waits = change.is_some();
    let first_tree = it.code.find(resolved, store, pin.as_ref());
    it.has_pin = pin.is_some();
    it.not_pinned.extend(pin.iter().flat_map(|pin| pin.not_pinned(options.pin_prompts)));
    let admitted = admit(resolved, pin.as_ref(), store).and_then(|admitted| match admitted {
        Admitted::FirstTree => Ok(it.code.require_allowed(resolved, store)?),
        _ => Ok(()),
    });
    let rejections = (was_held && !waits).then(|| store.rejections(&server.id)).transpose();
    let rejections = rejections.map_err(|error| unusable(&error, commands))?;
    let rejection = rejections.iter().flatten().find(|it| it.stops(&resolved.target.launch()));
    match (admitted, rejection) {
        (Ok(()) | Err(NotAdmitted::OtherLaunch), Some(rejection)) => {
            let cause = format!(
                "it last showed the change that you rejected at {}, so its calls are refused",
                when(rejection.time)
            );
            let next = match pin {
                Some(_) => "put the approved version back and use it once, or remove the server".into(),
                None => format!(
                    "remove the server, or {} to judge it afresh",
                    commands.run(&format!("forget {}", server.handle()))
                ),
            };
            return Err((EntryStatus::Rejected, FindingKind::Rejected, Problem::new(cause, next)));
        }
        (Err(why), _) if !(waits && why.is_hold()) => {
            it.waiting = matches!(&why, NotAdmitted::Code(error) if error.is_hold()).then_some(Waiting::Code);
            return Err(flag(&why, commands));
        }
        (admitted, _) if waits => {
            let goes_on = admitted.is_ok() && change.is_some_and(|it| store.runs_beside(&it));
            it.waiting = Some(if goes_on { Waiting::ChangeBesideSessions } else { Waiting::Change });
            let problem = Problem::new("a change waits for review", commands.run_review(server.handle()));
            return Err((EntryStatus::Held, FindingKind::Held, problem));
        }
        _ => {}
    }
    let status = match &pin {
        Some(pin) if options.tool_scope().leaves_no_tool(pin.approved().surfaces()) => {
            let problem = Problem::new("its only-tools matches no approved tool", "correct those globs");
            return Err((EntryStatus::Pinned, FindingKind::NoTools, problem));
        }
        Some(_) => EntryStatus::Pinned,
        None if has_exited => {
            let mut next = format!("{SEE_LOG}, and restart it");
            if it.code.pinned().is_some() {
                let upgrade = commands.run(&format!("upgrade {}", commands.server()));
                next += &format!("; if it needs a newer release, {upgrade}");
            }
            let problem = Problem::new("at its last start it exited before it had listed anything", next);
            return Err((EntryStatus::Wrapped, FindingKind::DidNotStart, problem));
        }
        None => EntryStatus::Wrapped,
    };
    first_tree
        .map(|()| status)
        .map_err(|error| (status, FindingKind::CodeNotPinned, Problem::of(&error, commands)))
}

fn under_lock(
    it: &mut ServerEntry,
    resolved: &ResolvedServer,
    lock_entry: &LockEntry,
    store: &Store,
    shared: &Shared,
    commands: &Commands,
) -> Result<EntryStatus, Flagged> {
    let held = |cause: &str, next: &str| {
        Err((EntryStatus::Held, FindingKind::NotAsLocked, Problem::new(cause, next)))
    };
    // The proxy sees only its command. Here the rest of the entry can be compared too.
    let is_listed = lock_entry.locked.is_of(&it.entry);
    if is_listed {
        (it.not_pinned, it.lock_entry) = (lock_entry.locked.not_pinned(), Some(lock_entry.clone()));
    }
    match admit(resolved, None, store) {
        _ if !is_listed => return held("the lock does not list it with this entry", LOCK_AGAIN),
        Err(why) if why.is_hold() && resolved.target.command().iter().any(|word| has_variable(word)) => {
            let next = "set the variables in its command, and run this again";
            return Err((
                EntryStatus::Unknown,
                FindingKind::NotAsLocked,
                Problem::new(why.to_string(), next),
            ));
        }
        Err(why) => return Err(flag(&why, commands)),
        Ok(_) => {}
    }
    let drift = FailureCause::Drift(lock_entry.hash);
    let has_drifted =
        shared.read(store, |now| Ok(now.trouble(&resolved.server).is_some_and(|it| it.cause == drift)));
    if has_drifted.map_err(|error| unusable(&error, commands))? {
        let next = format!("{LOCK_AGAIN}, then restart the server");
        return held("at its last start, its definitions were not those in the lock", &next);
    }
    check_setup(&shared.files, &it.location, &it.entry, lock_entry).map(|()| EntryStatus::Locked)
}

/// The server starts all the same, with what the lock has.
fn check_setup(
    files: &ReadOnce,
    location: &Location,
    entry: &Entry,
    lock_entry: &LockEntry,
) -> Result<(), Flagged> {
    if !lock_entry.locked.configs.contains(&path_from(&lock_entry.project, &location.path)) {
        return Ok(());
    }
    let flagged = |problem| (EntryStatus::Locked, FindingKind::NotAsLocked, problem);
    let policy = files.project_policy(&lock_entry.project);
    let policy = policy.map_err(|error| {
        (EntryStatus::Locked, FindingKind::BrokenPolicy, Problem::of(&error, &Commands::default()))
    })?;
    let setup = EntryInProject::of(entry, location, &lock_entry.project, &policy).setup().map_err(flagged)?;
    let cause = "its entry or mcp-pin.toml has other settings than the lock, whose own apply";
    let is_same = setup == lock_entry.locked.setup && policy.denied().texts() == lock_entry.denied.texts();
    if is_same { Ok(()) } else { Err(flagged(Problem::new(cause, LOCK_AGAIN))) }
}

/// Whether it has settings that its lock does not have yet.
pub fn awaits_its_lock(location: &Location, entry: &Entry, store: &Store) -> bool {
    let resolved = resolve_entry(store, location, entry);
    resolved.is_ok_and(|it| {
        it.lock_entry()
            .is_some_and(|lock_entry| check_setup(&ReadOnce::default(), location, entry, lock_entry).is_err())
    })
}
