//! Turns the name of a perf event into a descriptor that samples one thread.
//!
//! The agent opens events for itself. Where it may not, `asprof` opens them and hands them over by
//! [`transfer`]. This crate knows no JVM, no symbols and no signals.

mod counters;
mod event;
mod open;
mod pmu;
mod probe;
pub mod transfer;

pub use counters::{Counter, NAMED};
pub use event::{Access, Event, Place, Site};
pub use open::{Process, Request};
pub use pmu::forms;
