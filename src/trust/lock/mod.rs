//! The team's lock: what each server may tell the model, how it is launched, and which code it runs.

mod code;
mod entry;
mod error;
mod file;
mod local_files;
mod locked;
pub mod old_formats;
mod setup;
mod sources;
mod spelling;
mod stored;
mod unlabelled;

pub use self::code::{Code, Resolving, Site};
pub use self::entry::Seat;
pub use self::error::{LOCK_AGAIN, LockError};
pub use self::file::{LOCK_FILE, Lock, trees_folder};
pub use self::locked::{Locked, Shown, marks_on};
pub use self::setup::{InProject, Setup};
pub use self::spelling::{HIDDEN, Spelling};
pub use self::unlabelled::may_hold_secret;

type Result<T> = std::result::Result<T, LockError>;
