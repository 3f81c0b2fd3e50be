//! Makes one of this thread's file operations fail.

use std::cell::RefCell;
use std::io;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// This operation fails and later ones work, as with a failed fsync.
    Once,
    /// From here on nothing can be written or created, but files can shrink and go.
    DiskFull,
    /// From here on nothing happens, clean-up included: a crash, or a folder gone read-only.
    Crash,
}

#[derive(Default)]
struct Injection {
    fault: Option<(usize, Fault)>,
    operations: Vec<&'static str>,
}

struct Interlude {
    before: &'static str,
    play: Box<dyn FnOnce()>,
}

thread_local! {
    static INJECTION: RefCell<Injection> = RefCell::default();
    static INTERLUDE: RefCell<Option<Interlude>> = RefCell::default();
}

pub fn operation(name: &'static str) -> io::Result<()> {
    if let Some(interlude) = INTERLUDE.with_borrow_mut(|it| it.take_if(|it| it.before == name)) {
        (interlude.play)();
    }
    INJECTION.with_borrow_mut(|injection| {
        let number = injection.operations.len();
        injection.operations.push(name);
        let fails = injection.fault.is_some_and(|(at, fault)| match fault {
            Fault::Once => number == at,
            Fault::DiskFull => number >= at && matches!(name, "write" | "create folder" | "create temporary"),
            Fault::Crash => number >= at,
        });
        if fails { Err(io::Error::other(format!("injected fault in {name}"))) } else { Ok(()) }
    })
}

/// Also returns the operations that `work` attempted.
pub fn with<T>(fault: Option<(usize, Fault)>, work: impl FnOnce() -> T) -> (T, Vec<&'static str>) {
    INJECTION.set(Injection { fault, operations: Vec::new() });
    (work(), INJECTION.take().operations)
}

/// Has `play`, as another process would, run just before the first such operation of `work`.
pub fn before<T>(operation: &'static str, play: impl FnOnce() + 'static, work: impl FnOnce() -> T) -> T {
    INTERLUDE.set(Some(Interlude { before: operation, play: Box::new(play) }));
    work()
}
