//! Keeps the output folder out of git.

use std::io::Write;
use std::path::Path;

use anyhow::{Result, ensure};
use fs_err as fs;
use xshell::cmd;

use ship::dist;
use sys::{Git, files, process};

pub const FILE_NAME: &str = ".gitignore";
const PATTERN: &str = "/dist/";

/// Adds `dist/` to the `.gitignore` in `root`, unless git ignores it or it has files of the project's.
/// Returns whether it did.
pub fn add_output(root: &Path) -> Result<bool> {
    let path = root.join(FILE_NAME);
    let old = fs::read(&path).unwrap_or_default();
    let text = String::from_utf8_lossy(&old);
    let text = text.trim_start_matches('\u{feff}');
    let is_listed = || text.lines().any(|line| line.trim_end().trim_matches('/') == "dist");
    let is_shared = !files::beside_release(&root.join(files::RELEASE_FOLDER)).is_empty();
    if is_shared || git_ignores_output(root).unwrap_or_else(is_listed) {
        return Ok(false);
    }
    ensure!(!path.is_symlink(), "{FILE_NAME} is a link, which git does not follow");
    ensure!(!old.contains(&0), "{FILE_NAME} is not in UTF-8, so git cannot read it");
    let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let start = if text.is_empty() || text.ends_with('\n') { "" } else { end };
    let file = fs::File::options().append(true).create(true).open(&path);
    file.and_then(|mut file| file.write_all(format!("{start}{PATTERN}{end}").as_bytes()))?;
    Ok(true)
}

/// There is no answer outside a repository.
fn git_ignores_output(root: &Path) -> Option<bool> {
    let (git, file) = (Git::of(root).ok()?, dist::CHECKSUMS);
    let status = process::try_out(cmd!(git, "check-ignore --quiet --no-index dist/{file}"))
        .ok()?
        .status
        .code()?;
    (status <= 1).then_some(status == 0)
}
