//! Turns a snapshot of the source into one target's files. It knows no runner and no package format.

#![deny(clippy::print_stdout, clippy::print_stderr)]

pub mod compile_cache;
pub mod documents;
pub mod fixtures;
mod key;
mod missing;
mod order;
pub mod packages;
pub mod product;
mod reads;
mod scope;
pub mod settings;
pub mod source;
pub mod suite;
pub mod system;
pub mod toolchain;
mod uses;
mod workshop;
pub mod workspace;
pub mod world;

pub use self::order::{Build, Promise};
pub use self::scope::Scope;
pub use self::settings::{Builder, Layer, Settings};
pub use self::workshop::Workshop;
pub use self::workspace::Workspace;
