//! The places that a release goes to.

pub mod folder;
#[cfg(feature = "network")]
pub mod github;
#[cfg(feature = "network")]
mod notes;
#[cfg(feature = "network")]
pub mod registry;
