//! Running other programs: short calls, and long ones with a log and a supervisor.

mod capped;
pub mod supervisor;

use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};

pub use self::capped::CappedLog;
use crate::files;

/// Credentials that only Tierone itself has a use for.
const SECRET_VARIABLES: [&str; 5] = [
    "GITHUB_TOKEN",
    "GH_TOKEN",
    "TIERONE_REGISTRY_PASSWORD",
    "TIERONE_SIGNING_KEY",
    "TIERONE_SIGNING_PASSWORD",
];

/// A command with no standard input and no credentials.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::null());
    for name in SECRET_VARIABLES {
        command.env_remove(name);
    }
    // `cargo xtask` sets these for us, and a build script that watches them would run again.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|it| name.to_string_lossy().starts_with(it))
        {
            command.env_remove(name);
        }
    }
    command
}

/// A command that dies, with all its descendants, when Tierone does.
///
/// Servers that it leaves on success, such as a compiler cache's, live on.
pub fn supervised(program: impl AsRef<OsStr>) -> Command {
    under_supervisor(program.as_ref(), None)
}

/// A command that leaves no process behind, and exits [`supervisor::TIMED_OUT`] after `limit`.
pub fn time_limited(program: impl AsRef<OsStr>, limit: Duration) -> Command {
    under_supervisor(program.as_ref(), Some(limit))
}

fn under_supervisor(program: &OsStr, limit: Option<Duration>) -> Command {
    // Unlike the program's path, this name survives a rebuild of the program.
    let mut command = command("/proc/self/exe");
    command.args(supervisor::arguments(limit)).arg(program);
    // Outside our process group, the supervisor survives Ctrl-C and can clean up.
    command.process_group(0);
    command
}

/// Runs a short command and returns its standard output, trimmed.
pub fn output(command: &mut Command) -> Result<String> {
    Ok(String::from_utf8_lossy(&output_bytes(command)?).trim_end().to_owned())
}

/// As [`output`], for file names and contents, which need not be text.
pub fn output_bytes(command: &mut Command) -> Result<Vec<u8>> {
    let done = command.output().with_context(|| format!("cannot run `{}`", describe(command)))?;
    if !done.status.success() {
        let stderr = String::from_utf8_lossy(&done.stderr);
        bail!("`{}` failed ({})\n{}", describe(command), done.status, stderr.trim_end());
    }
    Ok(done.stdout)
}

/// Opens `log` for appending.
pub fn open_log(log: &Path) -> Result<File> {
    files::create_parent(log)?;
    let file = File::options().append(true).create(true).open(log);
    file.with_context(|| format!("cannot write {}", log.display()))
}

/// Runs a command with both its output streams appended to `log`.
pub fn run_logged(command: &mut Command, log: &Path) -> Result<()> {
    command.stdout(open_log(log)?);
    output_logged(command, log).map(drop)
}

/// As [`run_logged`], for a command that may print without end.
pub fn run_capped(command: &mut Command, log: &Path) -> Result<()> {
    writeln!(open_log(log)?, "$ {}", describe(command))?;
    let mut capped = CappedLog::open(log, None)?;
    let status = status_capped(command, &mut capped)?;
    capped.finish()?;
    if !status.success() {
        bail!("`{}` failed ({status})\n{}", describe(command), log_excerpt(log));
    }
    Ok(())
}

/// Runs a command with both its output streams in `log`, and returns how it ended.
pub fn status_capped(command: &mut Command, log: &mut CappedLog) -> Result<ExitStatus> {
    let (reader, writer) = std::io::pipe()?;
    let child = command.stdout(writer.try_clone()?).stderr(writer).spawn();
    // The command holds our copies of the writing end.
    command.stdout(Stdio::null()).stderr(Stdio::null());
    log.follow(&mut child.with_context(|| format!("cannot run `{}`", describe(command)))?, reader)
}

/// Runs a command with its error stream appended to `log`, and returns its standard output.
pub fn output_logged(command: &mut Command, log: &Path) -> Result<Vec<u8>> {
    let mut file = open_log(log)?;
    writeln!(file, "$ {}", describe(command))?;
    let done = command
        .stderr(file)
        .output()
        .with_context(|| format!("cannot run `{}`", describe(command)))?;
    if !done.status.success() {
        let cause = first_error(log).map(|cause| format!("{cause}\n  ")).unwrap_or_default();
        bail!("{cause}`{}` failed ({})\n{}", describe(command), done.status, excerpt(log, None));
    }
    Ok(done.stdout)
}

