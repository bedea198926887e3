//! Measurement: what each thread records, and the figures made from it afterwards.

mod histogram;
mod inference;
mod latency;
mod meter;
mod summary;

pub use inference::{Estimate, LEAST_RUNS};
pub use meter::{Counts, Meter, Progress, Record};
pub use summary::{Summary, rows};
