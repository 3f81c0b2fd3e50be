//! Approvals that come from the user's own pin.

use std::collections::BTreeSet;
use std::path::Path;

use super::log_quota::QuotaKind;
use super::running_code::{RunningCode, hold_code, take_similar_pins_tree};
use super::second_look::SecondLook;
use super::server_store::ServerStore;
use super::starter::{StartPlan, Starter};
use super::stderr::Stderr;
use crate::base::advice::Problem;
use crate::base::paths::RealPath;
use crate::core::change::{FirstUse, Label, OnDrift, Verdict};
use crate::core::gate::{Reason, Refusal};
use crate::core::session::Approvals;
use crate::core::surface::{
    Approved, CodePin, Digest, Launch, Observation, ServerDetails, Surface, ToolScope,
};
use crate::launch::runner::Target;
use crate::store::{
    Change, DecisionInput, LogEvent, OTHER_LAUNCH, Pin, Rejection, SimilarPins, Snapshot, StoreError,
    VerdictBasis,
};
use crate::trust::review::Review;
use crate::trust::{NotAdmitted, ResolvedServer, identity_of, unnamed_server};

pub struct PinApprovals {
    store: ServerStore,
    stderr: Stderr,
    on_drift: OnDrift,
    first_use: FirstUse,
    scope: ToolScope,
    launch: Launch,
    /// It says more than the version in a greeting, which is often that of an SDK.
    package_version: Option<String>,
    code: RunningCode,
    pin: Option<Pin>,
    identity: Option<Digest>,
    unlogged_identity: Option<Digest>,
    /// For a server with no name and no pin, until it has been compared with them.
    similar_pins: Option<SimilarPins>,
    paths: Vec<String>,
    unsaved: Option<Unsaved>,
    /// The last `forget` that the session has allowed for, by its place in the log.
    forgotten_by: Option<u64>,
    first_use_after_forget: FirstUse,
    second_look: SecondLook,
    /// Set while the server runs only to be looked at again.
    rejections: Vec<Rejection>,
}

/// The latest change, while it is not on the disk.
struct Unsaved {
    change: Box<Change>,
    /// The labels for its entry. `None` if it was over the session's quota, and gets none.
    labels: Option<BTreeSet<Label>>,
}

impl PinApprovals {
    pub fn plan(starter: &Starter) -> Result<StartPlan, Refusal> {
        let Starter { store, stderr, ref resolved, .. } = *starter;
        let (ResolvedServer { server, spec, target, .. }, options) = (resolved, resolved.options());
        let (id, launch, identity) = (&server.id, target.launch(), identity_of(spec, target));
        let (pin, is_new, forgotten_by, similar_pins, known_identity) = store.read(|now| {
            let similar_pins =
                identity.map(|it| now.similar_pins(server, &launch, it)).transpose()?.flatten();
            let similar_pins = now.pin_before_naming(server, &unnamed_server(spec))?.or(similar_pins);
            Ok((now.pin(id)?, now.is_first_use(id), now.forgotten_by(id), similar_pins, now.identity(id)))
        })?;
        let mut admitted = starter.admit(pin.as_ref())?;
        // A copy of a pin has none of its history, by which held code and held answers are known.
        let needs_history = server.name.is_some() || (options.pin_code && !launch.packages.is_empty());
        let must_review = needs_history && similar_pins.as_ref().is_some_and(|it| it.is_unsettled);
        let identity = identity.map(|it| it.digest);
        let mut approvals = Self {
            store: store.clone(),
            stderr: stderr.clone(),
            on_drift: options.on_drift,
            first_use: if must_review { FirstUse::Review } else { options.first_use },
            scope: options.tool_scope(),
            launch,
            package_version: target.exact_version().as_deref().and_then(ServerDetails::version_in),
            code: starter.code.clone(),
            pin,
            identity,
            unlogged_identity: identity.filter(|_| identity != known_identity),
            paths: if server.name.is_none() { paths_in_arguments(target) } else { Vec::new() },
            similar_pins,
            unsaved: None,
            forgotten_by,
            first_use_after_forget: options.first_use,
            second_look: SecondLook::new(spec.clone()),
            rejections: Vec::new(),
        };
        if let Some(similar_pins) = &mut approvals.similar_pins {
            let take_tree = |wanted| take_similar_pins_tree(store, &wanted, similar_pins);
            if resolved.wanted().map_or(Ok(false), take_tree)? || server.name.is_some() {
                approvals.copy_similar_pin()?;
                admitted = starter.admit(approvals.pin.as_ref())?;
            }
        }
        let start = match starter.code.install(starter, admitted, &mut approvals.pin)? {
            Ok(runnable) => Ok(runnable),
            Err(NotAdmitted::Code(error)) => Err(hold_code(store, stderr, &error, approvals.pin.as_ref())?),
            Err(_) => Err(approvals.hold_launch()?),
        };
        let is_new = is_new && approvals.pin.is_none();
        let first_use = match approvals.first_use {
            _ if !is_new => FirstUse::Review,
            // Its text must not go out ahead of the comparison.
            FirstUse::Pin if approvals.similar_pins.is_some() => FirstUse::Graded,
            chosen => chosen,
        };
        Ok(StartPlan { approvals: Box::new(approvals), first_use, start })
    }

