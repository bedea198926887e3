//! Each kind of runner. `fleet` chooses among them.

pub mod local;
mod parcel;
pub mod ssh;
pub mod vm;
mod wrap;
