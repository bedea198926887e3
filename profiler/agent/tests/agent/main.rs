//! Runs the agent in real JVMs. `TIERONE_AGENT` names a library to test in place of a new build.

#[macro_use]
extern crate tierone_harness;

/// The rig of the default JDK. Without one, the test says so and ends.
macro_rules! rig {
    () => {
        match crate::support::default_rig() {
            Some(rig) => rig,
            None => return tierone_harness::lacks("a JDK in TIERONE_JAVA or on the path"),
        }
    };
}

mod commands;
mod engines;
mod events;
mod features;
mod handler;
mod jfr;
mod rig;
mod safety;
mod soak;
mod support;
mod surroundings;

fn main() -> std::process::ExitCode {
    tierone_harness::run()
}