    /// Puts the launch up for review, before anything has run.
    fn hold_launch(&self) -> Result<Refusal, Refusal> {
        let Self { store, pin, launch, .. } = self;
        let change =
            store.read(|now| Ok(now.change(&store.server, pin.clone(), launch.clone(), None, None)))?;
        store.hold(&change, &BTreeSet::new(), true).map_err(|it| store.refusal(Reason::Store, &it))?;
        self.show(PAUSED, &Review::new(&change));
        Ok(Refusal::blocked(store.server.handle(), OTHER_LAUNCH, &review_step(store)))
    }

    /// It does nothing for a server that has no similar pin, or is to be reviewed as a whole.
    fn copy_similar_pin(&mut self) -> Result<(), Refusal> {
        let similar_pins = self.similar_pins.take().filter(|_| self.first_use != FirstUse::Review);
        let (Some(similar_pins), server) = (similar_pins, &self.store.server) else { return Ok(()) };
        let closest = similar_pins.closest().server();
        self.stderr.report(&format!(
            "{server} has no pin, and runs what {closest} runs, so it is compared with that one's"
        ));
        self.pin = self.store.with(|store| store.copy_pin(server, &self.launch, &similar_pins))?;
        Ok(())
    }

    /// A first use is one only if it shows what a similar pin has.
    fn compare_with_similar_pins(&mut self, seen: &Surface) -> Result<(), Refusal> {
        let is_alike = |it: &Approved| it.within(&self.scope).matches_but_for(seen, &self.paths);
        self.similar_pins.take_if(|it| it.approved().any(is_alike));
        self.copy_similar_pin()
    }

    /// For a pin with no tree, when the one that runs has shown the approved definitions.
    fn settle_tree(&mut self, pin: &Pin, code: CodePin) -> Result<(), Problem> {
        if !self.code.needs_review() {
            self.pin = self.store.attempt(|store| store.lock()?.pin_code(pin, &code))?.or(self.pin.take());
            return Ok(());
        }
        let (server, launch) = (pin.server(), &self.launch);
        let change = |now: &Snapshot| {
            let change = now.change(server, Some(pin.clone()), launch.clone(), None, Some(code.clone()));
            Ok((!now.has_waiting(server)?).then_some(change))
        };
        let change = self.store.attempt(|store| store.read(change))?;
        change.map_or(Ok(()), |change| self.hold(Box::new(change), false))
    }

    fn hold(&mut self, change: Box<Change>, blocks: bool) -> Result<(), Problem> {
        let mut review = Review::new(&change);
        review.history.went_on = !blocks;
        let labels = Some(review.labels()).filter(|labels| self.store.allows_drift(labels, blocks));
        let is_logged_now = labels.is_some();
        if is_logged_now {
            self.show(if blocks { PAUSED } else { WAITS }, &review);
        }
        self.unsaved = Some(Unsaved { change, labels });
        if is_logged_now { self.save(blocks) } else { Ok(()) }
    }

