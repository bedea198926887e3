//! The build systems. Adding one is adding its module and its place in [`ALL`].

pub mod cargo;
mod draft;
mod interface;
mod make;

pub use self::interface::{BuildSystem, Declared, Keys, Recipe};

/// In the order in which `init` tries them.
pub const ALL: &[&dyn BuildSystem] = &[&cargo::Cargo, &make::Make];
