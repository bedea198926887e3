//! qemu-user: Debian 13's, or on a host without apt the programs on `PATH`.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::debian::{self, PackageSet};
use super::system::{self, Package};
use super::{Installed, Status, Tool, Tools};
use crate::rootfs::Rootfs;
use crate::rootfs::apt::Dependencies;
use crate::target::Arch;
use crate::{files, process};

/// Debian 13 links these emulators statically, so they run on any host.
fn packages() -> PackageSet {
    PackageSet::new("qemu-user", debian::host(), &["qemu-user"], Dependencies::Without)
}

pub(super) fn status(tools: &Tools) -> Status {
    let from_debian = packages().status(tools);
    if !matches!(from_debian, Status::Missing { .. }) {
        return from_debian;
    }
    // A package that holds one emulator only is rare, and `program` names what it lacks.
    match Arch::ALL.into_iter().rev().filter(|arch| !arch.is_host()).find_map(on_path) {
        Some(path) => Status::Ready(system::describe(path, "--version")),
        None => Status::Missing {
            cause: "it is not on PATH, and there is no apt to fetch it".to_owned(),
            remedy: Package::QemuUser.remedy(),
        },
    }
}

pub(super) fn install(tools: &Tools) -> Result<Installed> {
    packages().install_trimmed(tools, remove_other_emulators)
}

/// They take 400 MB. The host's own CPU stays, as it stands in for that architecture's baseline.
fn remove_other_emulators(root: &Rootfs) -> Result<()> {
    let (dir, needed) = (root.path("usr/bin"), Arch::ALL.map(name));
    let mut others = files::names_in(&dir).into_iter().filter(|it| !needed.contains(it));
    others.try_for_each(|other| files::remove(&dir.join(other)))
}

/// The emulator of `arch`.
pub fn program(tools: &Tools, arch: Arch) -> Result<PathBuf> {
    let found = tools.get(Tool::QemuUser)?.path;
    if found.is_dir() {
        return Ok(found.join("usr/bin").join(name(arch)));
    }
    on_path(arch).with_context(|| {
        format!("{} is not on PATH; run `{}`", name(arch), Package::QemuUser.remedy())
    })
}

fn name(arch: Arch) -> String {
    format!("qemu-{}", arch.row().machine)
}

fn on_path(arch: Arch) -> Option<PathBuf> {
    process::which(&name(arch)).or_else(|| process::which(&format!("{}-static", name(arch))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_emulator_of_each_architecture_stays_and_no_other() {
        let dir = tempfile::tempdir().unwrap();
        let root = Rootfs { dir: dir.path().to_owned() };
        for cpu in ["aarch64", "aarch64_be", "mips", "riscv32", "riscv64", "x86_64"] {
            files::write(&root.path(&format!("usr/bin/qemu-{cpu}")), "").unwrap();
        }
        remove_other_emulators(&root).unwrap();
        let kept = files::names_in(&root.path("usr/bin"));
        assert_eq!(kept, ["qemu-aarch64", "qemu-riscv64", "qemu-x86_64"]);
    }
}
