//! A manifest for people and for CI services.

pub mod html;
pub mod junit;
pub mod summary;
pub(crate) mod template;
