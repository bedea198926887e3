//! Links to what lies around the project, so that `../` leads out of the snapshot as an absolute
//! path does. What a compiler reads through them is in its build's key.

use std::path::Path;

use anyhow::Result;
use fs_err as fs;

use sys::files;

use super::paths::place;

/// Tools search every folder above for these, and must find only what the snapshot has copied.
const SEARCHED: [&str; 5] =
    [".git", ".cargo", "Cargo.toml", "rust-toolchain", "rust-toolchain.toml"];
/// A fuller folder, such as a busy `/tmp`, would slow every run.
const FOLDER_LIMIT: usize = 1000;

/// Whether the link at `path`, below `root`, is one of these.
pub fn is_link(root: &Path, top: &Path, path: &Path) -> bool {
    let is_beside = |to: &Path| to.parent().is_some_and(|dir| top != dir && top.starts_with(dir));
    fs::read_link(path).is_ok_and(|to| is_beside(&to) && place(root, &to) == path)
}

/// Links each neighbour of the folders above `top` that the copy in `root` lacks.
pub fn link(root: &Path, top: &Path) -> Result<()> {
    for dir in top.ancestors().skip(1) {
        let entries = fs::read_dir(dir).into_iter().flatten().flatten();
        let entries: Vec<_> = entries.take(FOLDER_LIMIT + 1).collect();
        if entries.len() > FOLDER_LIMIT {
            continue;
        }
        for (name, path) in entries.iter().map(|entry| (entry.file_name(), entry.path())) {
            let link = place(root, &path);
            if !SEARCHED.iter().any(|it| name == *it) && link.symlink_metadata().is_err() {
                files::symlink(&path, &link)?;
            }
        }
    }
    Ok(())
}
