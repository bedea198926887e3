//! The tools of one run: which there are, and where each comes from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Result, bail, ensure};
use log::warn;

use model::{Arch, Tool};

use crate::lock::Lock;
use crate::packages::system::{self, Package};
use crate::pins;
use crate::shelf::{Installed, Shelf, Status};
use crate::tool::{
    build_systems, cross, debian_gcc, go, jvm, objcopy, qemu_user, rust, rust_std, sysroot, vm, zig,
};

pub struct Tools {
    pub shelf: Shelf,
    used: Mutex<BTreeMap<Tool, Installed>>,
    /// Why each of those that the run can do without is not to be had.
    given_up: Mutex<BTreeMap<Tool, String>>,
}

impl Tools {
    pub fn new(project: &Path) -> Result<Tools> {
        Ok(Tools {
            shelf: Shelf::new(project)?,
            used: Mutex::default(),
            given_up: Mutex::default(),
        })
    }

    /// Says how things stand, without the network and without changing anything.
    pub fn status(&self, tool: Tool) -> Status {
        // Finding out may start a program, and a large matrix asks for each of its steps.
        if let Some(installed) = self.used.lock().unwrap().get(&tool) {
            return Status::Ready(installed.clone());
        }
        pins::hold(&self.shelf, tool, self.find(tool))
    }

    fn find(&self, tool: Tool) -> Status {
        let shelf = &self.shelf;
        match tool {
            Tool::Rust => rust::status(shelf),
            Tool::Objcopy => objcopy::status(shelf),
            Tool::Make => system::status("make", Package::Named("make")),
            Tool::Git => system::status("git", Package::Named("git")),
            Tool::Gcc(arch) => {
                system::status(&format!("{}-linux-gnu-gcc", arch.row().gnu), Package::Gcc(arch))
            }
            Tool::DebianGcc(arch) => debian_gcc::packages(arch).status(shelf),
            Tool::ContainerEngine => cross::engine_status(),
            Tool::Cross => cross::status(shelf),
            Tool::CMake => build_systems::CMAKE.status(shelf),
            Tool::Meson => build_systems::MESON.status(shelf),
            Tool::Ninja => build_systems::NINJA.status(shelf),
            Tool::Go => go::status(shelf),
            Tool::Zig => zig::ZIG.status(shelf),
            Tool::CargoZigbuild => zig::CARGO_ZIGBUILD.status(shelf),
            Tool::Std(target) => rust_std::status(shelf, target),
            Tool::QemuUser => qemu_user::status(shelf),
            Tool::QemuSystem(arch) => vm::qemu_system(arch).status(shelf),
            Tool::Kernel(arch) => vm::kernel_status(shelf, arch),
            Tool::Sysroot(arch) => sysroot::status(shelf, arch),
            Tool::Jvm(arch, version) => jvm::status(shelf, arch, version),
        }
    }

    /// Returns a tool, setting it up first if need be.
    pub fn get(&self, tool: Tool) -> Result<Installed> {
        let status = match self.status(tool) {
            Status::Installable(_) => {
                pins::hold(&self.shelf, tool, Status::Ready(self.install(tool)?))
            }
            status => status,
        };
        let installed = match status {
            Status::Ready(installed) => installed,
            Status::Missing { cause, remedy } => bail!("{cause}; run `{remedy}`"),
            Status::Absent(cause) | Status::Installable(cause) => bail!("{cause}"),
        };
        self.used.lock().unwrap().insert(tool, installed.clone());
        Ok(installed)
    }

    /// As [`Tools::get`], for a tool that the run can do without. A failed download is not repeated.
    pub fn get_if_possible(&self, tool: Tool) -> Result<Installed> {
        if let Some(cause) = self.given_up.lock().unwrap().get(&tool) {
            bail!("{cause}");
        }
        self.get(tool).inspect_err(|error| {
            self.given_up.lock().unwrap().insert(tool, format!("{error:#}"));
        })
    }

    /// The emulator of `arch`.
    pub fn qemu_user(&self, arch: Arch) -> Result<PathBuf> {
        qemu_user::program(self.get(Tool::QemuUser)?, arch)
    }

    /// The words that run objcopy.
    pub fn objcopy(&self) -> Result<Vec<PathBuf>> {
        Ok(objcopy::words(&self.shelf, self.get(Tool::Objcopy)?))
    }

    /// Fails, before any download, if the user has to install something.
    pub fn require_obtainable(&self, wanted: &[Tool]) -> Result<()> {
        let mut lines = String::new();
        for &tool in wanted {
            if let Status::Missing { cause, remedy } = self.status(tool) {
                lines += &format!("\n  {tool}: {cause}\n    run: {remedy}");
            }
        }
        ensure!(lines.is_empty(), "these tools cannot be set up:{lines}");
        Ok(())
    }

    /// Warns where a run with `tool` departs from the lock without having to stop.
    pub fn warn_of_departure(&self, tool: Tool) {
        if let Some(departure) = pins::departure(&self.shelf, tool, || self.status(tool)) {
            warn!("{departure}");
        }
    }

    /// Records in `lock` what a run without one would use for `tool` today.
    pub fn pin(&self, tool: Tool, lock: &mut Lock) -> Result<()> {
        if let Tool::Sysroot(arch) = tool {
            sysroot::pin(&self.shelf, arch, lock)?;
        } else if let Tool::DebianGcc(arch) = tool {
            debian_gcc::packages(arch).pin(&self.shelf, lock)?;
        } else if pins::is_by_version(tool) && !matches!(self.status(tool), Status::Absent(_)) {
            lock.tools.insert(tool.to_string(), self.get(tool)?.version);
        }
        Ok(())
    }

    /// The versions of the tools that this run has used.
    pub fn versions(&self) -> BTreeMap<String, String> {
        self.used
            .lock()
            .unwrap()
            .iter()
            .map(|(tool, it)| (tool.to_string(), it.version.clone()))
            .collect()
    }

    fn install(&self, tool: Tool) -> Result<Installed> {
        let shelf = &self.shelf;
        match tool {
            Tool::Rust | Tool::Make | Tool::Git | Tool::Gcc(_) | Tool::ContainerEngine => {
                bail!("{tool} comes with the system")
            }
            Tool::Objcopy => objcopy::install(shelf),
            Tool::DebianGcc(arch) => debian_gcc::install(shelf, arch),
            Tool::Cross => cross::install(shelf),
            Tool::CMake => build_systems::CMAKE.install(shelf),
            Tool::Meson => build_systems::MESON.install(shelf),
            Tool::Ninja => build_systems::NINJA.install(shelf),
            Tool::Go => go::install(shelf),
            Tool::Zig => zig::ZIG.install(shelf),
            Tool::CargoZigbuild => zig::CARGO_ZIGBUILD.install(shelf),
            Tool::Std(target) => rust_std::install(shelf, target),
            Tool::QemuUser => qemu_user::install(shelf),
            Tool::QemuSystem(arch) => vm::qemu_system(arch).install(shelf),
            Tool::Kernel(arch) => vm::install_kernel(shelf, arch),
            Tool::Sysroot(arch) => sysroot::install(shelf, arch),
            Tool::Jvm(arch, version) => jvm::install(shelf, arch, version),
        }
    }
}