/// Says how a supervised command ended, for a message.
pub fn describe_status(status: ExitStatus) -> String {
    const SIGILL: i32 = 4;
    match status.code() {
        Some(code) if code == 128 + SIGILL => {
            "died of an illegal instruction (SIGILL): it needs more than the baseline CPU"
                .to_owned()
        }
        Some(code @ 129..=192) => format!("died of signal {}", code - 128),
        Some(code) => format!("exited with status {code}"),
        None => format!("ended with {status}"),
    }
}

/// The command as a person would type it.
pub fn describe(command: &Command) -> String {
    let words: Vec<_> = [command.get_program()].into_iter().chain(command.get_args()).collect();
    let supervised = words.get(1).is_some_and(|word| *word == supervisor::VERB);
    join(&words[if supervised { 1 + supervisor::ARGUMENT_COUNT } else { 0 }..])
}

/// Quotes one word for a POSIX shell.
pub fn quote(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    if !word.is_empty()
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-+=/.,:@".contains(c))
    {
        return word.into_owned();
    }
    shlex::Quoter::new().allow_nul(true).quote(&word).unwrap_or_default().into_owned()
}

pub fn join(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// The last lines of a log, however large it is.
pub fn last_lines(log: &Path, count: usize) -> Vec<String> {
    let mut end = Vec::new();
    if let Ok(mut file) = File::open(log) {
        let _ = file.seek(SeekFrom::End(-8192));
        let _ = file.take(8192).read_to_end(&mut end);
    }
    let text = String::from_utf8_lossy(&end);
    let lines: Vec<&str> = text.trim_end().lines().collect();
    lines[lines.len().saturating_sub(count)..].iter().map(|line| (*line).to_owned()).collect()
}

/// The end of a log, its first error and where the rest is, for an error message.
pub fn log_excerpt(log: &Path) -> String {
    excerpt(log, first_error(log))
}

fn excerpt(log: &Path, cause: Option<String>) -> String {
    let mut lines = last_lines(log, 25);
    if let Some(cause) = cause.filter(|cause| !lines.contains(cause)) {
        lines.splice(..0, [cause, "…".to_owned()]);
    }
    let lines: String = lines.iter().map(|line| format!("  | {line}\n")).collect();
    format!("{lines}  log: {}", log.display())
}

/// A compiler's later errors mostly follow from this one.
fn first_error(log: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(log).ok()?.take(4 << 20).read_to_end(&mut start).ok()?;
    let is_error = |line: &&str| line.starts_with("error") || line.contains(" error: ");
    String::from_utf8_lossy(&start)
        .lines()
        .filter(|line| line.len() < 1000)
        .find(is_error)
        .map(str::to_owned)
}

/// Finds a program on `PATH`.
pub fn which(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    env::split_paths(&path).map(|dir| dir.join(name)).find(|file| files::is_executable(file))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_word_survives_the_shell() {
        let mut random = fastrand::Rng::with_seed(1);
        let letters: Vec<char> = "a /'\"$`\\*;&|<>(){}~#!=\n\té".chars().collect();
        let words: Vec<String> = (0..300)
            .map(|_| {
                (0..random.usize(..8)).map(|_| letters[random.usize(..letters.len())]).collect()
            })
            .collect();
        let script = format!("printf '%s\\0' {}", join(&words));
        let printed = command("sh").args(["-c", &script]).output().unwrap().stdout;
        assert_eq!(String::from_utf8(printed).unwrap(), words.join("\0") + "\0");
    }

    #[test]
    fn an_excerpt_keeps_the_first_error() {
        let log = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(
            &log,
            format!("a.h:1: error: cause\n{}", "a.c:2: error: effect\n".repeat(99)),
        )
        .unwrap();
        assert!(log_excerpt(log.path()).starts_with("  | a.h:1: error: cause\n  | …\n"));
    }

    #[test]
    fn a_description_leaves_out_the_supervisor() {
        assert_eq!(describe(supervised("make").arg("a b")), "make 'a b'");
    }
}
