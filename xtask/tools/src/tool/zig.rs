//! zig, and cargo-zigbuild, which adapts Rust's linker flags to it.

use std::path::Path;

use anyhow::Result;

use sys::files;

use crate::packages::pip::Wheel;

const OTHER_SYSTEMS: [&str; 6] = ["bsd", "darwin", "macos", "mingw", "wasi", "windows"];

// These two and Rust change together: each Rust brings linker flags that zig may not know.
pub const ZIG: Wheel = Wheel {
    package: "ziglang",
    version: "0.15.2",
    program: "ziglang/zig",
    question: "version",
    oldest: [0, 15],
    trim: remove_other_systems,
};

pub const CARGO_ZIGBUILD: Wheel = Wheel {
    package: "cargo-zigbuild",
    version: "0.24.1",
    program: "bin/cargo-zigbuild",
    question: "--version",
    oldest: [0, 23],
    trim: |_| Ok(()),
};

/// The C libraries of other systems are a third of the wheel.
fn remove_other_systems(wheel: &Path) -> Result<()> {
    let libc = wheel.join("ziglang/lib/libc");
    for dir in [libc.join("include"), libc] {
        let is_foreign = |name: &String| OTHER_SYSTEMS.iter().any(|system| name.contains(system));
        let mut foreign = files::names_in(&dir).into_iter().filter(is_foreign);
        foreign.try_for_each(|name| files::remove(&dir.join(name)))?;
    }
    Ok(())
}
