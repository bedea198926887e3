//! CMake, Meson and Ninja, from the wheels that their makers publish.

use crate::packages::pip::Wheel;

/// Debian 13's. CMake 4 refuses projects that ask for the policies of old versions.
pub const CMAKE: Wheel = Wheel {
    package: "cmake",
    version: "3.31.6",
    program: "cmake/data/bin/cmake",
    question: "--version",
    oldest: [3, 21],
    trim: |_| Ok(()),
};
pub const MESON: Wheel = Wheel {
    package: "meson",
    version: "1.13.1",
    program: "bin/meson",
    question: "--version",
    oldest: [1, 2],
    trim: |_| Ok(()),
};
pub const NINJA: Wheel = Wheel {
    package: "ninja",
    version: "1.13.2",
    program: "bin/ninja",
    question: "--version",
    oldest: [1, 8],
    trim: |_| Ok(()),
};
