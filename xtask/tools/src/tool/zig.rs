//! zig, and cargo-zigbuild, which adapts Rust's linker flags to it.

use crate::packages::pip::Wheel;

// These two and Rust change together: each Rust brings linker flags that zig may not know.
pub const ZIG: Wheel = Wheel {
    package: "ziglang",
    version: "0.15.2",
    program: "ziglang/zig",
    question: "version",
    oldest: [0, 15],
};

pub const CARGO_ZIGBUILD: Wheel = Wheel {
    package: "cargo-zigbuild",
    version: "0.24.1",
    program: "bin/cargo-zigbuild",
    question: "--version",
    oldest: [0, 23],
};
