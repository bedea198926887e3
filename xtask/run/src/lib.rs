//! Runs checks on a target: on this machine, under QEMU or on a board.
//!
//! It knows no configuration and no build.

#![deny(clippy::print_stdout, clippy::print_stderr)]

pub mod baseline;
mod bench;
pub mod bundle;
pub mod diagnosis;
mod fleet;
pub mod grid;
mod job;
mod machine;
pub mod measure;
pub mod results;
pub mod runner;
mod subject;
mod suite;
mod syscalls;
mod verdict;

pub use self::bench::Bench;
pub use self::fleet::Fleet;
pub use self::job::{Breakdown, Finished, Job};
pub use self::machine::Machine;
pub use self::subject::Subject;
pub use self::verdict::{Checked, Verdict};

/// For building the program for boards where no checkout is at hand.
pub const SOURCE: model::CrateSource =
    (include_str!("../Cargo.toml"), include_dir::include_dir!("$CARGO_MANIFEST_DIR/src"));
