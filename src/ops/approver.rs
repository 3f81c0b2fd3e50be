//! How an operation reaches the person who runs it.

use std::sync::atomic::{AtomicBool, Ordering};

use super::Error;
use crate::base::advice::Problem;
use crate::base::parallel::{cores, side_by_side};
use crate::trust::Proposal;

/// Everything that is answered with a yes or a no.
#[derive(Clone, Copy)]
pub enum Question<'a> {
    Wrap,
    /// A `wrap` that leaves some server with weaker options.
    Loosen,
    Unwrap,
    Approve,
    Forget,
    Prune,
    #[cfg(feature = "remote")]
    UseOtherIssuer,
    /// `wrap` has a server to greet for which a project's file names variables.
    #[cfg(feature = "remote")]
    SendVariables {
        server: &'a str,
        origin: &'a str,
    },
    #[cfg(feature = "remote")]
    LogIn {
        server: &'a str,
        origin: &'a str,
    },
    RunInstallScripts,
    RunBuild,
    /// For a first tree, of which a registry lists a package so.
    InstallMalware,
    /// `lock` has a new image to list, for a server that has no sandbox.
    RunNewCode,
    /// `lock` has a sandboxed server to list, on a system that has no sandbox.
    ListWithoutSandbox,
    /// An upgrade's trial, on such a system.
    TryWithoutSandbox,
    TryWithSecrets,
    UseOtherRegistry,
    Upgrade(&'a [&'a Proposal]),
    /// For code that has had its yes, and has then listed other definitions.
    TakeDefinitions(&'a [&'a Proposal]),
    GoBack,
    WriteLock,
    /// A lock that approves nothing new.
    WriteNarrowerLock,
    WriteDenyAlone,
}

pub trait Approver: Sync {
    /// A step that is under way, or a remark on it.
    fn tell(&self, news: &str);

    /// Problems that do not stop the operation.
    fn warn(&self, problems: &[Problem]);

    /// The last lines that a server wrote before it failed.
    fn quote(&self, lines: &[&str]);

    /// The table that the next [`Self::review`] opens with.
    fn verdicts(&self, proposals: &[&Proposal]);

    fn review(&self, proposals: &[&Proposal]) -> Result<(), Error>;

    /// Whether options answer in a person's place.
    fn has_answers(&self) -> bool;

    /// `None` if there is nobody to answer it.
    fn decide(&self, question: Question) -> Result<Option<bool>, Error>;

    fn agrees(&self, question: Question) -> Result<bool, Error> {
        Ok(self.decide(question)? == Some(true))
    }

    /// Fails on any answer but a yes.
    fn confirm(&self, question: Question) -> Result<(), Error> {
        match self.decide(question)? {
            Some(true) => Ok(()),
            Some(false) => Err(Error::new("nothing was changed", "run it again and answer y to go ahead")),
            None => Err(nobody_to_ask(question)),
        }
    }
}

/// A model may read this in a shell that is not known for an agent's, so only `wrap` is told how to do without a person.
pub fn nobody_to_ask(question: Question) -> Error {
    let next =
        if matches!(question, Question::Wrap) { "run it again with --yes" } else { "run it in a terminal" };
    Error::new("nothing was changed, because there is no terminal to ask at", next)
}

/// `work` for several servers at once. Meanwhile nothing can be asked, so work that has a question is done again
/// afterwards, alone. With no `may_ask` it is not.
pub fn for_servers_at_once<T: Sync, R: Send>(
    approver: &dyn Approver,
    servers: &[T],
    may_ask: bool,
    work: impl Fn(&dyn Approver, &T) -> R + Sync,
) -> Vec<R> {
    if let ([only], true) = (servers, may_ask) {
        return vec![work(approver, only)];
    }
    // An installer waits for its registry about as long as it computes.
    let outcomes = side_by_side(servers, (2 * cores()).min(8), |server| {
        let postponing = Postponing { approver, was_asked: AtomicBool::new(false) };
        (work(&postponing, server), postponing.was_asked.into_inner())
    });
    let settled =
        |(server, (outcome, was_asked))| if was_asked && may_ask { work(approver, server) } else { outcome };
    servers.iter().zip(outcomes).map(settled).collect()
}

/// Passes on all that is told, and answers nothing.
struct Postponing<'a> {
    approver: &'a dyn Approver,
    was_asked: AtomicBool,
}

impl Approver for Postponing<'_> {
    fn tell(&self, news: &str) {
        self.approver.tell(news);
    }

    fn warn(&self, problems: &[Problem]) {
        self.approver.warn(problems);
    }

    fn quote(&self, lines: &[&str]) {
        self.approver.quote(lines);
    }

    fn verdicts(&self, proposals: &[&Proposal]) {
        self.approver.verdicts(proposals);
    }

    fn review(&self, proposals: &[&Proposal]) -> Result<(), Error> {
        self.approver.review(proposals)
    }

    fn has_answers(&self) -> bool {
        self.approver.has_answers()
    }

    fn decide(&self, _: Question) -> Result<Option<bool>, Error> {
        self.was_asked.store(true, Ordering::Relaxed);
        Ok(None)
    }
}
