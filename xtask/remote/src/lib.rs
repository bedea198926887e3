//! HTTP, GitHub and image registries. It knows no configuration and no build.

#![deny(clippy::print_stdout, clippy::print_stderr)]

#[cfg(feature = "network")]
pub mod github;
#[cfg(feature = "network")]
mod http;

#[cfg_attr(not(feature = "network"), path = "no_network.rs")]
pub mod image;
#[cfg(feature = "network")]
pub mod registry;
#[cfg(feature = "network")]
pub mod retry;

pub const HAS_NETWORK: bool = cfg!(feature = "network");

/// For building the program for boards where no checkout is at hand.
pub const SOURCE: model::CrateSource =
    (include_str!("../Cargo.toml"), include_dir::include_dir!("$CARGO_MANIFEST_DIR/src"));
