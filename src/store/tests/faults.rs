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

thread_local! {
    static INJECTION: RefCell<Injection> = RefCell::default();
}

pub fn operation(name: &'static str) -> io::Result<()> {
    INJECTION.with_borrow_mut(|plan| {
        let number = plan.operations.len();
        plan.operations.push(name);
        let fails = plan.fault.is_some_and(|(at, fault)| match fault {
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
