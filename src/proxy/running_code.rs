//! Installs the tree that a server under its own pin runs from, and remembers which that is.

use std::cell::RefCell;
use std::rc::Rc;

use super::server_store::{ServerStore, refused};
use super::starter::{Runnable, Starter};
use super::stderr::Stderr;
use crate::base::advice::{Advice, Problem, SEE_LOG};
use crate::core::gate::{Reason, Refusal};
use crate::core::surface::{CodePin, Digest};
use crate::launch::upstream::{CommandSpec, Spec};
use crate::packages::data::{HandedBack, ServerData};
use crate::packages::installed::TreeOwner;
use crate::packages::{PackageRequest, Person, fits};
use crate::store::{Pin, SimilarPins};
use crate::trust::code_pin::{Certainty, ChosenTree, CodeError, PinnedPackages, RequestedCode};
use crate::trust::{Admitted, NotAdmitted};

/// What the last start came to. It outlives that start, since a pause can end with other code.
#[derive(Clone, Default)]
pub struct RunningCode(Rc<RefCell<State>>);

#[derive(Default)]
enum State {
    #[default]
    Unpinned,
    Tree(Box<CodePin>, Certainty),
    /// It waits for `upgrade`. For a server with no pin, that shows in its first tree.
    Held {
        first: Option<Box<CodePin>>,
    },
}

/// Nobody can be asked during a client's start.
impl Person for Stderr {
    fn tell(&self, news: &str) {
        self.report(news);
    }

    fn is_a_client(&self) -> bool {
        true
    }
}

impl RunningCode {
    /// The outer error refuses the session, and the inner one holds the server. `pin` may get its first tree.
    pub fn install(
        &self,
        starter: &Starter,
        admitted: Result<Admitted, NotAdmitted>,
        pin: &mut Option<Pin>,
    ) -> Result<Result<Runnable, NotAdmitted>, Refusal> {
        let Starter { store, stderr, ref resolved, .. } = *starter;
        let (pinned_code, wanted) =
            (PinnedPackages { store: store.get()?, server: &store.server }, resolved.wanted());
        let first = wanted.as_ref().and_then(|_| first_tree(store));
        let installed = admitted.and_then(|admitted| {
            let chosen = match (admitted, wanted) {
                (Admitted::PinnedTree(chosen), _) => Some(*chosen),
                (Admitted::FirstTree, Some(wanted)) => pinned_code.first_tree(&wanted, pin, stderr)?,
                _ => None,
            };
            let Some(ChosenTree { request, code, certainty }) = chosen else {
                return Ok((Runnable { spec: resolved.spec.clone(), tree: None }, State::Unpinned));
            };
            let (spec, tree) =
                (pinned_code.launch(&request, &code, stderr)?, pinned_code.tree_file(&code.package));
            Ok((
                Runnable { spec: Spec::Command(spec), tree: Some(tree) },
                State::Tree(Box::new(code), certainty),
            ))
        });
        match installed {
            Ok((runnable, state)) => {
                self.0.replace(state);
                Ok(Ok(runnable))
            }
            Err(why) if !why.is_hold() => Err(starter.refusal(&why)),
            Err(why) => {
                if matches!(why, NotAdmitted::Code(_)) {
                    self.0.replace(State::Held { first });
                }
                Ok(Err(why))
            }
        }
    }

    pub fn tree(&self) -> Option<CodePin> {
        if let State::Tree(code, _) = &*self.0.borrow() { Some(CodePin::clone(code)) } else { None }
    }

    /// Whether only a review can put its tree in the pin.
    pub fn needs_review(&self) -> bool {
        matches!(*self.0.borrow(), State::Tree(_, Certainty::Unknown))
    }

    pub fn is_held(&self) -> bool {
        matches!(*self.0.borrow(), State::Held { .. })
    }

    pub fn has_got_its_first_tree(&self, store: &ServerStore) -> bool {
        matches!(&*self.0.borrow(), State::Held { first } if first_tree(store).is_some_and(|now| Some(now) != *first))
    }

