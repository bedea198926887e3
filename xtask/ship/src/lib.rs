//! Seals, verifies and publishes a release. It knows nothing but a `dist/`.

#![deny(clippy::print_stdout, clippy::print_stderr)]

pub mod benchmarks;
mod checksums;
mod destination;
pub mod dist;
mod gate;
pub mod merge;
pub mod publish;
pub mod report;
pub mod seal;
pub mod shipment;
pub mod signature;
pub mod verify;
