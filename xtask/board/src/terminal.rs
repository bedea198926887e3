//! What a program says, and how it ends. The libraries only log, and nothing else prints.

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};

use model::Mistake;
use model::manifest::Manifest;
use run::grid::Grid;
use sys::process::supervisor;
use sys::{Cache, env};

/// Writes a result to standard output. A reader that has left, such as `head`, is no error.
pub fn print(text: impl AsRef<str>) {
    let _ = std::io::stdout().write_all(text.as_ref().as_bytes());
}

/// What the user types to run this program.
pub fn own_name() -> &'static str {
    let run_by_cargo = env::text("CARGO_PKG_NAME") == Some("tierone");
    if run_by_cargo { "cargo xtask" } else { "tierone" }
}

/// In one write, so that lines of several threads do not mix.
pub fn write_line(line: &str) {
    drop(std::io::stderr().write_all(format!("{line}\n").as_bytes()));
}

/// The whole of a program whose verbs `run` carries out.
pub fn main(run: impl FnOnce() -> Result<()>) -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    if arguments.get(1).is_some_and(|verb| verb == supervisor::VERB) {
        let status =
            supervisor::supervise(&arguments[2..]).inspect_err(|error| eprintln!("{error:#}"));
        std::process::exit(status.unwrap_or(supervisor::CANNOT_RUN));
    }
    log::set_logger(&Notices).expect("it is set only here");
    log::set_max_level(log::LevelFilter::Info);
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(if error.is::<Mistake>() { 2 } else { 1 })
        }
    }
}

struct Notices;

impl log::Log for Notices {
    /// Other people's crates log too.
    fn enabled(&self, about: &log::Metadata) -> bool {
        about.target().starts_with("tierone")
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata()) {
            let label = if record.level() == log::Level::Warn { "warning: " } else { "" };
            write_line(&format!("{label}{}", record.args()));
        }
    }

    fn flush(&self) {}
}

/// Ends a run with the story of each failure and then the grid.
pub fn conclude(manifest: &Manifest, errors: &[String]) -> Result<()> {
    for error in errors {
        eprintln!("\n{error}");
    }
    eprintln!();
    print(Grid::of(manifest).text());
    match errors.len() {
        0 => Ok(()),
        1 => bail!("a step failed; see above"),
        count => bail!("{count} steps failed; see above"),
    }
}

/// For a verb that fills the tool cache. It looks only after a failure, as a run that has nothing to
/// add does well with a read-only cache.
pub fn blame_cache(error: anyhow::Error) -> anyhow::Error {
    match Cache::locate().ok().and_then(|it| it.obstacle()) {
        Some(obstacle) if !error.is::<Mistake>() => anyhow!("{obstacle}\n{error:#}"),
        _ => error,
    }
}
