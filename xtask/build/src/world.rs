//! Where a build's own programs run: its generators, probes and tests.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};

use model::{Libc, Tool};
use sys::files;
use tools::World;
use tools::tool::target_packages;
use tools::world::{host, spawn};

use crate::order::Build;
use crate::packages::Packages;
use crate::settings::Builder;
use crate::toolchain::c_tools::CTools;
use crate::{toolchain, uses};

/// `dir` is the step's scratch folder.
pub fn for_build(build: Build, dir: &Path) -> Result<World> {
    around(build, dir)?.with_libraries(&used_libraries(build, dir)?)
}

/// As [`for_build`], with what only tests notice.
pub fn for_tests(build: Build, dir: &Path) -> Result<World> {
    let libraries = used_libraries(build, dir)?;
    correct_spawn(build, dir, &libraries)?;
    // Tests may load libraries even where the programs that ship are static.
    around(Build { shared_libc: true, ..build }, dir)?.with_libraries(&libraries)
}

/// Adds to `libraries` what makes an emulated `posix_spawn` fail for a missing program.
pub fn correct_spawn(build: Build, dir: &Path, libraries: &Path) -> Result<()> {
    if build.target.arch.is_host() || build.target.libc == Libc::Musl {
        return Ok(());
    }
    let toolchain = toolchain::of(build.settings.builder);
    let tools = CTools::write(build, toolchain, &dir.join("world/compiler"), None)?;
    spawn::build(libraries, Command::new(tools.path("gcc")))
}

/// The emulator's version, if the build's programs need one and there is one.
pub fn key(build: Build) -> Option<String> {
    let tools = (!build.target.arch.is_host()).then_some(build.shop.tools)?;
    Some(tools.get_if_possible(Tool::QemuUser).ok()?.version)
}

fn around(build: Build, dir: &Path) -> Result<World> {
    let (tools, target) = (build.shop.tools, build.target);
    let packages = Packages::of(build)?;
    let floor = packages.root().map_or(build.glibc_floor, |_| target_packages::GLIBC.parse().ok());
    let is_static = target.libc == Libc::Musl && !build.shared_libc;
    // The distribution's compiler links with the distribution's own C library.
    let floor = floor.filter(|_| build.settings.builder != Builder::Gcc);
    let host_will_do =
        is_static || build.settings.packages.is_empty() && host::serves(target, floor);
    let root = match packages.root() {
        _ if target.arch.is_host() && host_will_do => None,
        Some(root) => Some(root.to_owned()),
        // Most builds run nothing that they make, and so can do without.
        None => tools.get_if_possible(Tool::Sysroot(target.arch)).ok().map(|it| it.path),
    };
    let Some(emulation) = build.emulation else {
        return World::new(tools, target, build.cpu, root.as_deref(), dir);
    };
    let world = World::emulated(tools, target, emulation, root.as_deref(), dir)?;
    // The host's programs would start all the same, and pass for emulated ones.
    match world.obstacle().filter(|_| target.arch.is_host()) {
        Some(cause) => bail!("programs for {target} cannot be sent to an emulator here ({cause})"),
        None => Ok(world),
    }
}

fn used_libraries(build: Build, dir: &Path) -> Result<PathBuf> {
    let libraries = dir.join("world/libraries");
    files::remove(&libraries)?;
    for (name, file) in uses::shared_libraries(build) {
        files::symlink(&file, &libraries.join(name))?;
    }
    Ok(libraries)
}
