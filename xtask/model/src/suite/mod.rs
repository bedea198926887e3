//! A project's own tests.

mod lines;
mod portable;
mod settings;

pub use self::lines::{RESULT_LINES, read};
pub use self::portable::{Expectations, Portable, Shard, Test};
pub use self::settings::{EMULATION_FACTOR, RAN_NOTHING, Ran, Suite, fault, patience};
