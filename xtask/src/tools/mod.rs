//! The tools that builds and checks need, set up on demand in the user's cache.

mod conda;
pub mod cross;
pub mod debian;
mod jvm;
mod pins;
mod pip;
pub mod qemu_user;
pub mod rust;
mod rust_std;
mod sysroot;
pub mod system;
pub mod vm;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::{fmt, fs};

use anyhow::{Context, Result, bail};

use self::rust::Rust;
use self::rust_std::StdRoute;
use self::system::Package;
use crate::cache::Cache;
use crate::lock::Lock;
use crate::target::{Arch, Target};
use crate::{files, process};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tool {
    Rust,
    Objcopy,
    Make,
    Git,
    Gcc(Arch),
    ContainerEngine,
    Cross,
    Zig,
    CargoZigbuild,
    Std(Target),
    QemuUser,
    QemuSystem(Arch),
    Kernel(Arch),
    Sysroot(Arch),
    Jvm(Arch, u16),
}

#[derive(Clone, Debug)]
pub struct Installed {
    /// The program, or the folder of a tool that is no program.
    pub path: PathBuf,
    pub version: String,
}

pub enum Status {
    Ready(Installed),
    /// Tierone can set it up, from the source named.
    Installable(String),
    /// The user has to act first.
    Missing {
        cause: String,
        remedy: String,
    },
    /// No source has it, so the checks that need it are skipped.
    Absent(String),
}

pub struct Tools {
    pub cache: Cache,
    pub lock: Option<Lock>,
    /// Where rustup looks for the project's choice of toolchain.
    project: PathBuf,
    std_route: StdRoute,
    rust: OnceLock<Result<Rust, String>>,
    used: Mutex<BTreeMap<Tool, Installed>>,
}

const VERSION_FILE: &str = ".tierone-version";

impl Tools {
    pub fn new(project: &Path) -> Result<Tools> {
        Ok(Tools {
            cache: Cache::locate()?,
            lock: Lock::read(project)?,
            project: project.to_owned(),
            std_route: StdRoute::from_environment()?,
            rust: OnceLock::new(),
            used: Mutex::default(),
        })
    }

    pub fn rust(&self) -> Result<&Rust> {
        let found = self
            .rust
            .get_or_init(|| Rust::find(&self.project).map_err(|error| format!("{error:#}")));
        found.as_ref().map_err(|cause| anyhow::anyhow!("{cause}"))
    }

    pub fn builds_std_from_source(&self) -> bool {
        self.std_route == StdRoute::Source
    }

    /// Says how things stand, without the network and without changing anything.
    pub fn status(&self, tool: Tool) -> Status {
        // Finding out may start a program, and a large matrix asks for each of its steps.
        if let Some(installed) = self.used.lock().unwrap().get(&tool) {
            return Status::Ready(installed.clone());
        }
        self.held_to_pin(tool, self.find(tool))
    }

    fn find(&self, tool: Tool) -> Status {
        match tool {
            Tool::Rust => rust::status(self),
            Tool::Objcopy => rust::objcopy_status(self),
            Tool::Make => system::status("make", Package::Named("make")),
            Tool::Git => system::status("git", Package::Named("git")),
            Tool::Gcc(arch) => {
                system::status(&format!("{}-linux-gnu-gcc", arch.row().machine), Package::Gcc(arch))
            }
            Tool::ContainerEngine => cross::engine_status(),
            Tool::Cross => cross::status(self),
            Tool::Zig => pip::ZIG.status(self),
            Tool::CargoZigbuild => pip::CARGO_ZIGBUILD.status(self),
            Tool::Std(target) => rust_std::status(self, target),
            Tool::QemuUser => qemu_user::status(self),
            Tool::QemuSystem(arch) => vm::qemu_system(arch).status(self),
            Tool::Kernel(arch) => vm::kernel_status(self, arch),
            Tool::Sysroot(arch) => sysroot::status(self, arch),
            Tool::Jvm(arch, version) => jvm::status(self, arch, version),
        }
    }

    /// Returns a tool, setting it up first if need be.
    pub fn get(&self, tool: Tool) -> Result<Installed> {
        let status = match self.status(tool) {
            Status::Installable(_) => self.held_to_pin(tool, Status::Ready(self.install(tool)?)),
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
        match tool {
            Tool::Rust
            | Tool::Objcopy
            | Tool::Make
            | Tool::Git
            | Tool::Gcc(_)
            | Tool::ContainerEngine => {
                bail!("{tool} comes with the system")
            }
            Tool::Cross => cross::install(self),
            Tool::Zig => pip::ZIG.install(self),
            Tool::CargoZigbuild => pip::CARGO_ZIGBUILD.install(self),
            Tool::Std(target) => rust_std::install(self, target),
            Tool::QemuUser => qemu_user::install(self),
            Tool::QemuSystem(arch) => vm::qemu_system(arch).install(self),
            Tool::Kernel(arch) => vm::install_kernel(self, arch),
            Tool::Sysroot(arch) => sysroot::install(self, arch),
            Tool::Jvm(arch, version) => jvm::install(self, arch, version),
        }
    }

    /// The tool at `path` in a finished cache entry.
    fn cached(&self, entry: &str, path: &str) -> Option<Installed> {
        let dir = self.cache.get(entry)?;
        let version = fs::read_to_string(dir.join(VERSION_FILE)).ok()?;
        let path = if path.is_empty() { dir } else { dir.join(path) };
        path.exists().then_some(Installed { path, version })
    }

    /// Fills a cache entry. `fill` takes the folder and a log, and returns the tool's version.
    fn fill(
        &self,
        entry: &str,
        path: &str,
        fill: impl FnOnce(&Path, &Path) -> Result<String>,
    ) -> Result<Installed> {
        let dir = self.cache.ensure(entry, |dir| {
            let log = self.cache.log(entry);
            files::remove(&log)?;
            let version = fill(dir, &log)?;
            files::write(&dir.join(VERSION_FILE), version)
        })?;
        self.cached(entry, path)
            .with_context(|| format!("the cache is damaged; run `rm -r {}`", process::quote(&dir)))
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Tool::Rust => f.write_str("rustc"),
            Tool::Objcopy => f.write_str("objcopy"),
            Tool::Make => f.write_str("make"),
            Tool::Git => f.write_str("git"),
            Tool::Gcc(arch) => write!(f, "gcc-{arch}"),
            Tool::ContainerEngine => f.write_str("container-engine"),
            Tool::Cross => f.write_str("cross"),
            Tool::Zig => f.write_str("zig"),
            Tool::CargoZigbuild => f.write_str("cargo-zigbuild"),
            Tool::Std(target) => write!(f, "std-{target}"),
            Tool::QemuUser => f.write_str("qemu-user"),
            Tool::QemuSystem(arch) => write!(f, "qemu-system-{arch}"),
            Tool::Kernel(arch) => write!(f, "kernel-{arch}"),
            Tool::Sysroot(arch) => write!(f, "sysroot-{arch}"),
            Tool::Jvm(arch, version) => write!(f, "jvm-{version}-{arch}"),
        }
    }
}
