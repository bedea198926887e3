//! Calls to git, and checkouts of other repositories.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::cache::Cache;
use crate::{files, process};

/// Git sets these for its hooks, and they would turn any call toward that repository.
pub const LOCATING_VARIABLES: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
];
/// Few enough for any limit on a command's length.
pub const PATHS_PER_CALL: usize = 200;

/// Git for the repository of `dir`, which sees each object as it is stored.
pub fn command(dir: &Path) -> Command {
    aim(process::command("git"), dir)
}

/// Like [`command`], but without the user's and the system's settings.
pub fn unconfigured(dir: &Path) -> Command {
    let mut git = command(dir);
    git.args(["-c", "core.attributesFile=/dev/null"])
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .env("GIT_ATTR_NOSYSTEM", "1")
        .env_remove("GIT_CONFIG_COUNT")
        .env_remove("GIT_CONFIG_PARAMETERS");
    git
}

fn aim(mut git: Command, dir: &Path) -> Command {
    for name in LOCATING_VARIABLES {
        git.env_remove(name);
    }
    git.args(["--no-replace-objects", "-c", "core.fsmonitor=false"]).current_dir(dir);
    git
}

/// Runs a command that writes a checkout in `dir`, and may take long.
fn work(dir: &Path, args: &[&str]) -> Result<()> {
    let mut git = aim(process::supervised("git"), dir);
    // The user's choice of line endings must not reach the build.
    git.args(["-c", "core.autocrlf=false"]).args(args).env("GIT_TERMINAL_PROMPT", "0");
    process::output(&mut git).map(drop)
}

/// Checks out `commit` of the repository in `top` as the folder `to`.
pub fn clone_at(top: &Path, commit: &str, to: &Path) -> Result<()> {
    ensure!(
        commit.bytes().all(|byte| byte.is_ascii_hexdigit()),
        "the manifest's commit `{commit}` is no commit id"
    );
    files::create_dir(to)?;
    work(to, &["clone", "--quiet", "--shared", "--no-checkout", &top.to_string_lossy(), "."])?;
    work(to, &["checkout", "--quiet", commit])
        .with_context(|| format!("the release is of commit {commit}; fetch it first"))?;
    work(to, &["submodule", "--quiet", "update", "--init", "--recursive"])
}

/// A checkout of `commit` in the cache. Its id vouches for the content, so the URL is no part of the key.
pub fn checkout(cache: &Cache, url: &str, commit: &str) -> Result<PathBuf> {
    let entry = cache.ensure(&format!("git-tagged-{commit}"), |entry| {
        let git = |args: &[&str]| work(&entry.join("source"), args);
        files::create_dir(&entry.join("source"))?;
        git(&[
            "init",
            "--quiet",
            if commit.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" },
        ])?;
        git(&["remote", "add", "--", "origin", url])?;
        // `git describe` needs the history and the tags, but no old file.
        git(&["fetch", "--quiet", "--tags", "--filter=blob:none", "origin"])?;
        // A commit on no branch has to be asked for.
        git(&["merge-base", commit, commit])
            .or_else(|_| git(&["fetch", "--quiet", "origin", commit]))?;
        git(&["checkout", "--quiet", "--detach", commit])?;
        git(&["submodule", "--quiet", "update", "--init", "--recursive"])
    });
    Ok(entry
        .with_context(|| {
            format!("cannot fetch commit {commit}; check `git` and `commit` in matrix.toml")
        })?
        .join("source"))
}
