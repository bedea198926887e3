//! A root with a few more files, made of links.

use std::path::{Path, PathBuf};

use anyhow::Result;

use sys::files;

/// Makes `view` show `root`, and each of `more` at its place below it.
pub fn write(root: &Path, view: &Path, more: &[(PathBuf, PathBuf)]) -> Result<()> {
    files::remove(view)?;
    for (place, file) in more {
        files::symlink(file, &view.join(place))?;
    }
    for dir in more.iter().flat_map(|(place, _)| place.ancestors().skip(1)) {
        for name in files::names_in(&root.join(dir)) {
            let link = view.join(dir).join(&name);
            if link.symlink_metadata().is_err() {
                files::symlink(&root.join(dir).join(name), &link)?;
            }
        }
    }
    Ok(())
}
