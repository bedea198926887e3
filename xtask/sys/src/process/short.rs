//! Short commands, which are written with xshell and only asked a question.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};
use xshell::Shell;

use super::words::describe;
use crate::{env, files};

/// Credentials that only Tierone itself has a use for.
const SECRET_VARIABLES: [&str; 5] = [
    "GITHUB_TOKEN",
    "GH_TOKEN",
    "TIERONE_REGISTRY_PASSWORD",
    "TIERONE_SIGNING_KEY",
    "TIERONE_SIGNING_PASSWORD",
];

/// Whether no program gets this variable of ours.
pub fn is_withheld(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    // `cargo xtask` sets these for us, and a build script that watches them would run again.
    let is_cargos = ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|it| name.starts_with(it));
    is_cargos || SECRET_VARIABLES.contains(&&*name)
}

/// The variables to keep from `command`, which may set any of them itself.
pub fn withheld_from(command: &Command) -> Vec<&'static OsString> {
    let names = env::all().map(|(name, _)| name).filter(|name| is_withheld(name));
    names.filter(|name| command.get_envs().all(|(set, _)| set != *name)).collect()
}

/// A shell for `cmd!`, whose commands run in `dir`.
pub fn shell(dir: impl AsRef<Path>) -> Result<Shell> {
    let shell = Shell::new()?;
    shell.change_dir(dir);
    Ok(shell)
}

/// Runs a command with no input, and returns its standard output, trimmed.
pub fn read(command: impl Into<Command>) -> Result<String> {
    Ok(String::from_utf8_lossy(&read_bytes(command)?).trim_end().to_owned())
}

/// As [`read`], for file names and contents, which need not be text.
pub fn read_bytes(command: impl Into<Command>) -> Result<Vec<u8>> {
    let command = command.into();
    printed(&describe(&command), try_out(command)?)
}

/// Runs a command whose failure is an answer too.
pub fn try_out(command: impl Into<Command>) -> Result<Output> {
    let mut command = command.into();
    for name in withheld_from(&command) {
        command.env_remove(name);
    }
    command.output().with_context(|| format!("cannot run `{}`", describe(&command)))
}

/// What the command `shown` printed, if it succeeded.
pub fn printed(shown: &str, done: Output) -> Result<Vec<u8>> {
    let stderr = String::from_utf8_lossy(&done.stderr);
    ensure!(done.status.success(), "`{shown}` failed ({})\n{}", done.status, stderr.trim_end());
    Ok(done.stdout)
}

/// Finds a program on `PATH`.
pub fn which(name: &str) -> Option<PathBuf> {
    let path = env::path("PATH")?;
    std::env::split_paths(&path).map(|dir| dir.join(name)).find(|file| files::is_executable(file))
}
