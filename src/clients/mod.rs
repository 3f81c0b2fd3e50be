//! Clients' config files: where they are, which servers they hold, and how to edit them byte for byte.

mod entry;
mod error;
mod file;
pub mod history;
mod locate;
mod names;
mod plan;
mod remote;
mod save;
pub mod secrets;
mod splice;
mod syntax;
mod table;
mod undo;
pub mod variables;
mod wrapper;

pub use self::entry::{Entry, Transport};
pub use self::error::ConfigError;
pub use self::file::Config;
pub use self::locate::{Location, all_locations, is_same_file, user_locations};
pub use self::names::{Names, slug};
pub use self::plan::{Edited, Home, Step, Wrapping, unwrap_all};
pub use self::remote::HEADER_VARIABLE;
pub use self::save::replace_keeping_backup;
pub use self::wrapper::{Wrapper, header_from_variable, lock_path, missing_grants, own_path};

#[cfg(test)]
mod tests;
