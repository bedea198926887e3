//! `asprof`: loads the profiler into a running JVM and tells it what to do.

/// Writes a line to stderr. A terminal that has gone away must not cost the profile.
macro_rules! say {
    ($($text:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), $($text)*);
    }};
}

mod args;
mod destination;
mod ebpf;
mod fdtransfer;
mod interrupt;
mod jvm;
mod library;
mod session;
mod wait;

use std::fmt;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use args::Command;

/// The exit status for options that the agent refuses.
const BAD_OPTIONS: u8 = 100;
/// The exit status for a command that the JVM took, but that failed.
const COMMAND_FAILED: u8 = 200;

/// An error whose exit status is not 1.
#[derive(Debug)]
struct Failure {
    status: u8,
    message: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

fn main() -> ExitCode {
    let Err(error) = run() else {
        return ExitCode::SUCCESS;
    };
    let cause = error.downcast_ref::<io::Error>();
    if cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    say!("{error:#}");
    let failure = error.downcast_ref::<Failure>();
    ExitCode::from(failure.map_or(1, |failure| failure.status))
}

fn run() -> Result<()> {
    let version = option_env!("TIERONE_VERSION").unwrap_or(env!("CARGO_PKG_VERSION"));
    let mut out = io::stdout();
    match args::parse()? {
        Command::Help => out.write_all(args::HELP.as_bytes())?,
        Command::Version => writeln!(out, "Tierone profiler {version}")?,
        Command::Profile(request) => session::run(&request)?,
        Command::Outside(request) => ebpf::run(&request)?,
        Command::Attach { target, command, arguments } => {
            session::pass_through(&target, &command, &arguments)?
        }
    }
    Ok(())
}
