//! TODO

mod snapshots;
