//! Tierone's vocabulary: architectures, CPUs, targets, checks and the manifest.
//!
//! Nothing here reads a file, the environment or the network.

#![deny(clippy::print_stdout, clippy::print_stderr)]

pub use self::arch::{Arch, ArchRow, VmRow};
pub use self::check::{Check, Program};
pub use self::component::Component;
pub use self::cpu::{Cpu, CpuRow, Profile};
pub use self::document::{Source, Unread};
pub use self::github::{GithubRepo, GithubServer};
pub use self::glibc::GlibcVersion;
pub use self::mistake::{Mistake, suggest};
pub use self::name::{is_plain_name, resolve_inside};
pub use self::need::Need;
pub use self::product::{About, Identity};
pub use self::runner::Runner;
pub use self::runners::Runners;
pub use self::spanned::{Spanned, TargetName, TargetWord, Text};
pub use self::target::{Cell, Libc, Target};
pub use self::tool::Tool;

#[macro_use]
mod stored;

mod arch;
pub mod bench;
mod check;
mod component;
mod cpu;
pub mod digest;
pub mod document;
mod github;
mod glibc;
pub mod license;
pub mod manifest;
mod mistake;
mod name;
mod need;
pub mod nightly;
pub mod oci;
mod product;
mod runner;
mod runners;
pub mod schema;
mod spanned;
pub mod suite;
mod target;
mod tool;
pub mod version;

/// A crate's manifest and its `src/`.
pub type CrateSource = (&'static str, include_dir::Dir<'static>);

/// For building the program for boards where no checkout is at hand.
pub const SOURCE: CrateSource =
    (include_str!("../Cargo.toml"), include_dir::include_dir!("$CARGO_MANIFEST_DIR/src"));
