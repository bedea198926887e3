//! Runs a project's own tests where they were built, or packs them for another machine.

mod archive;

use std::io::Write;
use std::iter;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;

use model::suite::Test;
use sys::process::{self, CappedLog, Supervised, supervisor};

pub use self::archive::{ARCHIVE, LIBRARIES, Listed, pack};

/// Runs a suite's command with its output in `log`. Returns what [`model::suite::Ran::succeeded`] holds.
pub fn execute(command: Supervised, limit: Duration, log: &Path) -> Result<Option<bool>> {
    writeln!(process::open_log(log)?, "$ {}", command.shown)?;
    let (mut capped, started) = (CappedLog::open(log, None)?, Instant::now());
    let status = command.follow(&mut capped)?;
    capped.finish()?;
    let timed_out = status.code() == Some(supervisor::TIMED_OUT) && started.elapsed() >= limit;
    Ok((!timed_out).then_some(status.success()))
}

/// As [`execute`], with the standard output whole in the file `results`.
pub fn execute_into(
    mut command: Supervised,
    limit: Duration,
    results: &Path,
    log: &Path,
) -> Result<Option<bool>> {
    command.expression = command.expression.stdout_path(results);
    execute(command, limit, log)
}

/// A command that is many tests, named by its program and its last word.
pub fn as_test(command: &Command) -> Test {
    let words = iter::once(command.get_program()).chain(command.get_args());
    let run = Vec::from_iter(words.map(|word| word.display().to_string()));
    let ends = run.first().into_iter().chain(run[1..].last());
    Test {
        name: Vec::from_iter(ends.filter_map(|word| word.rsplit('/').next())).join(" "),
        dir: command.get_current_dir().unwrap_or(Path::new(".")).display().to_string(),
        run,
        ..Test::default()
    }
}
