//! Exit statuses of our own. Any other is the server's.

pub const OK: i32 = 0;
pub const FAILURE: i32 = 1;
pub const USAGE: i32 = 2;
pub const UNAPPROVED_CHANGE: i32 = 42;
pub const CANNOT_START: i32 = 127;
