//! The tools that builds and checks need, set up on demand in the user's cache. It knows no product.

#![deny(clippy::print_stdout, clippy::print_stderr)]

mod cross_libc;
pub mod lock;
pub mod packages;
pub mod pins;
pub mod rootfs;
pub mod rustc;
mod shelf;
pub mod tool;
mod toolbox;
pub mod world;

pub use self::shelf::{Installed, Shelf, Status};
pub use self::toolbox::Tools;
pub use self::world::World;

/// For building the program for boards where no checkout is at hand.
pub const SOURCE: model::CrateSource =
    (include_str!("../Cargo.toml"), include_dir::include_dir!("$CARGO_MANIFEST_DIR/src"));
