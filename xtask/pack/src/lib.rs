//! Audits built files and makes artifacts of them. It does not know how a file was built.

#![deny(clippy::print_stdout, clippy::print_stderr)]

pub mod audit;
mod beyond_baseline;
pub mod contents;
mod debug_files;
pub mod format;
mod gcc_runtime;
pub mod installed;
pub mod installer;
pub mod inventory;
pub mod package;
pub mod shared;
