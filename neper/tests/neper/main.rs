//! Drives the real binary over loopback, or between network namespaces that a test makes.
//!
//! With `TIERONE_NEPER_PEER` set to the folder of google/neper's built programs, `peer` also runs
//! them as the other end.

#[macro_use]
extern crate tierone_harness;

mod command_line;
mod extras;
mod failures;
mod harness;
mod io_uring;
mod loopback;
mod loss;
mod measurement;
mod open_loop;
mod peer;
mod protocol;
mod repeats;
mod sockets;

fn main() -> std::process::ExitCode {
    tierone_harness::run()
}
