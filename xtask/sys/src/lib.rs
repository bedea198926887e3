//! Tierone's use of the machine: files, digests, archives, ELF, processes, git and its stores.
//!
//! It knows no target and no product.

#![deny(clippy::print_stdout, clippy::print_stderr)]

pub mod archive;
mod cache;
pub mod digest;
pub mod elf;
pub mod env;
mod environment;
pub mod files;
pub mod git;
pub mod oci;
pub mod process;
mod store;
pub mod text;
mod watch;

pub use self::cache::Cache;
pub use self::digest::Digests;
pub use self::environment::Environment;
pub use self::git::Git;
pub use self::store::{Slot, Store};
pub use self::watch::Watch;

/// For building the program for boards where no checkout is at hand.
pub const SOURCE: model::CrateSource =
    (include_str!("../Cargo.toml"), include_dir::include_dir!("$CARGO_MANIFEST_DIR/src"));
