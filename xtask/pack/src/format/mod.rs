//! The kinds of artifact. Adding one is adding its module and its place in [`OPT_IN`].

mod deb;
pub mod image;
mod interface;
pub mod layout;
mod rpm;
mod tarball;

pub use self::interface::{Format, Manager, OptIn, Payload};

pub const OPT_IN: &[OptIn] = &[deb::TABLE, rpm::TABLE];

/// Those that every product has.
pub fn always() -> Vec<Box<dyn Format>> {
    vec![Box::new(tarball::Tarball::Stripped), Box::new(tarball::Tarball::Debug)]
}
