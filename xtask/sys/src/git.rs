//! Every call to git goes through here, so that none is turned toward another repository.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fs_err as fs;
use xshell::{Cmd, Shell, cmd};

use crate::cache::Cache;
use crate::process;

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

/// Git for the repository of one folder, which sees each object as it is stored.
/// `cmd!(git, "log -1")` makes a command of it.
pub struct Git {
    shell: Shell,
    /// Whether the user's and the system's settings apply.
    configured: bool,
}

impl Git {
    pub fn of(dir: &Path) -> Result<Git> {
        Ok(Git { shell: process::shell(dir)?, configured: true })
    }

    pub fn unconfigured(dir: &Path) -> Result<Git> {
        Ok(Git { configured: false, ..Git::of(dir)? })
    }

    pub fn cmd(&self, verb: &str) -> Cmd<'_> {
        let mut git = cmd!(self.shell, "git --no-replace-objects -c core.fsmonitor=false");
        for name in LOCATING_VARIABLES {
            git = git.env_remove(name);
        }
        if !self.configured {
            git = git
                .args(["-c", "core.attributesFile=/dev/null"])
                .env("GIT_CONFIG_GLOBAL", "/dev/null")
                .env("GIT_CONFIG_NOSYSTEM", "1")
                .env("GIT_ATTR_NOSYSTEM", "1")
                .env_remove("GIT_CONFIG_COUNT")
                .env_remove("GIT_CONFIG_PARAMETERS");
        }
        git.arg(verb)
    }
}

/// Runs a command that writes a checkout in `dir`, and may take long.
fn work(dir: &Path, args: &[&str]) -> Result<()> {
    let git = Git::of(dir)?;
    // The user's choice of line endings must not reach the build.
    process::output(cmd!(git, "-c core.autocrlf=false {args...}").env("GIT_TERMINAL_PROMPT", "0"))
        .map(drop)
}

/// Checks out `commit` of the repository in `top` as the folder `to`.
pub fn clone_at(top: &Path, commit: &str, to: &Path) -> Result<()> {
    ensure!(
        commit.bytes().all(|byte| byte.is_ascii_hexdigit()),
        "the manifest's commit `{commit}` is no commit id"
    );
    fs::create_dir_all(to)?;
    work(to, &["clone", "--quiet", "--shared", "--no-checkout", &top.to_string_lossy(), "."])?;
    work(to, &["checkout", "--quiet", commit])
        .with_context(|| format!("the release is of commit {commit}; fetch it first"))?;
    work(to, &["submodule", "--quiet", "update", "--init", "--recursive"])
}

/// A checkout of `commit` in the cache. Its id vouches for the content, so the URL is no part of the key.
pub fn checkout(cache: &Cache, url: &str, commit: &str) -> Result<PathBuf> {
    let entry = cache.ensure(&format!("git-tagged-{commit}"), |entry| {
        let git = |args: &[&str]| work(&entry.join("source"), args);
        fs::create_dir_all(entry.join("source"))?;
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
