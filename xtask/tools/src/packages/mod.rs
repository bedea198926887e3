//! Where tools come from.

pub mod apt;
pub mod conda;
pub mod debian;
pub mod pip;
pub mod system;
