//! The names of the tools that builds and checks need.

use std::fmt;

use crate::arch::Arch;
use crate::target::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tool {
    Rust,
    Objcopy,
    Make,
    Git,
    CMake,
    Meson,
    Ninja,
    Go,
    Gcc(Arch),
    DebianGcc(Arch),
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

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Tool::Rust => f.write_str("rustc"),
            Tool::Objcopy => f.write_str("objcopy"),
            Tool::Make => f.write_str("make"),
            Tool::Git => f.write_str("git"),
            Tool::CMake => f.write_str("cmake"),
            Tool::Meson => f.write_str("meson"),
            Tool::Ninja => f.write_str("ninja"),
            Tool::Go => f.write_str("go"),

            Tool::Gcc(arch) => write!(f, "gcc-{arch}"),
            Tool::DebianGcc(arch) => write!(f, "debian-gcc-{arch}"),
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
