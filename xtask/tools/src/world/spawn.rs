//! A library with which glibc's `posix_spawn` reports a missing program even under QEMU.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use fs_err as fs;

use model::Target;
use sys::{files, process};

pub(super) const LIBRARY: &str = "tierone-spawn.so";
/// The loader asks whether its list exists, which QEMU leaves to the host, and then opens it in the
/// root. So a copy of the loader gets the name of a file that hosts have, and that no test reads.
const USUAL_LIST: &str = "/etc/ld.so.preload\0";
const LIST: &str = "etc/ld.so.conf";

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

/// Writes files into `dir`, and returns them by their places in a root like `root` whose programs
/// load the library from `folder`. Unlike `LD_PRELOAD`, that reaches no program of the host and
/// outlasts a cleared environment.
pub(super) fn preload(
    target: Target,
    root: &Path,
    folder: &Path,
    dir: &Path,
) -> Result<[(PathBuf, PathBuf); 2]> {
    let (list, loader) = (dir.join("preload"), dir.join("loader"));
    files::write(&list, format!("/{}\n", folder.join(LIBRARY).display()))?;
    let place = PathBuf::from(target.loader().trim_start_matches('/'));
    let mut bytes = fs::read(root.join(&place))?;
    if let Some(at) = memchr::memmem::find(&bytes, USUAL_LIST.as_bytes()) {
        bytes[at..][..USUAL_LIST.len()].copy_from_slice(format!("/{LIST:\0<18}").as_bytes());
    }
    files::write_with(&loader, 0o755, |file| Ok(file.write_all(&bytes)?))?;
    Ok([(LIST.into(), list), (place, loader)])
}
