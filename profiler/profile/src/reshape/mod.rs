//! Changes to a whole profile, made before it is written.

mod classify;
mod coarsen;

pub use classify::classify;
pub use coarsen::coarsen;
