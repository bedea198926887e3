//! Measures a benchmark: its time on hardware, and otherwise its instructions.

mod count;
mod time;
mod trial;
pub mod words;

pub use self::count::{Block, Counter, Counts, PAGE, page_digest};
pub use self::time::{hardware_for, time};
pub use self::trial::{Measured, Trial};
