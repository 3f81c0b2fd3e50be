//! The gate and the server's life together, between simulated peers and under virtual time.

mod endings;
mod generated;
mod peers;
mod simulation;
