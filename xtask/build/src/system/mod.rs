//! The build systems. Adding one is adding its module and its place in [`ALL`].

mod autotools;
pub mod cargo;
mod choice;
mod cmake;
mod draft;
mod go;
mod in_tree;
mod interface;
mod make;
mod meson;
mod origin;
mod staging;
mod steps;
mod tree;

use self::in_tree::InTree;

pub use self::choice::first_products;
pub use self::draft::Request;
pub use self::interface::{BuildSystem, Built, Declared, Keys, Recipe};

/// In the order in which `init` tries them.
pub const ALL: &[&dyn BuildSystem] = &[
    &cargo::Cargo,
    &InTree::<go::Go>::SYSTEM,
    &InTree::<meson::Meson>::SYSTEM,
    &InTree::<cmake::CMake>::SYSTEM,
    &InTree::<autotools::Autotools>::SYSTEM,
    &InTree::<make::Make>::SYSTEM,
];
