//! qemu-user: Debian 13's, or on a host without apt the programs on `PATH`.

use std::path::PathBuf;

use anyhow::{Context, Result};

use model::Arch;
use sys::{files, process};

use crate::packages::apt::Dependencies;
use crate::packages::debian::{self, PackageSet};
use crate::packages::system::{self, Package};
use crate::rootfs::Rootfs;
use crate::shelf::{Installed, Shelf, Status};

/// Debian 13 links these emulators statically, so they run on any host.
fn packages() -> PackageSet {
    // An entry that was trimmed to fewer architectures must not pass for this one.
    let name = format!("qemu-user-for-{}", Arch::all().count());
    PackageSet::new(&name, debian::host(), &["qemu-user"], Dependencies::Without)
}

pub fn status(shelf: &Shelf) -> Status {
    let from_debian = packages().status(shelf);
    if !matches!(from_debian, Status::Missing { .. }) {
        return from_debian;
    }
    // A package that holds one emulator only is rare, and `program` names what it lacks.
    match Arch::usual().filter(|arch| !arch.is_host()).filter_map(on_path).last() {
        Some(path) => Status::Ready(system::describe(path, "--version")),
        None => Status::Missing {
            cause: "it is not on PATH, and there is no apt to fetch it".to_owned(),
            remedy: Package::QemuUser.remedy(),
        },
    }
}

pub fn install(shelf: &Shelf) -> Result<Installed> {
    packages().install_trimmed(shelf, remove_other_emulators)
}

/// They take 400 MB. The host's own CPU stays, as it stands in for that architecture's baseline.
fn remove_other_emulators(root: &Rootfs) -> Result<()> {
    let (dir, needed) = (root.path("usr/bin"), Vec::from_iter(Arch::all().map(name)));
    let mut others = files::names_in(&dir).into_iter().filter(|it| !needed.contains(it));
    others.try_for_each(|other| files::remove(&dir.join(other)))
}

/// The emulator of `arch`.
pub fn program(installed: Installed, arch: Arch) -> Result<PathBuf> {
    let found = installed.path;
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
