//! A network benchmark with google/neper's flags, output and wire protocol.
//!
//! `cli` makes `settings`; `session` talks to the peer through `control` and runs a `workload` on
//! each of the `engine`'s threads; `stats` measures, and `report` prints.

mod cli;
mod control;
mod engine;
mod os;
mod program;
mod report;
mod session;
mod settings;
mod socket;
mod stats;
mod units;
mod workload;

use std::process::ExitCode;

use cli::Request;
use report::Output;

const DIFFERENT: u8 = 2;

fn main() -> ExitCode {
    let (settings, flags) = match cli::parse(std::env::args_os()) {
        Ok(Request::Run { settings, flags }) => (settings, flags),
        Ok(Request::Print(text)) => {
            report::print(&text);
            return ExitCode::SUCCESS;
        }
        Ok(Request::Compare(files)) => {
            let status = |differs| ExitCode::from(if differs { DIFFERENT } else { 0 });
            return report::compare(&files).map_or_else(fail, status);
        }
        Err(error) => return fail(error),
    };
    let mut output = Output::new(&settings, flags);
    ExitCode::from(session::run(*settings, &mut output))
}

fn fail(error: anyhow::Error) -> ExitCode {
    report::complain(format_args!("{error:#}"));
    ExitCode::FAILURE
}
