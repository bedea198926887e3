//! An objcopy for every architecture: the one that Rust brings, LLVM's on `PATH`, or else Debian's.

use std::path::PathBuf;

use anyhow::Result;

use model::Tool;
use sys::process;

use crate::packages::apt::Dependencies;
use crate::packages::debian::{self, PackageSet};
use crate::packages::system::{self, Package};
use crate::rootfs::Rootfs;
use crate::shelf::{Installed, Shelf, Status};

/// Starts the version of Debian's.
const DEBIANS: &str = "binutils";

fn packages() -> PackageSet {
    let packages = ["binutils-multiarch", "libsframe1", "libzstd1", "zlib1g", "libc6"];
    PackageSet::new("binutils", debian::host(), &packages, Dependencies::Without)
}

pub fn status(shelf: &Shelf) -> Status {
    // Each kind strips in its own way, so a pin chooses the kind too.
    let pin = shelf.pinned_version(&Tool::Objcopy.to_string());
    if !pin.is_some_and(|pin| pin.starts_with(DEBIANS))
        && let Some(installed) = of_llvm(shelf)
    {
        return Status::Ready(installed);
    }
    match packages().status(shelf) {
        Status::Ready(root) => Status::Ready(labelled(root)),
        Status::Missing { .. } => system::status("llvm-objcopy", Package::Named("llvm")),
        other => other,
    }
}

pub fn install(shelf: &Shelf) -> Result<Installed> {
    packages().install(shelf).map(labelled)
}

fn labelled(root: Installed) -> Installed {
    Installed { version: format!("{DEBIANS} {}", root.version), ..root }
}

fn of_llvm(shelf: &Shelf) -> Option<Installed> {
    let bundled = shelf.rust().ok().map(|rust| Installed {
        path: rust.sysroot.join("lib/rustlib").join(&rust.host).join("bin/rust-objcopy"),
        version: format!("rust-objcopy {}", rust.release),
    });
    let on_path = || Some(system::describe(process::which("llvm-objcopy")?, "--version"));
    bundled.filter(|objcopy| objcopy.path.exists()).or_else(on_path)
}

/// The words that run it. Rust's and Debian's have to be told where their libraries are.
pub fn words(shelf: &Shelf, installed: Installed) -> Vec<PathBuf> {
    if installed.path.is_dir() {
        let (root, arch) = (Rootfs { dir: installed.path }, debian::host());
        let program = root.path(&format!("usr/bin/{}-linux-gnu-objcopy", arch.row().gnu));
        return [root.own_loader(arch), vec![program]].concat();
    }
    match shelf.rust() {
        Ok(rust) => vec![
            "env".into(),
            format!("LD_LIBRARY_PATH={}/lib", rust.sysroot.display()).into(),
            installed.path,
        ],
        Err(_) => vec![installed.path],
    }
}
