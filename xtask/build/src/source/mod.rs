//! The source of a run: which files it is, and their snapshot.

mod cargo_files;
mod copy;
mod differences;
mod listing;
mod mirror;
mod neighbours;
mod paths;
mod repository;
mod sight;
mod snapshot;

pub use self::cargo_files::{configuration as cargo_configuration, named_by as named_by_cargo};
pub use self::copy::WorkCopy;
pub use self::listing::Listing;
pub use self::paths::{relative, resolve};
pub use self::sight::Sight;
pub use self::snapshot::{Revision, Snapshot, Wanted};
