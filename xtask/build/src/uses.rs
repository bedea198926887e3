//! The other products that a build uses, each as the folder of its own build.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use sys::{elf, files};

use crate::order::Build;

/// Their shared libraries by name. An earlier product's wins.
pub fn shared_libraries(build: Build) -> BTreeMap<String, PathBuf> {
    let dirs = build.uses.iter().rev().map(|dir| dir.join("lib"));
    let all = dirs.flat_map(|dir| {
        files::names_in(&dir).into_iter().map(move |it| (it.clone(), dir.join(it)))
    });
    all.filter(|(name, file)| name.contains(".so") && file.is_file()).collect()
}

/// Puts those that the files in `out` need into its `lib/`, as no system will have them.
pub fn ship(build: Build, out: &Path) -> Result<()> {
    if build.uses.is_empty() {
        return Ok(());
    }
    for (name, file) in elf::needed_among(&files::list(out, |_| true)?, &shared_libraries(build)) {
        let place = out.join("lib").join(name);
        if !place.exists() {
            files::copy(&file, &place)?;
        }
    }
    Ok(())
}
