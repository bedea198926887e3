//! A manifest for people and for CI services.

pub mod html;
pub mod junit;
pub mod summary;
mod template;
