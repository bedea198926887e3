//! Debian 13's GCC and binutils for one architecture. The C library is among the target's packages.

use std::path::{Path, PathBuf};

use anyhow::Result;

use model::{Arch, Libc, Target};
use sys::files;

use crate::packages::root::{self, PackageRoot};
use crate::packages::{debian, relocate};
use crate::shelf::{Installed, Shelf};

pub const MAJOR: &str = "14";

fn triple(arch: Arch) -> String {
    Target { arch, libc: Libc::Gnu }.gnu_triple()
}

fn package(arch: Arch) -> String {
    format!("g++-{MAJOR}-{}", triple(arch).replace('_', "-"))
}

pub fn packages(arch: Arch) -> PackageRoot {
    let names = [package(arch), relocate::PATCHER.to_owned()];
    PackageRoot::new(&format!("gcc-{arch}-on"), debian::host(), names, root::is_of_libc)
}

pub fn install(shelf: &Shelf, arch: Arch) -> Result<Installed> {
    packages(arch).get(shelf, |root, _| {
        files::remove(&compiler(&root.dir, arch, "lto-dump"))?;
        relocate::programs(root)?;
        // GCC looks here before it tries PATH. Only the cross packages fill the folder.
        for name in ["ar", "as", "ld", "ld.bfd", "nm", "objcopy", "ranlib", "strip"] {
            let link = root.path(&format!("usr/{}/bin/{name}", triple(arch)));
            if !link.exists() {
                files::symlink(format!("../../bin/{}-{name}", triple(arch)).as_ref(), &link)?;
            }
        }
        root.package_version(&package(arch))
    })
}

/// A program of binutils, such as `nm`.
pub fn binutil(root: &Path, arch: Arch, name: &str) -> PathBuf {
    root.join(format!("usr/bin/{}-{name}", triple(arch)))
}

/// A program of GCC, such as `g++`.
pub fn compiler(root: &Path, arch: Arch, name: &str) -> PathBuf {
    binutil(root, arch, &format!("{name}-{MAJOR}"))
}