    /// On an error the change stays unsaved.
    fn save(&mut self, blocks: bool) -> Result<(), Problem> {
        match &self.unsaved {
            Some(Unsaved { change, labels: Some(labels) }) => self.store.hold(change, labels, blocks)?,
            Some(Unsaved { change, labels: None }) => {
                self.store.attempt(|store| store.keep_latest(change))?
            }
            None => {}
        }
        self.unsaved = None;
        Ok(())
    }

    fn log_match(&mut self, observation: &Observation) -> Result<(), Problem> {
        let whole = self.pin.as_ref().map(|pin| pin.approved().with_content(observation.surface.clone()));
        let (client, definitions) =
            (observation.client.clone(), whole.as_ref().unwrap_or(&observation.surface).digest());
        let (tree, identity) =
            (self.unpinned_tree().map(|it| it.package.tree), self.unlogged_identity.take());
        self.store.log_within(
            QuotaKind::Match,
            &LogEvent::Match { client, definitions, lock: None, tree, identity, start: self.store.start() },
        )
    }

    fn unpinned_tree(&self) -> Option<CodePin> {
        self.code.tree().filter(|_| self.pin.as_ref().is_some_and(|pin| pin.trust().code.is_none()))
    }

    /// Takes in a newer pin, if there is one and it is `wanted`.
    fn take_newer(&mut self, wanted: impl FnOnce(&Pin) -> bool) -> Result<bool, Refusal> {
        // The cause of a failure was told when the change came, or is at the end.
        let _ = self.save(false);
        let newer = self.store.read(|now| self.newer_pin(now))?.filter(wanted);
        Ok(newer.map(|newer| self.pin = Some(newer)).is_some())
    }

    /// Starts over as a first use, if the server has been forgotten during the pause.
    fn take_forgetting(&mut self) -> Result<bool, Refusal> {
        let forgotten_by = self.store.read(|now| Ok(now.forgotten_by(&self.store.server.id)))?;
        let is_news = forgotten_by.is_some() && forgotten_by != self.forgotten_by;
        if is_news {
            (self.forgotten_by, self.first_use) = (forgotten_by, self.first_use_after_forget);
            (self.pin, self.similar_pins, self.unsaved) = (None, None, None);
        }
        Ok(is_news)
    }

    /// `None` while a change waits that nobody has rejected yet.
    fn rejections_unless_waiting(&self) -> Option<Vec<Rejection>> {
        let server = &self.store.server;
        let waiting = self.store.read(|now| now.waiting(server)).ok()?;
        let rejections = self.store.with(|store| store.rejections(&server.id)).ok()?;
        waiting.is_none_or(|change| rejections.iter().any(|it| it.is_of(&change))).then_some(rejections)
    }

    fn newer_pin(&self, now: &Snapshot) -> Result<Option<Pin>, StoreError> {
        let stored = now.pin_unless(&self.store.server.id, self.pin.as_ref())?;
        Ok(stored.filter(|stored| self.pin.as_ref().is_none_or(|known| known.digest() != stored.digest())))
    }

    fn show(&self, headline: &str, review: &Review) {
        self.stderr.page(|page| {
            page.report(headline);
            review.write(page, &self.store.commands);
        });
    }
}

impl Drop for PinApprovals {
    fn drop(&mut self) {
        let saved = self.save(false);
        self.stderr.mention(saved);
    }
}

const PAUSED: &str = "paused the server, because of a change that is not approved";
const WAITS: &str = "a change waits for review; the session goes on with approved definitions only";

impl Approvals for PinApprovals {
    fn approved(&self) -> Option<Approved> {
        self.pin.as_ref().map(|pin| pin.approved().within(&self.scope))
    }

