//! Sends every program of an unpacked tarball through the emulator, whoever starts it.
//!
//! The kernel would run a program that a script starts on the host's own CPU, or not at all.

use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;

use sys::elf::{self, Elf, Kind};
use sys::files;
use sys::process::{self, quote};

use crate::job::Job;

/// Puts a script in each program's place, and returns the launcher for `TIERONE_EXEC`.
/// The file `witness` appears when the emulator starts.
pub fn programs(job: &Job, emulator: &[PathBuf], witness: &Path) -> Result<PathBuf> {
    let emulate = format!(": >{}\nexec {}", quote(witness), process::join(emulator));
    let entry = job.program.canonicalize().ok();
    for file in files::list(&job.tarball, |_| true)? {
        if !is_program(&file) {
            continue;
        }
        // The runner starts this one under the emulator itself.
        if file.canonicalize().ok() == entry {
            files::write(witness, "")?;
            continue;
        }
        // In the same folder, so that it still finds its libraries and data.
        let name = file.file_name().unwrap_or_default().display();
        let moved = file.with_file_name(format!(".{name}.emulated"));
        fs::rename(&file, &moved)?;
        let script = format!("#!/bin/sh\n{emulate} -0 \"$0\" {} \"$@\"\n", quote(moved));
        files::write_script(&file, &script)?;
    }
    let launcher = job.scratch.join("exec");
    let pass_scripts = r#"IFS= read -r line <"$1"; case $line in '#!'*) exec "$@" ;; esac"#;
    files::write_script(&launcher, &format!("#!/bin/sh\n{pass_scripts}\n{emulate} \"$@\"\n"))?;
    Ok(launcher)
}

fn is_program(file: &Path) -> bool {
    // Some libraries, such as libcap, can also be run.
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_library = name.ends_with(".so") || name.contains(".so.");
    !is_library
        && !file.is_symlink()
        && files::is_executable(file)
        && elf::is_elf(file)
        && Elf::read(file).is_ok_and(|elf| elf.kind == Kind::Program)
}
