//! One file for each tool: how it stands, and how it is set up.

pub mod build_systems;
pub mod cross;
pub mod debian_gcc;
pub mod gdb;
pub mod go;
pub mod host_packages;
pub mod instruments;
pub mod jvm;
pub mod objcopy;
pub mod qemu_user;
pub mod rust;
pub mod rust_std;
pub mod sysroot;
pub mod target_packages;
pub mod vm;
pub mod zig;
