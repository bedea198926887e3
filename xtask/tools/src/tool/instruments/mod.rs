//! The two small programs that measure a benchmark. zig compiles each when it is first needed.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use model::{Arch, Libc, Target};
use sys::{digest, files, process};

use crate::shelf::{Installed, Shelf};

/// The counter knows the meter's marks by their addresses, so no other program may lie there.
const METER_BASE: &str = "-Wl,--image-base=0x71e20000";

/// The program that runs a benchmark, and says what that took. For musl it is static and runs
/// anywhere, but takes ten times as long to build.
pub fn meter(shelf: &Shelf, zig: &Installed, target: Target) -> Result<PathBuf> {
    let cpu = format!("-mcpu={}", target.arch.row().zig_cpu);
    compile(shelf, zig, ("meter", include_str!("meter.c")), target, &[&cpu, METER_BASE])
}

/// The plugin that makes qemu-system count instructions.
pub fn counter(shelf: &Shelf, zig: &Installed) -> Result<PathBuf> {
    let target =
        Target { arch: Arch::host().context("QEMU cannot run on this CPU")?, libc: Libc::Gnu };
    compile(shelf, zig, ("counter", include_str!("counter.c")), target, &["-shared", "-fPIC"])
}

fn compile(
    shelf: &Shelf,
    zig: &Installed,
    (name, source): (&str, &str),
    target: Target,
    flags: &[&str],
) -> Result<PathBuf> {
    let entry = format!("{name}-{target}-{}", &digest::of_value(&(source, flags))?[..12]);
    let installed = shelf.fill(&entry, name, |dir, _| {
        let scratch = tempfile::tempdir()?;
        files::write(&scratch.path().join("source.c"), source)?;
        let floor =
            (target.libc == Libc::Gnu).then(|| format!(".{}", target.arch.row().glibc_floor));
        let mut cc = Command::new(&zig.path);
        cc.args(["cc", "-target", &(target.gnu_triple() + &floor.unwrap_or_default()), "-O2"])
            .args(flags);
        cc.arg("source.c").arg("-o").arg(dir.join(name)).current_dir(&scratch);
        cc.env("ZIG_GLOBAL_CACHE_DIR", scratch.path()).env("ZIG_LOCAL_CACHE_DIR", scratch.path());
        process::output(&cc).with_context(|| format!("cannot build the {name} of benchmarks"))?;
        Ok(zig.version.clone())
    })?;
    Ok(installed.path)
}