    /// A server often exits without a useful word when it lacks what its install scripts would have built, or when its
    /// release is too old for its dependencies or its service.
    pub fn exit_step(&self, store: &ServerStore) -> Option<String> {
        let upgrade = |options| store.commands.run(&format!("upgrade {options}{}", store.commands.server()));
        Some(match self.tree()?.skipped_scripts() {
            [] => format!("{SEE_LOG}, and {} if it needs a newer release", upgrade("")),
            _ => {
                format!("{} if it needs its install scripts, which were not run", upgrade("--allow-scripts "))
            }
        })
    }
}

/// Has a server with no name run the code of the most similar pin. Says whether its entry asks for another version.
pub fn take_similar_pins_tree(
    store: &ServerStore,
    wanted: &RequestedCode,
    similar_pins: &mut SimilarPins,
) -> Result<bool, Refusal> {
    let (Ok(Some(request)), launch) = (wanted.request(), wanted.launch()) else { return Ok(false) };
    let is_other_version = |pin: &Pin| pin.code_for(&launch).map(|code| !fits(&request, &code.package));
    similar_pins.sort_by(|pin| is_other_version(pin).map_or(2, u8::from));
    let closest = similar_pins.closest();
    let Some(code) = closest.code_for(&launch) else {
        let approved = store.read(|now| Ok(now.about(&closest.server().id).server_version))?;
        return Ok(request.main().exact_version().is_some_and(|asked| Some(asked) != approved.as_deref()));
    };
    let pinned_code = PinnedPackages { store: store.get()?, server: &store.server };
    pinned_code.take_after(closest.server(), code).map_err(|error| store.refusal(Reason::Code, &error))?;
    Ok(is_other_version(closest) == Some(true))
}

/// For a start that is left to the runner, after some from a tree. The server starts even if this fails.
pub fn hand_data_back(store: &ServerStore, stderr: &Stderr, spec: &CommandSpec, is_under_lock: bool) {
    let Ok(trees) = store.get() else { return };
    let owner = TreeOwner { store: trees, server: &store.server, is_under_lock };
    let Some(Ok(Some(request))) = owner.may_have_data().then(|| PackageRequest::of(spec)) else { return };
    let package = &owner.package_with_data(&request);
    match (ServerData { owner, package }).hand_back(&request, stderr) {
        Ok(HandedBack::NoPlace(tree)) => stderr.report(&HandedBack::no_place(&tree)),
        Ok(_) => {}
        Err(error) => {
            let Problem { cause, next } = Problem::of(&error, &store.commands);
            stderr.fail(&format!("it will not see its data yet, which is safe in the store: {cause}"), &next);
        }
    }
}

fn first_tree(store: &ServerStore) -> Option<Box<CodePin>> {
    PinnedPackages { store: store.get().ok()?, server: &store.server }.notes().ok()?.first.map(Box::new)
}

/// Logs that the server waits for `upgrade`, and tells the person.
pub fn hold_code(
    store: &ServerStore,
    stderr: &Stderr,
    error: &CodeError,
    pin: Option<&Pin>,
) -> Result<Refusal, Refusal> {
    let step = error.next_step(&store.commands);
    let refusal = Refusal::blocked(store.server.handle(), &error.to_string(), &step);
    stderr.fail(&refusal.cause, &step);
    // Only a session that has ended needs a restart, and `upgrade` says that.
    let logged = Refusal { next: step.clone(), ..refusal.clone() };
    store.log(&refused(Reason::Code, &logged)).map_err(|it| store.refusal(Reason::Store, &it))?;
    let change = Digest::of(format!("{step}{:?}", pin.map(Pin::digest)));
    store.give_notice(change, &store.commands.spell(&format!("upgrade {}", store.commands.server())));
    Ok(Refusal { approval_step: Some(step), ..refusal })
}
