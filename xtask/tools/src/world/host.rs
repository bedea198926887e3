//! Whether the host's own libraries will do for programs of its CPU.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use xshell::cmd;

use model::{GlibcVersion, Target};
use sys::elf::{self, Elf, Kind, VersionNeed};
use sys::{files, process};

static GLIBC: LazyLock<Option<GlibcVersion>> = LazyLock::new(|| {
    let shell = process::shell(".").ok()?;
    let printed = process::read(cmd!(shell, "getconf GNU_LIBC_VERSION")).ok()?;
    printed.strip_prefix("glibc ")?.parse().ok()
});

/// Whether the host can run any dynamic program for `target` that keeps to `floor`.
pub fn serves(target: Target, floor: Option<GlibcVersion>) -> bool {
    Path::new(&target.loader()).exists() && !floor.is_some_and(is_too_new)
}

fn is_too_new(glibc: GlibcVersion) -> bool {
    GLIBC.is_some_and(|ours| ours < glibc)
}

/// Whether a file at or below `path` needs a loader that the host lacks, or a newer glibc than it has.
pub fn is_too_old_for(target: Target, path: &Path) -> bool {
    let paths = files::list(path, |_| true).unwrap_or_default();
    let is_dynamic =
        |elf: Elf| elf.kind == Kind::Program && elf.interpreter == Some(target.loader());
    !serves(target, None) && of_target(target, &paths).any(is_dynamic)
        || newest_glibc(target, &paths).is_some_and(is_too_new)
}

/// The newest glibc that one of `files` needs.
pub fn newest_glibc(target: Target, files: &[PathBuf]) -> Option<GlibcVersion> {
    let glibc = |need: VersionNeed| need.version.strip_prefix("GLIBC_")?.parse().ok();
    of_target(target, files).flat_map(|elf| elf.versions).filter_map(glibc).max()
}

fn of_target(target: Target, files: &[PathBuf]) -> impl Iterator<Item = Elf> {
    let all = files.iter().filter(|it| elf::is_elf(it)).flat_map(|it| Elf::read(it));
    all.filter(move |elf| elf.machine == target.arch.row().elf_machine)
}
