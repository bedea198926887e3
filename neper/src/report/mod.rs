//! What a run prints and writes.

mod compare;
mod files;
mod live;
mod output;
mod results;
mod run;
mod series;

use std::fmt::Display;
use std::io::Write;

pub use compare::compare;
pub use files::Files;
pub use live::Live;
pub use output::{Echo, Output, Value};
pub use results::{Exchanged, Measurement};
pub use series::Series;

/// The version of google/neper whose flags, output and protocol these are.
pub const INTERFACE_VERSION: &str = "1.1.0";

/// Prints a line on stdout. A reader that has left, as `head` does, is no error.
pub fn print(line: &str) {
    if let Err(error) = writeln!(std::io::stdout(), "{line}")
        && error.kind() != std::io::ErrorKind::BrokenPipe
    {
        complain(format_args!("cannot write to stdout: {error}"));
        std::process::exit(1);
    }
}

/// Prints a line on stderr.
pub fn complain(message: impl Display) {
    let _ = writeln!(std::io::stderr(), "neper: {message}");
}
