//! What earlier releases stored in another form than today's, converted as it is read.
//!
//! Their pins, logs and indexes need nothing here, since those only lack members.

pub mod lock;
pub mod trees;
