//! What `bench` does with or without a project.

mod bundle;
mod session;
mod table;

pub use self::bundle::{BundleFlags, run_bundle};
pub use self::session::{Flags, Session, read};