    fn judge(&mut self, observation: &Observation) -> Result<Verdict, Refusal> {
        self.compare_with_similar_pins(&observation.surface)?;
        let (server, mut observation) = (&self.store.server, observation.clone());
        let code = self.code.tree();
        let pinned_version = code.as_ref().and_then(|code| ServerDetails::version_in(&code.package.version));
        observation.about.server_version =
            pinned_version.or(self.package_version.clone()).or(observation.about.server_version);
        observation.about.identity = self.identity;
        let (observation, start) = (&observation, self.store.start());
        let input = DecisionInput {
            server,
            launch: &self.launch,
            code: code.as_ref(),
            start: start.as_ref(),
            observation,
            first_use: self.first_use,
            on_drift: self.on_drift,
            scope: &self.scope,
            paths: &self.paths,
            known_pin: self.pin.as_ref(),
        };
        let (verdict, grounds) = self.store.with(|store| store.decide(&input))?;
        let rejections = std::mem::take(&mut self.rejections);
        if verdict.clearance().is_none() {
            self.second_look.note_block(&self.store);
        }
        let logged = match grounds {
            VerdictBasis::Match(pin) => {
                self.pin = Some(pin.clone());
                let settled = self.unpinned_tree().map_or(Ok(()), |code| self.settle_tree(&pin, code));
                settled.and_then(|()| self.log_match(observation))
            }
            VerdictBasis::OldCode if verdict.is_match() => self.log_match(observation),
            // A review of this would approve the old code's definitions for the new.
            VerdictBasis::OldCode => {
                let cause =
                    format!("refused to run the server {}: its code has been replaced", server.handle());
                self.stderr.report(&cause);
                return Err(Refusal::new(Reason::UnapprovedChange, cause, "restart the server"));
            }
            VerdictBasis::FirstUse(pin) => {
                self.stderr
                    .report(&format!("approved {server} on first use: {}", observation.surface.summary()));
                (self.pin, self.unlogged_identity) = (Some(pin), None);
                self.store.note_start_is_logged();
                Ok(())
            }
            // The person has answered for this, and is not asked again because of our own look.
            VerdictBasis::Drift(change)
                if verdict.clearance().is_none() && rejections.iter().any(|it| it.is_of(&change)) =>
            {
                Ok(())
            }
            VerdictBasis::Drift(change) => {
                self.pin = change.pin.clone();
                if self.pin.is_none() {
                    self.forgotten_by = self.store.read(|now| Ok(now.forgotten_by(&server.id)))?;
                }
                self.hold(change, verdict.clearance().is_none())
            }
        };
        self.store.require_on_record(logged, observation, &verdict, &self.stderr).map(|()| verdict)
    }

    /// While a change waits this is asked twice a second, which also bounds how often the latest is saved.
    fn refresh(&mut self) -> Result<bool, Refusal> {
        let running = self.code.tree();
        self.take_newer(|pin| !pin.replaces(running.as_ref()))
    }

    fn refresh_in_pause(&mut self) -> Result<bool, Refusal> {
        self.rejections.clear();
        Ok(self.take_newer(|_| true)?
            || self.take_forgetting()?
            || self.code.has_got_its_first_tree(&self.store))
    }

    fn may_look_again(&mut self) -> bool {
        let trust = self.pin.as_ref().map(Pin::trust);
        let would_be_held =
            self.code.is_held() || trust.is_some_and(|it| !it.launches.contains(&self.launch));
        let runs_approved_tree = trust.is_some_and(|it| it.code.is_some() && it.code == self.code.tree());
        if would_be_held || self.unsaved.is_some() {
            return false;
        }
        let rejections = self.rejections_unless_waiting();
        let rejections =
            rejections.filter(|_| runs_approved_tree || self.second_look.runs_other_code(&self.store));
        rejections.map(|it| self.rejections = it).is_some()
    }

    fn note_stop(&mut self) {
        self.second_look.note_stop(&self.store);
    }

    fn can_be_approved(&self) -> bool {
        let is_open =
            |now: &Snapshot| Ok(now.has_waiting(&self.store.server)? || self.newer_pin(now)?.is_some());
        self.unsaved.is_some() || self.code.is_held() || self.store.read(is_open).unwrap_or(true)
    }
}

/// As they are written and as they really are, also in an `--option=value`. A URL counts as one.
fn paths_in_arguments(target: &Target) -> Vec<String> {
    let values = target.command().iter().skip(1).map(|it| it.rsplit('=').next().unwrap_or(it));
    let spellings = |value: &str| {
        let real = Path::new(value).real_path().ok().and_then(|it| it.into_os_string().into_string().ok());
        let written = (real.is_some() || value.contains(['/', '\\'])).then(|| value.to_owned());
        real.into_iter().chain(written)
    };
    values.flat_map(spellings).collect()
}

pub fn review_step(store: &ServerStore) -> String {
    format!("{} in a terminal", store.commands.run_review(store.server.handle()))
}
