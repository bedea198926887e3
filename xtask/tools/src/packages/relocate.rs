//! Makes the programs of unpacked Debian packages run from where they lie, with their own glibc.
//!
//! The host's may be older, and a variable such as `LD_LIBRARY_PATH` would reach its programs too.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use model::{Libc, Target};
use sys::elf::{self, Elf};
use sys::{files, process};

use super::debian;
use crate::rootfs::Rootfs;

/// The package that a root needs for [`programs`].
pub const PATCHER: &str = "patchelf";

pub fn host() -> Target {
    Target { arch: debian::host(), libc: Libc::Gnu }
}

pub fn programs(root: &Rootfs) -> Result<()> {
    let (host, patcher) = (host(), root.dir.with_file_name(PATCHER));
    let usual = [format!("/usr/lib/{}", host.gnu_triple()), "/usr/lib".to_owned()];
    // It cannot change itself while it runs.
    files::copy(&root.path("usr/bin").join(PATCHER), &patcher)?;
    for file in files::list(&root.path("usr"), |_| true)? {
        let is_file = !file.is_symlink() && elf::is_elf(&file);
        let found = is_file.then(|| Elf::read(&file).ok()).flatten();
        let Some(elf) = found.filter(|elf| elf.machine == host.arch.row().elf_machine) else {
            continue;
        };
        let patch = |arguments: &[PathBuf]| {
            let loader = root.own_loader(host.arch);
            let mut command = Command::new(&loader[0]);
            command.args(&loader[1..]).arg(&patcher).args(arguments).arg(&file);
            process::read(command).with_context(|| format!("cannot relocate {}", file.display()))
        };
        // Some libraries, glibc among them, name a loader too.
        let is_library = file.file_name().is_some_and(|it| it.to_string_lossy().contains(".so"));
        let is_program = elf.interpreter.is_some() && !is_library;
        // A program's RPATH also serves all the libraries that it loads, unless they have their own.
        if is_program || elf.search_path.is_some() {
            let own = elf.search_path.iter().flat_map(|it| it.split(':'));
            let dirs = own.chain(usual.iter().map(String::as_str));
            let dirs =
                dirs.map(|dir| if dir.starts_with('/') { root.path(dir) } else { dir.into() });
            let dirs = std::env::join_paths(dirs).context(
                "the tool cache has a `:` in its path; set XDG_CACHE_HOME to a folder without one",
            )?;
            patch(&["--force-rpath".into(), "--set-rpath".into(), dirs.into()])?;
        }
        // Given both changes at once, patchelf breaks programs that have a fixed address.
        if is_program {
            patch(&["--set-interpreter".into(), root.path(&host.loader())])?;
        }
    }
    files::remove(&patcher)
}
