//! Clients' config files: where they are, which servers they hold, and how to edit them byte for byte.

mod allowlist;
mod editor;
mod entry;
mod error;
mod file;
mod filled;
pub mod history;
mod lists;
mod locate;
mod location;
mod names;
mod namesake;
mod obstacle;
mod own_binary;
mod plan;
mod plugins;
mod remote;
pub mod repository;
mod runner_settings;
mod sandboxing;
mod save;
pub mod secrets;
mod splice;
mod survey;
mod syntax;
mod table;
mod undo;
mod unwrapping;
mod wrapper;
mod wrapping;

pub use self::entry::{Entry, Extent, Transport};
pub use self::error::ConfigError;
pub use self::file::{Config, Doubt};
pub use self::filled::FilledEntry;
pub use self::locate::{Machine, all_locations, named_locations, user_locations};
pub use self::location::{Location, Owner};
pub use self::names::{Names, slug};
pub use self::namesake::{Import, Namesake};
pub use self::own_binary::{OwnBinary, is_stale_copy};
pub use self::plan::{Edited, Step, Wrapped};
pub use self::plugins::copy::{COPY_VARIABLE, plugin_of_copy};
pub use self::remote::HEADER_VARIABLE;
pub use self::runner_settings::require_visible_settings;
pub use self::save::replace_keeping_backup;
pub use self::survey::{Part, Remedy, Survey};
pub use self::unwrapping::unwrap_all;
pub use self::wrapper::{Wrapper, grants_showing, header_from_variable, lock_path, missing_grants};
pub use self::wrapping::{Home, Wrapping};

#[cfg(test)]
mod tests;
