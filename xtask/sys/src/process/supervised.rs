//! Long commands, whose streams duct leads to logs and pipes.

use std::ffi::OsString;
use std::io::Write;
use std::iter;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Output};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use duct::Expression;

use super::capped::CappedLog;
use super::detour::Detour;
use super::supervisor::Leash;
use super::words::describe;
use super::{log_file, short, supervisor};

/// A command that dies, with all its descendants, when Tierone does.
///
/// Servers that it leaves on success, such as a compiler cache's, live on unless it has a time limit.
pub struct Supervised {
    /// It takes any exit status, and has no stream redirected yet.
    pub expression: Expression,
    /// As a person would type it.
    pub shown: String,
}

impl Supervised {
    /// Past `limit`, it exits with [`supervisor::TIMED_OUT`].
    pub fn new(command: &Command, limit: Option<Duration>) -> Supervised {
        Supervised::with_detour(command, limit, None)
    }

    /// As [`Supervised::new`], with `detour` in force for the command's whole family.
    pub fn with_detour(
        command: &Command,
        limit: Option<Duration>,
        detour: Option<&Detour>,
    ) -> Supervised {
        let own = supervisor::arguments(Leash::Apart(limit), detour);
        // Outside our process group, the supervisor survives Ctrl-C and can clean up.
        Supervised::under(own, command).adjusted(|command| {
            command.process_group(0);
        })
    }

    /// For a command that a person works with. It can read the terminal, and gets Ctrl-C as we do.
    pub fn at_terminal(command: &Command, detour: Option<&Detour>) -> Supervised {
        Supervised::under(supervisor::arguments(Leash::Terminal, detour), command)
    }

    fn under(own: [String; 4], command: &Command) -> Supervised {
        let own = own.map(OsString::from);
        let words = iter::once(command.get_program()).chain(command.get_args());
        // Unlike the program's path, this name survives a rebuild of the program.
        let mut expression =
            duct::cmd("/proc/self/exe", own.into_iter().chain(words.map(OsString::from)));
        let withheld = short::withheld_from(command).into_iter().map(|name| (&**name, None));
        for (name, value) in command.get_envs().chain(withheld) {
            expression =
                value.map_or(expression.env_remove(name), |value| expression.env(name, value));
        }
        if let Some(dir) = command.get_current_dir() {
            expression = expression.dir(dir);
        }
        Supervised { expression: expression.unchecked(), shown: describe(command) }
    }

    /// Lets Cargo take its further jobs from `jobs`.
    pub fn sharing(self, jobs: &jobserver::Client) -> Supervised {
        let jobs = jobs.clone();
        self.adjusted(move |command| jobs.configure(command))
    }

    /// The same for Make, unless the project has a `MAKEFLAGS` of its own.
    pub fn sharing_with_make(self, jobs: &jobserver::Client) -> Supervised {
        let jobs = jobs.clone();
        self.adjusted(move |command| {
            if command.get_envs().all(|(name, value)| name != "MAKEFLAGS" || value.is_none()) {
                jobs.configure_make(command);
            }
        })
    }

    fn adjusted(self, adjust: impl Fn(&mut Command) + Send + Sync + 'static) -> Supervised {
        let expression = self.expression.before_spawn(move |command| {
            adjust(command);
            Ok(())
        });
        Supervised { expression, ..self }
    }

    /// Runs it with both its output streams in `log`.
    pub fn follow(&self, log: &mut CappedLog) -> Result<ExitStatus> {
        log.follow(&self.expression.stdin_null().stderr_to_stdout())
            .with_context(|| self.cannot_run())
    }

    /// Runs it with no input, and keeps both its output streams.
    pub fn capture(&self) -> Result<Output> {
        let captured = self.expression.stdin_null().stdout_capture().stderr_capture();
        captured.run().with_context(|| self.cannot_run())
    }

    fn cannot_run(&self) -> String {
        format!("cannot run `{}`", self.shown)
    }
}

impl From<&Command> for Supervised {
    fn from(command: &Command) -> Supervised {
        Supervised::new(command, None)
    }
}

impl From<&mut Command> for Supervised {
    fn from(command: &mut Command) -> Supervised {
        Supervised::new(command, None)
    }
}

impl From<xshell::Cmd<'_>> for Supervised {
    fn from(command: xshell::Cmd) -> Supervised {
        Supervised::new(&command.into(), None)
    }
}

/// Returns the command's standard output, trimmed.
pub fn output(command: impl Into<Supervised>) -> Result<String> {
    let command = command.into();
    let printed = short::printed(&command.shown, command.capture()?)?;
    Ok(String::from_utf8_lossy(&printed).trim_end().to_owned())
}

/// Appends both output streams to `log`.
pub fn run_logged(command: impl Into<Supervised>, log: &Path) -> Result<()> {
    let Supervised { expression, shown } = command.into();
    let expression = expression.stdout_file(log_file::open_log(log)?);
    output_logged(Supervised { expression, shown }, log).map(drop)
}

/// Appends the error stream to `log`, and returns the standard output.
pub fn output_logged(command: impl Into<Supervised>, log: &Path) -> Result<Vec<u8>> {
    let (command, mut file) = (command.into(), log_file::open_log(log)?);
    writeln!(file, "$ {}", command.shown)?;
    let done = Supervised {
        expression: command.expression.stderr_file(file),
        shown: command.shown.clone(),
    }
    .capture()?;
    if !done.status.success() {
        let cause =
            log_file::first_error(log).map(|cause| format!("{cause}\n  ")).unwrap_or_default();
        bail!(
            "{cause}`{}` failed ({})\n{}",
            command.shown,
            done.status,
            log_file::excerpt(log, None)
        );
    }
    Ok(done.stdout)
}

/// As [`run_logged`], for a command that may print without end.
pub fn run_capped(command: impl Into<Supervised>, log: &Path) -> Result<()> {
    let command = command.into();
    writeln!(log_file::open_log(log)?, "$ {}", command.shown)?;
    let mut capped = CappedLog::open(log, None)?;
    let status = command.follow(&mut capped)?;
    capped.finish()?;
    ensure!(
        status.success(),
        "`{}` failed ({status})\n{}",
        command.shown,
        log_file::log_excerpt(log)
    );
    Ok(())
}

/// Says how a supervised command ended, for a message.
pub fn describe_status(status: ExitStatus) -> String {
    const SIGILL: i32 = 4;
    match status.code() {
        Some(code) if code == 128 + SIGILL => "died of an illegal instruction (SIGILL)".to_owned(),
        Some(code @ 129..=192) => format!("died of signal {}", code - 128),
        Some(code) => format!("exited with status {code}"),
        None => format!("ended with {status}"),
    }
}
