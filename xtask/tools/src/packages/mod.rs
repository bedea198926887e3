//! Where tools come from.

mod alternatives;
pub mod apt;
pub mod conda;
pub mod debian;
pub mod pip;
pub mod relocate;
pub mod root;
pub mod system;
