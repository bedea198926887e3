//! The stages of a release. None of them imports another; `pipeline` passes their results on.

pub mod audit;
pub mod baseline;
pub mod build;
pub mod check;
pub mod check_deb;
pub mod image;
pub mod package;
pub mod provision;
pub mod publish;
pub mod seal;
