//! Benchmarks: what to measure, what was measured, and whether two measurements differ.

mod compare;
mod record;
mod settings;
mod statistics;

pub use self::compare::{Change, Comparison, Growth};
pub use self::record::{Function, Hardware, Record, Results, SCHEMA, Skip, metric};
pub use self::settings::{Benchmark, Better, Figure, Method};
pub use self::statistics::{FEWEST_REPEATS, Interval};
