//! The C compilers and linkers for a target.

pub mod assemblers;
pub mod c_tools;
pub mod cross;
pub mod debian;
pub mod gcc;
mod interface;
pub mod native_flag;
pub mod zig;

use crate::settings::Builder;

pub use self::interface::Toolchain;

pub fn of(builder: Builder) -> &'static dyn Toolchain {
    match builder {
        Builder::Zig => &zig::Zig,
        Builder::Debian => &debian::Debian,
        Builder::Gcc => &gcc::Gcc,
        Builder::Cross => &cross::Cross,
    }
}
