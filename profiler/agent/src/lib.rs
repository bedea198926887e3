//! The profiler's agent, which the JVM loads at its start or on attach.
//!
//! `entry` → `session` → `sources`, `output` → `record` → `jvm` → `sys`: a module uses only those
//! after it. `sources` decide when to sample. `record` walks the stack and counts it, inside a
//! signal handler if need be. `output` names the frames and writes files, and `session` runs the
//! user's commands over all of them.

// The library's file name, libasyncProfiler.so, is part of the interface.
#![allow(non_snake_case)]

#[cfg(test)]
#[macro_use]
extern crate tierone_harness;

mod entry;
mod jvm;
mod output;
mod record;
mod session;
mod sources;
mod sys;

const VERSION: &str = match option_env!("TIERONE_VERSION") {
    Some(version) => version,
    None => env!("CARGO_PKG_VERSION"),
};

#[cfg(test)]
fn main() -> std::process::ExitCode {
    tierone_harness::run()
}
