//! A library with which glibc's `posix_spawn` reports a missing program even under QEMU.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use sys::{files, process};

pub(super) const LIBRARY: &str = "tierone-spawn.so";

/// Adds it to a folder for [`super::World::with_libraries`]. `compiler` is the target's.
pub fn build(libraries: &Path, mut compiler: Command) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (source, library) = (scratch.path().join("spawn.c"), libraries.join(LIBRARY));
    files::write(&source, include_str!("spawn.c"))?;
    files::create_parent(&library)?;
    compiler.args(["-std=gnu11", "-w", "-O1", "-shared", "-fPIC", "-o"]).arg(library).arg(source);
    process::output(&compiler)
        .map(drop)
        .context("cannot build the library that corrects posix_spawn")
}
