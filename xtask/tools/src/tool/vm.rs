//! What the `vm` runner boots: qemu-system, and Debian's kernel with BusyBox.

use std::path::Path;

use anyhow::{Context, Result};
use fs_err as fs;

use model::Arch;
use sys::files;

use crate::packages::apt::{self, Dependencies};
use crate::packages::debian::{self, PackageSet};
use crate::shelf::{Installed, Shelf, Status};

/// The kernel's file in the tool's folder, beside `modules/` and `usr/bin/busybox`.
pub const KERNEL: &str = "kernel";
/// What the guest needs to reach the host, in the order of loading. Each kernel has some built in.
const MODULES: [&str; 5] = [
    "drivers/char/virtio_console",
    "fs/netfs/netfs",
    "net/9p/9pnet",
    "net/9p/9pnet_virtio",
    "fs/9p/9p",
];

/// The emulator comes with all its libraries, and starts through their own loader.
pub fn qemu_system(arch: Arch) -> PackageSet {
    let package = arch.row().vm.package;
    PackageSet::new(package, debian::host(), &[package], Dependencies::With)
}

/// Named as [`kernel_entry`], so that it finds the folder that [`install_kernel`] fills.
pub fn kernel_status(shelf: &Shelf, arch: Arch) -> Status {
    PackageSet::new("kernel", arch, &[&kernel_package(arch)], Dependencies::Without).status(shelf)
}

pub fn install_kernel(shelf: &Shelf, arch: Arch) -> Result<Installed> {
    shelf.fill(&kernel_entry(arch), "", |dir, log| {
        let unpack = |packages: &[&str], into: &Path| {
            apt::unpack(&shelf.cache, arch, packages, Dependencies::Without, into, log)
        };
        // This package only names the current kernel, whose own dependencies serve a real boot.
        let pointer = kernel_package(arch);
        let depends =
            unpack(&[&pointer, "busybox-static"], dir)?.package_field(&pointer, "Depends")?;
        let image = depends.split([' ', ',']).find(|name| name.starts_with("linux-image-"));
        let image = image.with_context(|| format!("{pointer} names no kernel"))?;
        let release = image.trim_start_matches("linux-image-");

        let whole = unpack(&[image], &dir.join("whole"))?;
        let names =
            ["vmlinuz", "vmlinux"].map(|name| whole.path(&format!("boot/{name}-{release}")));
        let kernel = names.iter().find(|path| path.exists());
        fs::rename(kernel.with_context(|| format!("{image} holds no kernel"))?, dir.join(KERNEL))?;
        for (index, module) in MODULES.iter().enumerate() {
            let file = whole.path(&format!("usr/lib/modules/{release}/kernel/{module}.ko.xz"));
            if file.exists() {
                files::copy(&file, &dir.join(format!("modules/{index}.ko.xz")))?;
            }
        }
        files::remove(&whole.dir)?;
        Ok(release.to_owned())
    })
}

fn kernel_entry(arch: Arch) -> String {
    format!("debian13-kernel-{arch}")
}

fn kernel_package(arch: Arch) -> String {
    format!("linux-image-{}", arch.row().vm.kernel)
}
