//! The evidence for a security reviewer, as JSON and as a page.

mod checks;
pub mod html;
mod markup;
pub mod merge;
pub mod pack;
mod statements;

pub use self::merge::merge;
